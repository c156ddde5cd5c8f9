"""Turns working files into tree entries, byte for byte."""

import os
import stat
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from delta_core.base.git import file_names
from delta_core.changes.snapshots import limits
from delta_core.changes.snapshots.store import Store
from delta_core.changes.snapshots.trees import FILE, LINK, PROGRAM, TreeEntry

UNSTORED = b"\0Delta did not store this file: it is too large or unreadable.\0"
# Git compares times in whole seconds, so a younger file could change again unnoticed.
MIN_CACHE_AGE_NS = 2 * 10**9

Status = os.stat_result | None
"""None stands for a file in a folder that cannot be entered."""


def is_unstored(store: Store, entry: TreeEntry | None) -> bool:
    """Whether an entry only stands for a file that was too large to store, or unreadable."""
    return bool(entry and store.read(entry.oid).startswith(UNSTORED))


def stat_paths(root: Path, paths: Iterable[str]) -> Iterator[tuple[str, Status]]:
    """The paths that exist. What lies behind a symbolic link does not."""
    real = {"": True}

    def is_real(folder: str) -> bool:
        if folder not in real:
            above = is_real(folder.rpartition("/")[0])
            real[folder] = above and stat.S_ISDIR(
                os.lstat(file_names.on_disk(root, folder)).st_mode
            )
        return real[folder]

    for path in paths:
        try:
            if is_real(path.rpartition("/")[0]):
                yield path, os.lstat(file_names.on_disk(root, path))
        except PermissionError:
            yield path, None
        except OSError:
            continue


def list_children(root: Path, folder: str, most: int | None = None) -> list[str]:
    """What a folder holds beside `.git`. Folders have a final slash."""
    try:
        with os.scandir(os.fsencode(file_names.on_disk(root, folder))) as listing:
            found = list(islice(listing, most))
    except OSError:
        return []
    children = []
    for child in found:
        if child.name != b".git":
            slash = "/" if child.is_dir(follow_symlinks=False) else ""
            children.append(folder + file_names.to_name(child.name) + slash)
    return sorted(children)


def is_old_enough_to_cache(status: os.stat_result) -> bool:
    """Whether any further write to the file would change its timestamps."""
    return status.st_ctime_ns < time.time_ns() - MIN_CACHE_AGE_NS


def fingerprint(status: os.stat_result) -> tuple[int, ...]:
    """The parts of a file's status that change when the file does."""
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


class Disk:
    """Copies working files into the store, and skips those that it has already copied."""

    def __init__(self, root: Path, store: Store) -> None:
        self._root = root
        self._store = store
        self._known: dict[str, tuple[tuple[int, ...], TreeEntry | None]] = {}

    def entries(self, paths: Iterable[str]) -> dict[str, TreeEntry]:
        """The files and links among `paths`, stored."""
        stored = {}
        for path, status in stat_paths(self._root, paths):
            if entry := self.entry(path, status):
                stored[path] = entry
        return stored

    def entry(self, path: str, status: Status) -> TreeEntry | None:
        """Stores one file or link. None if it has vanished or is neither."""
        if status is None:
            return TreeEntry(FILE, self._store.write(UNSTORED))
        if (known := self._known.get(path)) and known[0] == fingerprint(status):
            return known[1]
        cacheable = is_old_enough_to_cache(status)
        try:
            entry = self._store_file(file_names.on_disk(self._root, path), status)
        except FileNotFoundError:
            return None
        if cacheable:
            self._known[path] = fingerprint(status), entry
        return entry

    def _store_file(self, file: str, status: os.stat_result) -> TreeEntry | None:
        if stat.S_ISLNK(status.st_mode):
            return TreeEntry(LINK, self._store.write(os.fsencode(os.readlink(file))))
        if not stat.S_ISREG(status.st_mode):
            return None
        mode = PROGRAM if status.st_mode & stat.S_IXUSR else FILE
        return TreeEntry(mode, self._store.write(_read_content(file, status)))


def _read_content(file: str, status: os.stat_result) -> bytes:
    if status.st_size <= limits.MAX_STORED_BYTES:
        try:
            with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
                return stream.read()
        except FileNotFoundError:
            raise
        except OSError:
            pass
    # The fingerprint still shows that the file changed.
    return UNSTORED + repr(fingerprint(status)).encode()
