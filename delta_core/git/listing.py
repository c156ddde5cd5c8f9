"""Lists the files under a folder as git would see them, with or without a repository."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from delta_core.base.text import decode
from delta_core.errors import DeltaError
from delta_core.git.repository import Repository

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# Each ignore file's folder (with its slash) and patterns, the outermost first.
_Ignores = tuple[tuple[str, "GitIgnoreSpec"], ...]
_MAX_IGNORE_BYTES = 1_000_000


def walk(
    folder: str,
    root: str,
    skipped: Callable[[str, bool], bool],
    *,
    ignored: bool = False,
    links: bool = False,
) -> Iterator[str]:
    """Files in name order, each folder's own first. `folder` itself may be an ignored one.

    `skipped(path, is_folder)` leaves more out. `ignored` includes what `.gitignore` names, and
    `links` enters linked folders, which are otherwise listed like files.
    """
    inside = Path(folder).is_relative_to(root) and not ignored
    excludes, tracked = _ask_git(root) if inside else ([], set())
    waiting = [(folder, _inherited(folder, root, excludes) if inside else (), False)]
    entered = set()
    while waiting:
        current, ignores, only_tracked = waiting.pop()
        if links:
            if (real := os.path.realpath(current)) in entered:
                continue
            entered.add(real)
        entries = _entries(current)
        if not ignored and any(entry.name == ".gitignore" for entry in entries):
            ignores += _read(current, ".gitignore")
        folders = []
        for entry in entries:
            is_folder = os.path.isdir(entry) if links else entry.is_dir(follow_symlinks=False)
            left_out = only_tracked or _is_ignored(entry.path + "/" * is_folder, ignores)
            if left_out and entry.path not in tracked:
                continue
            if entry.name == ".git" or skipped(entry.path, is_folder):
                continue
            if is_folder:
                folders.append((entry.path, ignores, left_out))
            else:
                yield entry.path
        waiting += reversed(folders)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []


def _ask_git(root: str) -> tuple[list[Path], set[str]]:
    """The ignore files outside the tree; and the tracked files that match, with their folders."""
    try:
        if not (repository := Repository.at(Path(root))):
            return [], set()
        listed = repository.git.start("ls-files", "-zci", "--exclude-standard")
        excludes, names = repository.exclude_files(), listed.output().split(b"\0")
    except DeltaError:
        return [], set()
    paths = {Path(root, os.fsdecode(name)) for name in names if name}
    return excludes, {str(place) for path in paths for place in (path, *path.parents)}


def _inherited(folder: str, root: str, excludes: list[Path]) -> _Ignores:
    ignores = tuple(found for file in excludes for found in _read(root, str(file)))
    for parent in reversed(Path(folder).parents):
        if parent.is_relative_to(root):
            ignores += _read(str(parent), ".gitignore")
    # Someone who asks for an ignored folder wants to see what is in it.
    return () if folder != root and _is_ignored(folder + "/", ignores) else ignores


def _read(folder: str, name: str) -> _Ignores:
    file = Path(folder, name)
    try:
        if not file.is_file() or file.stat().st_size > _MAX_IGNORE_BYTES:
            return ()
        lines = decode(file.read_bytes()).split("\n")
    except OSError:
        return ()
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines(lines)
    except (ValueError, re.error):
        # Git passes over a malformed pattern.
        valid = []
        for line in lines:
            with suppress(ValueError, re.error):
                GitIgnoreSpec.from_lines([line])
                valid.append(line)
        spec = GitIgnoreSpec.from_lines(valid)
    return ((folder.rstrip("/") + "/", spec),)


def _is_ignored(path: str, ignores: _Ignores) -> bool:
    for base, spec in reversed(ignores):
        if (verdict := spec.check_file(path[len(base) :]).include) is not None:
            return verdict
    return False
