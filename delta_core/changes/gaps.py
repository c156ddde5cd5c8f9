"""Remembers that an agent worked while its hooks could record nothing, as on a full disk.

The marks are empty files, which need no disk space. If even those can't be made in the state
folder, they go to the folder for temporary files. A hook that cannot start Delta at all logs the
time in git's folder.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from delta_core.base.git import file_names
from delta_core.base.git.repository import Repository
from delta_core.base.storage import locate_git_dir, state_dir

_SECONDS_AFTER_LAST_HOOK = 3600
_MISSED_HOOKS = "delta-agent/missed"
NOTE_MISSED_HOOK = f'date +%s >>"$(git rev-parse --git-dir)/{_MISSED_HOOKS}"'
"""What `sh` runs if Delta does not start. It writes nothing before `watch_for_missed_hooks`."""


class Gap(NamedTuple):
    """The Unix times of the first and the last hook that failed."""

    first: float
    last: float

    def list_commits(self, repository: Repository) -> list[str]:
        """The commits that may have work from the gap, and that no remote has. Blocks.

        Those are the ones made then, also after an amend or a rebase, and later ones of a file
        that was last written then.
        """
        window = range(int(self.first), int(self.last) + _SECONDS_AFTER_LAST_HOOK + 1)
        since = f"--max-age={window.start}"
        listing = ("rev-list", "--format=%at %ct", since, "--all", "--not", "--remotes")
        # Git prints `commit ID` on the line before each pair of times.
        words = repository.git.text(*listing).split()
        commits = []
        for commit, authored, committed in zip(words[1::4], words[2::4], words[3::4], strict=True):
            was_made_then = int(authored) in window or int(committed) in window
            if was_made_then or _has_file_written_in(window, repository, commit):
                commits.append(commit)
        return commits


def _has_file_written_in(window: range, repository: Repository, commit: str) -> bool:
    """Whether a file that the commit changes was last written in these Unix times."""
    listing = ("diff-tree", "-r", "-z", "--root", "--no-commit-id", "--name-only", commit)
    for path in file_names.split(repository.git.run(*listing)):
        with suppress(OSError):
            if int(os.lstat(file_names.on_disk(repository.root, path)).st_mtime) in window:
                return True
    return False


def watch_for_missed_hooks(root: Path) -> None:
    """Lets hooks that fail to start Delta leave a mark, now that Delta is in use at `root`."""
    with suppress(OSError, ValueError):
        (locate_git_dir(root) / _MISSED_HOOKS).parent.mkdir(exist_ok=True)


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
    with suppress(OSError, ValueError), (locate_git_dir(root) / _MISSED_HOOKS).open("rb") as log:
        times.append(os.fstat(log.fileno()).st_mtime)
        times.append(int(log.readline()))
    for marks in _locate_marks(root):
        for mark in marks:
            with suppress(OSError):
                status = mark.lstat()
                if status.st_uid == os.getuid():
                    times.append(status.st_mtime)
    return Gap(min(times), max(times)) if times else None


def close_gap(root: Path) -> None:
    """Forgets the gap, once a change has taken in what happened during it."""
    with suppress(OSError, ValueError):
        (locate_git_dir(root) / _MISSED_HOOKS).unlink()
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
