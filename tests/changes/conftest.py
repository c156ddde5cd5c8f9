from tests.changes.snapshots.conftest import begin, indexed, upstream

__all__ = ["begin", "indexed", "upstream"]
