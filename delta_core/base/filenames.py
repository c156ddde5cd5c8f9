"""The names of the files that hold a project's rules and settings."""

from delta_core.base.rule_sources import find_source

PROJECT_FILE = ".delta.yaml"


def is_guideline_file(path: str) -> bool:
    """Whether Delta looks for rules at this path.

    Ignores letter case, because macOS does so when it opens a file.
    """
    found = find_source(path)
    return found is not None and not found.source.unread
