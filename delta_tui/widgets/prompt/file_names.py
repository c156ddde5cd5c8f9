"""The names that @ completes."""

import os
import subprocess
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from delta_core.base.secrets import child_environment

MOST_NAMES = 100_000
_LIST = ("git", "-c", "core.fsmonitor=false", "ls-files", "-z", "-co", "--exclude-standard")


def file_names(work_dir: Path) -> list[str]:
    """Blocks. Leaves out what git ignores, or hidden folders where there is no repository."""
    try:
        listed = subprocess.run(
            _LIST,
            cwd=work_dir,
            env=child_environment(),
            capture_output=True,
            check=True,
            timeout=10,
        )
    except (OSError, subprocess.SubprocessError):
        return list(islice(_walk(work_dir), MOST_NAMES))
    return list(dict.fromkeys(filter(None, os.fsdecode(listed.stdout).split("\0"))))[:MOST_NAMES]


def _walk(work_dir: Path) -> Iterator[str]:
    for folder, folders, files in os.walk(work_dir):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (os.path.relpath(os.path.join(folder, name), work_dir) for name in files)
