"""Snapshots one folder: what git tracks or would offer to add, and nested repositories."""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from delta_core.base.folder_names import TOOL_FOLDERS
from delta_core.base.git import file_names
from delta_core.base.git.repository import Repository
from delta_core.base.git.runner import Git, GitProcess, GitTimeout
from delta_core.base.schema.changes import Snapshot
from delta_core.base.storage import state_dir
from delta_core.changes.snapshots import disk, limits
from delta_core.changes.snapshots.tool_folders import split_generated
from delta_core.changes.snapshots.tracked import TrackedFiles
from delta_core.changes.snapshots.trees import FOLDER, TreeEntry, Trees
from delta_core.errors import UsageError

_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")


class InnerHead(NamedTuple):
    """The commit that a submodule or a nested repository has checked out."""

    repository: Repository
    commit: str
    is_submodule: bool


@dataclass
class Scan:
    """A snapshot, with what the scanner learned while taking it."""

    snapshot: Snapshot
    ignored: list[str] = field(default_factory=list)
    """Ignored files, and folders (with a final slash) that hold nothing else."""
    submodules: list[str] = field(default_factory=list)
    generated: list[str] = field(default_factory=list)
    """Folders that git does not ignore, but that are treated as if it did."""
    heads: dict[str, InnerHead] = field(default_factory=dict)
    """Where each submodule and nested repository stands, at any depth."""


class Scanner:
    """Takes snapshots of one folder. Every method blocks."""

    def __init__(self, root: Path, trees: Trees, repository: Repository | None) -> None:
        self.root = root
        self.repository = repository
        self.disk = disk.Disk(root, trees.store)
        self.index_name = ""
        """Scanners with different names keep separate indexes, so neither waits for the other."""
        self._trees = trees
        self._nested: dict[str, Scanner] = {}
        state = state_dir()
        inside = state.is_relative_to(root) and state != root
        self._own = (f"{state.relative_to(root)}/",) if inside else ()

    def scan(self, *, ignored: bool = False) -> Scan:
        """Takes a snapshot. With `ignored`, also lists what git ignores."""
        repository = self._reopen()
        git, listing = self._prepare_listing()
        untracked = git.start(*listing)
        hidden = git.start(*listing, "--ignored", "--directory") if ignored else None
        position = repository.start_position_query() if repository else None
        tree, stale, submodules = self._trees.store.empty_tree, list[str](), list[str]()
        if repository:
            tracked = TrackedFiles(repository, self._trees.store, self.index_name)
            tree, stale, submodules = tracked.survey()
        paths, generated = split_generated(
            self.root,
            self._read_names(untracked),
            lambda folder: self._is_tracked(folder, tree, stale),
        )
        found = self._stat_untracked(paths) | dict(disk.stat_paths(self.root, stale + submodules))
        skipped = self._read_names(hidden) + generated if hidden else []
        heads: dict[str, InnerHead] = {}
        edits: dict[str, TreeEntry | None] = dict.fromkeys(stale)
        for path, status in found.items():
            if not (status and stat.S_ISDIR(status.st_mode)):
                edits[path] = self.disk.entry(path, status)
            elif path in submodules or os.path.lexists(
                file_names.on_disk(self.root, f"{path}/.git")
            ):
                inner = self.open_nested(path).scan(ignored=ignored)
                edits[path] = TreeEntry(FOLDER, inner.snapshot.tree)
                for name in inner.ignored:
                    skipped.append(f"{path}/{name}")
                for name, inner_head in inner.heads.items():
                    heads[f"{path}/{name}"] = inner_head
                if (own := self.open_nested(path).repository) and inner.snapshot.head:
                    heads[path] = InnerHead(own, inner.snapshot.head, path in submodules)
        head, branch = repository.position(position) if repository else (None, None)
        snapshot = Snapshot(tree=self._trees.patch(tree, edits), head=head, branch=branch)
        return Scan(snapshot, skipped, submodules, generated, heads)

    def _is_tracked(self, folder: str, tree: str, stale: list[str]) -> bool:
        if self._trees.entry(tree, folder):
            return True
        return any(path.startswith(f"{folder}/") for path in stale)

    def open_nested(self, path: str) -> "Scanner":
        """The scanner for the submodule or nested repository at `path`."""
        if path not in self._nested:
            self._nested[path] = Scanner(
                Path(file_names.on_disk(self.root, path)), self._trees, None
            )
        self._nested[path].index_name = self.index_name
        return self._nested[path]

    def _reopen(self) -> Repository | None:
        """Finds the repository again, since a command may have made or removed it."""
        if not (self.repository and os.path.exists(self.repository.git_dir / "HEAD")):
            self.repository = None
            # One that git refuses to open is still a folder of files.
            with suppress(UsageError):
                self.repository = Repository.at(self.root)
        if self.repository:
            self._trees.store.borrow(self.repository.common_dir / "objects")
        return self.repository

    def _prepare_listing(self) -> tuple[Git, tuple[str, ...]]:
        if self.repository:
            return self.repository.git, _UNTRACKED
        check_file_count(self.root)
        git = self._trees.store.git.using(folder=self.root, GIT_WORK_TREE=self.root)
        return git, (*_UNTRACKED, *(f"--exclude={name}/" for name in TOOL_FOLDERS))

    def _read_names(self, listing: GitProcess) -> list[str]:
        try:
            found = file_names.split(listing.output(timeout=limits.LISTING_SECONDS))
        except GitTimeout:
            limit = f"{limits.LISTING_SECONDS:g} seconds for listing its files"
            raise limits.too_many_files_error(self.root, limit) from None
        return [name for name in found if not name.startswith(self._own)]

    def _stat_untracked(self, paths: list[str]) -> dict[str, disk.Status]:
        if len(paths) > limits.MAX_UNTRACKED_FILES:
            raise _file_count_error(self.root)
        found = dict(disk.stat_paths(self.root, (path.rstrip("/") for path in paths)))
        total_bytes = 0
        for status in found.values():
            if status and status.st_size <= limits.MAX_STORED_BYTES:
                total_bytes += status.st_size
        if total_bytes > limits.MAX_UNTRACKED_BYTES:
            limit = f"{limits.MAX_UNTRACKED_BYTES / 2**30:g} GiB of untracked files"
            raise limits.too_many_files_error(self.root, limit)
        return found


def check_file_count(root: Path) -> None:
    """Raises UsageError if a folder outside git holds too many files to snapshot.

    It counts only as far as the limit, where git would list a whole home folder first.
    """
    count = 0
    for _, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in TOOL_FOLDERS and name != ".git"]
        count += len(files) + len(folders)
        if count > limits.MAX_UNTRACKED_FILES:
            raise _file_count_error(root)


def _file_count_error(root: Path) -> UsageError:
    return limits.too_many_files_error(root, f"{limits.MAX_UNTRACKED_FILES:,} untracked files")
