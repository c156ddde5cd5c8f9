"""The agent's commits that have passed no review, whichever conversation or worktree made them."""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from delta_core.base.git.repository import Repository
from delta_core.base.storage import private_dir, project_dir, report_write_errors, state_dir

_CLEARED_FOLDER = "cleared-commits"


class UnreviewedCommits:
    """A stored set of commit ids. Each is an empty file, so that several Deltas need no lock."""

    def __init__(self, get_repository: Callable[[], Repository | None]) -> None:
        """`get_repository` is asked each time, since a command may make the repository."""
        self._get_repository = get_repository

    def ids(self) -> set[str]:
        return {file.name for folder in self._list_folders() for file in folder.glob("*")}

    def add(self, ids: Iterable[str]) -> None:
        if repository := self._get_repository():
            _touch_files(_locate_folder(repository), ids)

    def remove(self, ids: Iterable[str]) -> None:
        """Takes out commits that wait no longer, and remembers them for `remove_cleared`."""
        waiting = self.ids().intersection(ids)
        if repository := self._get_repository():
            _touch_files(_locate_folder(repository).with_name(_CLEARED_FOLDER), waiting)
        for oid in waiting:
            for folder in self._list_folders():
                with report_write_errors(folder):
                    (folder / oid).unlink(missing_ok=True)

    def remove_cleared(self, ids: Iterable[str]) -> None:
        """Takes out those of `ids` that had been taken out before they were added again."""
        if repository := self._get_repository():
            folder = _locate_folder(repository).with_name(_CLEARED_FOLDER)
            self.remove([oid for oid in ids if (folder / oid).exists()])

    def _list_folders(self) -> list[Path]:
        """The repository's folder, and those in which version 1 kept each checkout's commits."""
        if not (repository := self._get_repository()):
            return []
        checkouts = filter(None, [repository.root, *repository.other_worktrees().values()])
        older = [project_dir(root) / "unjudged-commits" for root in checkouts]
        return [_locate_folder(repository), *older]


def _touch_files(folder: Path, names: Iterable[str]) -> None:
    with report_write_errors(folder):
        for name in names:
            (private_dir(folder) / name).touch(0o600)


def _locate_folder(repository: Repository) -> Path:
    digest = hashlib.sha256(os.fsencode(repository.common_dir)).hexdigest()[:12]
    return state_dir() / "repositories" / digest / "unreviewed-commits"
