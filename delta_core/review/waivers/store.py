"""Keeps a checkout's waivers on disk, and ends them as their lines go.

A waiver passes a change, so each file is signed together with its path. One that was edited,
written by another program or copied from another checkout is ignored.
"""

import hashlib
import json
import os
import time
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

from delta_core.base.record import Record, as_json
from delta_core.base.storage import (
    is_signed,
    private_dir,
    project_dir,
    report_write_errors,
    sign,
    write_atomically,
)
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.review.waivers.waiver import Waiver, count_lines, read_lines, split_lines

_MOST_BRANCHES = 50
_MOST_UNPUSHED_COMMITS = 20
_KEEP_WITHOUT_LINES_NS = 90 * 86_400 * 10**9
"""How long a waiver outlasts its added lines. It may still cover commits, or removed lines."""


class _WaiverFile(Record):
    """One stored waiver. It is kept as the text that was signed, so that fields can be added."""

    version: Literal[1]
    signature: str
    waiver: str


class WaiverStore:
    """A folder with one file for each waiver. Its methods block."""

    def __init__(self, workspace: Workspace, *, binding: bool = True) -> None:
        """Without `binding`, no new waiver is kept, as when an agent may have chosen it."""
        self._workspace = workspace
        self._binding = binding
        self._folder = project_dir(workspace.root) / "waivers"
        self.ignored: list[Path] = []
        """The files that were found to be damaged, a newer Delta's, or not signed by Delta."""

    def load(self) -> list[Waiver]:
        """Returns all the stored waivers, oldest first."""
        return list(self._read_all().values())

    def list_for_plan(self, paths: Collection[str]) -> list[Waiver]:
        """Returns the waivers of work that is not pushed yet, or that is in the plan's `paths`."""
        if not (waivers := self.load()):
            return []
        at_hand = {*paths, *self._list_unpushed_paths()}
        return [one for one in waivers if at_hand & one.files.keys() or self._is_uncommitted(one)]

    def add(self, waiver: Waiver) -> None:
        """Stores a waiver. Giving the same one again renews it."""
        if self._binding and (waiver.files or waiver.commits):
            name = hashlib.sha256(as_json(waiver).encode()).hexdigest()[:32]
            self._write(self._folder / f"{name}.json", waiver)

    def follow_renames(self, new_paths: dict[str, str]) -> None:
        """Makes the waivers of each renamed file hold under its new path too."""
        for file, waiver in self._read_all().items():
            renamed = {new_paths[p]: one for p, one in waiver.files.items() if p in new_paths}
            if renamed.keys() - waiver.files.keys():
                self._write(file, waiver.model_copy(update={"files": renamed | waiver.files}))

    def refresh(self) -> list[Waiver]:
        """Ends the cover of lines that have gone. Returns the waivers that await a commit.

        A line has gone when it is not in the working file, HEAD, an unmerged branch or a stash.
        A waiver that has had no line for 90 days is deleted.
        """
        waivers = self._read_all()
        for file, waiver in waivers.items():
            before, written_ns = as_json(waiver), file.stat().st_mtime_ns
            for path, waived in waiver.files.items():
                if any(waived.added.values()) and self._has_changed(path, written_ns):
                    waived.added = self._count_remaining(path, waived.added)
            waiver.committed = waiver.committed or self._is_committed(waiver)
            if as_json(waiver) != before:
                self._write(file, waiver)
            elif time.time_ns() - written_ns > _KEEP_WITHOUT_LINES_NS and self._is_spent(waiver):
                with report_write_errors(file):
                    file.unlink(missing_ok=True)
        return list(filter(self._is_uncommitted, waivers.values()))

    def _is_spent(self, waiver: Waiver) -> bool:
        """Whether no line that the waived change added is left, and no binary file of it."""
        for path, waived in waiver.files.items():
            if any(waived.added.values()):
                return False
            if waived.version and os.path.lexists(self._workspace.root / path):
                return False
        return True

    def _list_unpushed_paths(self) -> list[str]:
        """The files that the latest commits touch, of those that no remote has."""
        if not (self._workspace.repository and self._head):
            return []
        listing = ("log", f"-{_MOST_UNPUSHED_COMMITS}", "--format=", "--name-only", "-z")
        unpushed = (self._head, "--not", "--remotes", "--")
        return self._workspace.repository.git.text(*listing, *unpushed).split("\0")

    def _is_uncommitted(self, waiver: Waiver) -> bool:
        """Whether the working files hold lines of the waiver that a commit is still to record."""
        if waiver.committed:
            return False
        for path, waived in waiver.files.items():
            on_disk = self._count_on_disk(path)
            if any(copies and on_disk[line] for line, copies in waived.added.items()):
                return True
        return False

    def _has_changed(self, path: str, since_ns: int) -> bool:
        """Whether a working file has been written or removed since that time."""
        try:
            return os.lstat(self._workspace.root / path).st_ctime_ns >= since_ns
        except OSError:
            return True

    def _count_remaining(self, path: str, waived: dict[str, int]) -> dict[str, int]:
        """How many of the waived copies of each line have not gone."""
        wanted, found = Counter(waived), self._count_on_disk(path)
        if wanted - found:
            for commit in self._tips:
                found |= count_lines(read_lines(self._workspace, commit, path))
        return {line: min(copies, found[line]) for line, copies in waived.items()}

    def _count_on_disk(self, path: str) -> Counter[str]:
        file = self._workspace.root / path
        with suppress(OSError):
            if file.is_file():
                return count_lines(split_lines(file.read_bytes(), path))
        return Counter()

    def _is_committed(self, waiver: Waiver) -> bool:
        if not self._head:
            return False
        for path, waived in waiver.files.items():
            if Counter(waived.added) - count_lines(read_lines(self._workspace, self._head, path)):
                return False
        return True

    @cached_property
    def _head(self) -> str | None:
        repository = self._workspace.repository
        return repository.resolve("HEAD") if repository else None

    @cached_property
    def _tips(self) -> set[str]:
        """HEAD, the latest unmerged branches, and each stash with its untracked files.

        A merged branch is left out, or it would keep the cover of lines that were removed since.
        """
        if not (repository := self._workspace.repository):
            return set()
        latest = ("--sort=-committerdate", f"--count={_MOST_BRANCHES}", "--format=%(objectname)")
        unmerged = [f"--no-merged={self._head}"] if self._head else []
        tips = set(repository.git.text("for-each-ref", *latest, *unmerged, "refs/heads").split())
        if self._head:
            tips.add(self._head)
        if repository.resolve("refs/stash"):
            stashes = repository.git.text("log", "-g", "--format=%H %P", "refs/stash", "--")
            for row in stashes.splitlines():
                stash, _, *parts = row.split()
                tips.update([stash, *parts])
        return tips

    def _read_all(self) -> dict[Path, Waiver]:
        """The waivers by their files, oldest first."""
        found, self.ignored = [], []
        for file in self._folder.glob("*.json"):
            try:
                stored = _WaiverFile.model_validate_json(file.read_bytes())
                if is_signed(_join_for_signing(file, stored.waiver), stored.signature):
                    waiver = Waiver.model_validate(json.loads(stored.waiver))
                    found.append((file.stat().st_mtime_ns, file, waiver))
                    continue
            except (OSError, ValueError):
                pass
            self.ignored.append(file)
        return {file: waiver for _, file, waiver in sorted(found, key=lambda row: row[:2])}

    def _write(self, file: Path, waiver: Waiver) -> None:
        text = as_json(waiver)
        with report_write_errors(private_dir(self._folder)):
            signature = sign(_join_for_signing(file, text))
            stored = _WaiverFile(version=1, signature=signature, waiver=text)
            write_atomically(file, as_json(stored).encode())


def _join_for_signing(file: Path, text: str) -> str:
    """The waiver with its project's folder and its name, which leaves `DELTA_HOME` free to move."""
    return "\n".join([*file.parts[-3:], text])
