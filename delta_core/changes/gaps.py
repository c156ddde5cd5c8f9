"""Remembers that an agent worked while its hooks could record nothing, as on a full disk.

The marks are empty files, which need no disk space. If even those can't be made in the state
folder, they go to the folder for temporary files.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from delta_core.base.git.repository import Repository
from delta_core.base.storage import state_dir

_SECONDS_AFTER_LAST_HOOK = 3600


class Gap(NamedTuple):
    """The Unix times of the first and the last hook that failed."""

    first: float
    last: float

    def list_commits(self, repository: Repository) -> list[str]:
        """The commits that were made during the gap, and that no remote has. Blocks."""
        since, until = int(self.first), int(self.last) + _SECONDS_AFTER_LAST_HOOK
        window = (f"--max-age={since}", f"--min-age={until}")
        return repository.git.text("rev-list", *window, "--all", "--not", "--remotes").split()


def note_gap(root: Path) -> None:
    """Records that a hook failed just now in the checkout at `root`. Never raises."""
    for first, last in _locate_marks(root):
        with suppress(OSError):
            with suppress(FileExistsError):
                first.touch(0o600, exist_ok=False)
            last.unlink(missing_ok=True)
            last.touch(0o600, exist_ok=False)
            return


def find_gap(root: Path) -> Gap | None:
    """The gap that no change covers yet. None means that there is none."""
    times = []
    for marks in _locate_marks(root):
        for mark in marks:
            with suppress(OSError):
                status = mark.lstat()
                if status.st_uid == os.getuid():
                    times.append(status.st_mtime)
    return Gap(min(times), max(times)) if times else None


def close_gap(root: Path) -> None:
    """Forgets the gap, once a change has taken in what happened during it."""
    for marks in _locate_marks(root):
        for mark in marks:
            with suppress(OSError):
                mark.unlink()


def _locate_marks(root: Path) -> list[tuple[Path, Path]]:
    state = state_dir()
    name = "delta-gap-" + hashlib.sha256(os.fsencode(f"{state}\0{root}")).hexdigest()[:16]
    # `tempfile` chooses its folder by writing to it, which fails in the very case at hand.
    folders = state, Path(os.environ.get("TMPDIR") or "/tmp")
    return [(folder / f"{name}.first", folder / f"{name}.last") for folder in folders]
