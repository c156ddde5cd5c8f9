"""The names of the files that hold a project's rules and settings."""

import posixpath

PROJECT_FILE = ".delta.yaml"
GUIDELINE_NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md")
"""In a folder that holds several, the first one wins."""


def is_guideline_file(path: str) -> bool:
    """Ignores letter case, because macOS does so when it opens a file."""
    return posixpath.basename(path).lower() in (name.lower() for name in GUIDELINE_NAMES)
