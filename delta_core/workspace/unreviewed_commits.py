"""The agent's commits that have passed no review, whichever conversation made them."""

import os
from collections.abc import Iterable
from pathlib import Path

from delta_core.base.storage import private_dir, report_write_errors


class UnreviewedCommits:
    """A stored set of commit ids. Each is an empty file, so that several Deltas need no lock."""

    def __init__(self, project: Path) -> None:
        self._folder = project / "unjudged-commits"

    def ids(self) -> set[str]:
        return set(os.listdir(self._folder)) if self._folder.is_dir() else set()

    def add(self, ids: Iterable[str]) -> None:
        with report_write_errors(self._folder):
            for oid in ids:
                (private_dir(self._folder) / oid).touch(0o600)

    def remove(self, ids: Iterable[str]) -> None:
        with report_write_errors(self._folder):
            for oid in ids:
                (self._folder / oid).unlink(missing_ok=True)
