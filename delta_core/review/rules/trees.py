"""Where guideline files are read from: a folder on disk, or a snapshot of a repository."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import accumulate, chain
from pathlib import Path
from typing import Protocol

from delta_core.base.folder_names import THIRD_PARTY_FOLDERS
from delta_core.base.git.listing import list_files
from delta_core.base.rule_sources import find_source, may_hold_rules
from delta_core.base.storage import read_start
from delta_core.base.text import decode
from delta_core.errors import UsageError

MAX_FILE_BYTES = 1_000_000
MAX_FOLDERS = 10_000
"""How far the search for nested files goes outside a repository, which may be a home folder."""

_LINK = re.compile(rb"([^\r\n@\0]{1,1000})(\r?\n)?")
_MAX_LINKS = 20


@dataclass
class Listing:
    """The paths of a tree's files and links."""

    paths: list[str] = field(default_factory=list)
    apart: list[str] = field(default_factory=list)
    """Files and folders that are listed though they are ignored, or are another repository."""
    warnings: list[str] = field(default_factory=list)


class Tree(Protocol):
    """Files to read guidelines from. Paths run from the top of the tree, with forward slashes."""

    def has(self, path: str) -> bool:
        """Whether there is a file or a link at `path`."""

    def has_folder(self, path: str) -> bool:
        """Whether there is a folder at a real path."""

    def real(self, path: str) -> str:
        """The path with links followed. It may lead out of the tree."""

    def read(self, path: str) -> bytes:
        """The content at a real path. It may stop once it is over `MAX_FILE_BYTES`."""

    def list_files(self, folder: str = "") -> Listing:
        """The files in a real folder, at any depth."""


def leaves_tree(path: str) -> bool:
    """Whether a normalised path points outside the tree."""
    return path.startswith("/") or f"{path}/".startswith("../")


def read_text(tree: Tree, real: str, shown: str) -> str:
    """A file's text. If it is unreadable or too large, raises a UsageError that names `shown`."""
    if len(data := tree.read(real)) > MAX_FILE_BYTES:
        raise UsageError(
            f"{shown} is over the limit of {MAX_FILE_BYTES:,} bytes for a guideline file.",
            "Shorten it.",
        )
    return decode(data).lstrip("\ufeff")


class DiskTree:
    """A `Tree` of the files in a folder."""

    def __init__(self, top: Path) -> None:
        self._top = str(top.resolve())
        self._prefix = os.path.join(self._top, "")
        self._contents: dict[str, bytes] = {}
        self._is_link = cache(lambda path: os.path.islink(self._prefix + path))

    def has(self, path: str) -> bool:
        file = os.path.join(self._top, path)
        return os.path.lexists(file) and not os.path.isdir(file)

    def has_folder(self, path: str) -> bool:
        return os.path.isdir(os.path.join(self._top, path))

    def real(self, path: str) -> str:
        return _follow_stored_links(self, path, self._resolve)

    def _resolve(self, path: str) -> str:
        steps = _list_steps(posixpath.normpath(path))
        if not leaves_tree(path) and not any(map(self._is_link, steps)):
            return steps[-1]  # Most paths have no link, and `realpath` is slow.
        return os.path.relpath(os.path.realpath(os.path.join(self._top, path)), self._top)

    def read(self, path: str) -> bytes:
        if path not in self._contents:
            self._contents[path] = read_start(Path(self._top, path), MAX_FILE_BYTES + 1)
        return self._contents[path]

    def list_files(self, folder: str = "") -> Listing:
        in_repository = os.path.exists(f"{self._prefix}.git")
        listing = Listing()
        start = len(self._prefix)  # Where the path from the top begins in an absolute path.
        folders = 1

        def is_wanted(path: str) -> bool:
            # Personal and generated rule files are usually ignored.
            if wanted := bool(may_hold_rules(path[start:]) or find_source(path[start:])):
                listing.apart.append(path[start:])
            return wanted

        def skip(path: str, is_folder: bool) -> bool:
            nonlocal folders
            if not is_folder:
                return False
            if in_repository:
                if not os.path.lexists(f"{path}/.git"):
                    return False
                listing.apart.append(path[start:])
                # Agents keep worktrees, which repeat the project's rules, in hidden folders.
                return "/." in f"/{path[start:]}" and not may_hold_rules(path[start:])
            name = os.path.basename(path)
            if name in THIRD_PARTY_FOLDERS or (name.startswith(".") and not is_wanted(path)):
                return True
            folders += 1
            return folders > MAX_FOLDERS

        found = list_files(
            os.path.normpath(self._prefix + folder), self._top, skip, wanted=is_wanted
        )
        listing.paths = [path[start:] for path in found]
        if folders > MAX_FOLDERS:
            listing.warnings.append(
                f"The search for nested guideline files stopped at {MAX_FOLDERS:,} folders."
            )
        return listing


class SnapshotTree:
    """A `Tree` of the files in a commit or a snapshot."""

    def __init__(self, paths: Iterable[str], read: Callable[[str], bytes | None]) -> None:
        self._paths = set(paths)
        self._read = read
        self._contents: dict[str, bytes] = {}

    def has(self, path: str) -> bool:
        return path in self._paths

    def has_folder(self, path: str) -> bool:
        return path in self._folders

    @cached_property
    def _folders(self) -> set[str]:
        nearest = {path.rpartition("/")[0] for path in self._paths}
        return set(chain.from_iterable(map(_list_steps, nearest)))

    def real(self, path: str) -> str:
        return _follow_stored_links(self, path, posixpath.normpath)

    def read(self, path: str) -> bytes:
        if path not in self._contents:
            content = self._read(path) if path in self._paths else None
            if content is None:
                raise UsageError(f"{path} is not in that commit.", "Commit it, or mend the link.")
            self._contents[path] = content
        return self._contents[path]

    def list_files(self, folder: str = "") -> Listing:
        prefix = posixpath.join(folder, "")
        return Listing([path for path in self._paths if path.startswith(prefix)])


def is_reachable(tree: Tree, path: str) -> bool:
    """Whether there is a file or a link at `path`, also behind a stored link to a folder."""
    if tree.has(path):
        return True
    with suppress(UsageError):
        passes_stored_link = any(map(tree.has, _list_steps(path)))
        return passes_stored_link and tree.has(tree.real(path))
    return False


def _follow_stored_links(tree: Tree, path: str, resolve: Callable[[str], str]) -> str:
    """Follows the links that are files with nothing in them but a path.

    Git stores a link that way, and checks it out that way where `core.symlinks` is false.
    """
    for _ in range(_MAX_LINKS):
        if leaves_tree(path := resolve(path)):
            return path
        link = next(filter(tree.has, reversed(_list_steps(path))), None)
        if link is None or (target := _read_stored_link(tree, link)) is None:
            return path
        path = target + path.removeprefix(link)
    raise UsageError(f"{path} is a loop of links.", "Point it at a file.")


def _read_stored_link(tree: Tree, path: str) -> str | None:
    """Where the file at `path` points. None means that it is an ordinary file."""
    try:
        match = _LINK.fullmatch(tree.read(path))
    except UsageError:
        return None
    if match is None:
        return None
    written = os.fsdecode(match[1])
    target = posixpath.normpath(posixpath.join(posixpath.dirname(path), written))
    # A line end shows that a person typed it, so it counts only if it names a file that exists.
    if match[2]:
        is_link = not leaves_tree(target) and target != path and tree.has(target)
    else:
        looks_like_path = written.startswith("../") or re.fullmatch(r"\S+\.md|/\S+", written)
        is_link = bool(looks_like_path) or tree.has(target) or tree.has_folder(target)
    return target if is_link else None


def _list_steps(path: str) -> list[str]:
    """The folders on the way to a path, and then the path."""
    return list(accumulate(path.split("/"), lambda above, name: f"{above}/{name}"))
