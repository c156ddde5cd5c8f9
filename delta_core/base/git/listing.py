"""Lists the files under a folder as git would see them, with or without a repository."""

import os
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

from delta_core.base.git import file_names
from delta_core.base.git.repository import Repository
from delta_core.base.globs import compile_ignore_file
from delta_core.base.storage import project_root
from delta_core.base.text import decode
from delta_core.errors import DeltaError

# Each ignore file's folder (with its slash) and patterns, the outermost first.
_Ignores = tuple[tuple[str, Callable[[str], bool | None]], ...]
_MAX_IGNORE_BYTES = 1_000_000
_GIT_SECONDS = 30


def list_files(
    folder: str,
    root: str,
    skipped: Callable[[str, bool], bool],
    *,
    ignored: bool = False,
    links: bool = False,
    wanted: Callable[[str], bool] = lambda path: False,
) -> Iterator[str]:
    """Yields absolute paths in name order, each folder's own files first.

    `root` is the project's top folder. `folder` is listed even if it is itself ignored.

    `skipped(path, is_folder)` leaves more out. `ignored` includes what `.gitignore` names, and
    `links` enters linked folders, which are otherwise listed like files. `wanted(path)` picks
    the ignored files and folders to list all the same.
    """
    inside = Path(folder).is_relative_to(root) and not ignored
    from_git = _ask_git(folder, root) if inside else None
    # Git knows best and is quickest. Where it has no answer, the ignore files are read here.
    inherited: _Ignores | None = None
    if from_git is None:
        inherited = _read_above(folder, root) if inside else ()
    waiting = [(folder, inherited)]
    entered = set()
    while waiting:
        current, ignores = waiting.pop()
        if links:
            if (real := os.path.realpath(current)) in entered:
                continue
            entered.add(real)
        entries = _scan_folder(current)
        names = {entry.name for entry in entries}
        if ignores is None and current != root and ".git" in names:
            ignores = ()  # Git does not look inside a nested repository.
        if ignores is not None and not ignored and ".gitignore" in names:
            ignores += _read_ignore_file(current)
        folders = []
        for entry in entries:
            is_folder = os.path.isdir(entry) if links else entry.is_dir(follow_symlinks=False)
            is_ignored = from_git is not None and entry.path in from_git
            if ignores and not is_ignored:
                slash = "/" if is_folder else ""
                is_ignored = _is_ignored(entry.path + slash, ignores)
            if entry.name == ".git" or (is_ignored and not wanted(entry.path)):
                continue
            if skipped(entry.path, is_folder):
                continue
            if is_folder:
                folders.append((entry.path, ignores))
            else:
                yield entry.path
        waiting += reversed(folders)


def _scan_folder(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []


def _ask_git(folder: str, root: str) -> set[str] | None:
    """The absolute paths that git ignores, or None if git cannot say what `folder` holds."""
    command = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    try:
        if project_root(Path(folder)) != Path(root):
            return None
        repository = Repository.at(Path(root))
        if not repository:
            return None
        names = file_names.split(repository.git.start(*command).output(timeout=_GIT_SECONDS))
    except DeltaError:
        return None
    paths = {os.path.normpath(file_names.on_disk(Path(root), name)) for name in names}
    is_ignored = any(str(place) in paths for place in (folder, *Path(folder).parents))
    return None if is_ignored else paths


def _read_above(folder: str, root: str) -> _Ignores:
    """The patterns that `folder` inherits from the folders between it and `root`."""
    ignores: _Ignores = ()
    for parent, inner in pairwise(reversed([Path(folder), *Path(folder).parents])):
        if parent.is_relative_to(root):
            ignores += _read_ignore_file(str(parent))
            # Someone who asks for an ignored folder wants to see what is in it.
            if _is_ignored(f"{inner}/", ignores):
                return ()
    return ignores


def _read_ignore_file(folder: str) -> _Ignores:
    file = Path(folder, ".gitignore")
    try:
        if not file.is_file() or file.stat().st_size > _MAX_IGNORE_BYTES:
            return ()
        text = decode(file.read_bytes())
    except OSError:
        return ()
    return ((folder.rstrip("/") + "/", compile_ignore_file(text)),)


def _is_ignored(path: str, ignores: _Ignores) -> bool:
    for base, test in reversed(ignores):
        if (verdict := test(path[len(base) :])) is not None:
            return verdict
    return False
