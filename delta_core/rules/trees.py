"""Where guideline files are read from: a folder on disk, or a snapshot of a repository."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Protocol

from delta_core.base.filenames import GUIDELINE_NAMES
from delta_core.base.folder_names import THIRD_PARTY_FOLDERS
from delta_core.base.storage import read_start
from delta_core.errors import UsageError
from delta_core.git.listing import list_files

MAX_FILE_BYTES = 1_000_000
MAX_FOLDERS = 10_000
"""How far the search for nested files goes outside a repository, which may be a home folder."""

_LINK = re.compile(rb"[^\n@]{1,1000}")
_MAX_LINKS = 20


class Tree(Protocol):
    """Files to read guidelines from. Paths run from the top of the tree, with forward slashes."""

    def has(self, path: str) -> bool:
        """Whether there is a file or a link at `path`."""

    def real(self, path: str) -> str:
        """The path with links followed. It may lead out of the tree."""

    def read(self, path: str) -> bytes:
        """The content at a real path. It may stop once it is over `MAX_FILE_BYTES`."""

    def guideline_files(self, warnings: list[str]) -> Iterable[str]:
        """The paths of all guideline files. Adds to `warnings` if the search was cut short."""


def leaves_tree(path: str) -> bool:
    """Whether a normalised path points outside the tree."""
    return path.startswith("/") or f"{path}/".startswith("../")


class DiskTree:
    """A `Tree` of the files in a folder."""

    def __init__(self, top: Path) -> None:
        self._top = top.resolve()

    def has(self, path: str) -> bool:
        return os.path.lexists(self._top / path) and not os.path.isdir(self._top / path)

    def real(self, path: str) -> str:
        return os.path.relpath(os.path.realpath(self._top / path), self._top)

    def read(self, path: str) -> bytes:
        return read_start(self._top / path, MAX_FILE_BYTES + 1)

    def guideline_files(self, warnings: list[str]) -> Iterable[str]:
        in_repository, folders = (self._top / ".git").exists(), 1

        def skip(path: str, is_folder: bool) -> bool:
            nonlocal folders
            name = os.path.basename(path)
            if not is_folder:
                return name not in GUIDELINE_NAMES
            if in_repository:
                # A nested repository's rules are its own.
                return os.path.lexists(f"{path}/.git")
            if name.startswith(".") or name in THIRD_PARTY_FOLDERS:
                return True
            folders += 1
            return folders > MAX_FOLDERS

        top = str(self._top)
        found = [os.path.relpath(path, top) for path in list_files(top, top, skip)]
        if folders > MAX_FOLDERS:
            warnings.append(
                f"The search for nested guideline files stopped at {MAX_FOLDERS:,} folders."
            )
        return found


class SnapshotTree:
    """A `Tree` of the files in a commit or a snapshot."""

    def __init__(self, paths: Iterable[str], read: Callable[[str], bytes | None]) -> None:
        self._paths = set(paths)
        self._read = read
        self._contents: dict[str, bytes] = {}

    def has(self, path: str) -> bool:
        return path in self._paths

    def real(self, path: str) -> str:
        # Git stores a link as a file that holds nothing but its target.
        for _ in range(_MAX_LINKS):
            if not self.has(path) or not _LINK.fullmatch(content := self.read(path)):
                break
            link = os.fsdecode(content)
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), link))
            if not (self.has(target) or leaves_tree(target) or re.fullmatch(r"\S+\.md", link)):
                break
            path = target
        else:
            raise UsageError(f"{path} is a loop of links.", "Point it at a file.")
        return path

    def read(self, path: str) -> bytes:
        if path not in self._contents:
            content = self._read(path) if self.has(path) else None
            if content is None:
                raise UsageError(f"{path} is not in that commit.", "Commit it, or mend the link.")
            self._contents[path] = content
        return self._contents[path]

    def guideline_files(self, warnings: list[str]) -> Iterable[str]:
        return [path for path in self._paths if path.rpartition("/")[2] in GUIDELINE_NAMES]
