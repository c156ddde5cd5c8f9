from tests.workspace.conftest import begin, indexed, upstream

__all__ = ["begin", "indexed", "upstream"]
