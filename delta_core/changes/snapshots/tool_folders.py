"""Recognises the folders that tools install or fill, which nobody wrote."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

from delta_core.base.folder_names import CACHES, TOOL_FOLDERS
from delta_core.base.git import file_names
from delta_core.base.schema.changes import Unseen
from delta_core.changes.snapshots.content import is_code

_MARKS = ("pyvenv.cfg", "CACHEDIR.TAG")
_OUTPUT_FOLDERS = ("build", "coverage", "dist", "out", "site", "target", "vendor")
_BYTECODE = re.compile(r"(?:^|/)__pycache__/[^/]+\.pyc(?:\.\d+)?$")
_PART_OF_VENV = re.compile(
    r"(bin|Scripts|include|Include|share|etc|man|Lib|lib(64)?/(python|pypy)[^/]*)/"
    r"|(lib64|pyvenv\.cfg|CACHEDIR\.TAG|\.gitignore|\.lock)$"
)


def name_of(folder: str) -> str:
    """The last name in a folder's path, which ends with a slash."""
    return folder.split("/")[-2]


def is_made_by_tool(root: Path, folder: str) -> bool:
    """Whether a folder that git ignores is installed, or is a tool's cache or output."""
    if is_installed(root, folder):
        return True
    # Anyone can make a marker file, so the folder's name must agree.
    is_likely = _has_generated_name(folder) or name_of(folder).startswith(".")
    return is_likely and _contains(root, folder, "CACHEDIR.TAG")


def is_installed(root: Path, folder: str) -> bool:
    """Whether a folder has a tool's name or is a virtual environment, so its code is others'."""
    return name_of(folder) in TOOL_FOLDERS or _contains(root, folder, "pyvenv.cfg")


def has_output_name(folder: str) -> bool:
    """Whether a folder has a name that build tools commonly write to."""
    return name_of(folder) in _OUTPUT_FOLDERS


def split_generated(
    root: Path, untracked: Sequence[str], is_tracked: Callable[[str], bool]
) -> tuple[list[str], list[str]]:
    """Splits untracked paths into real files and the tool folders that nobody ignored."""

    @cache
    def is_marked_and_untracked(folder: str) -> bool:
        marked = _has_tool_name(folder) or any(_contains(root, folder, mark) for mark in _MARKS)
        return marked and not is_tracked(folder[:-1])

    @cache
    def is_environment(folder: str) -> bool:
        return _contains(root, folder, "pyvenv.cfg")

    def owns(folder: str, path: str) -> bool:
        """Whether a tool made `path` in `folder`. A marker file alone does not prove that."""
        if _has_tool_name(folder):
            return True
        if is_environment(folder):
            return bool(_PART_OF_VENV.match(path, len(folder)))
        return _has_generated_name(folder) and not is_code(path)

    def find_tool_folder(path: str) -> str | None:
        above = list(file_names.list_parents(path))
        for folder in above:
            if is_marked_and_untracked(folder) and owns(folder, path):
                return folder
        return above[-1] if _BYTECODE.search(path) else None

    kept, generated = [], set()
    for path in untracked:
        if folder := find_tool_folder(path):
            generated.add(folder)
        else:
            kept.append(path)
    return kept, sorted(generated)


def describe_left_out(folders: Iterable[str]) -> list[Unseen]:
    """The folders that a change leaves out. Caches are not worth naming."""
    unseen = []
    for folder in sorted(folders):
        if name_of(folder) not in CACHES:
            unseen.append(Unseen(path=folder, reason="installed or generated"))
    return unseen


def _has_generated_name(folder: str) -> bool:
    return has_output_name(folder) or "cache" in name_of(folder).lower()


def _has_tool_name(folder: str) -> bool:
    # A source folder may be called `venv`, so that name proves nothing.
    name = name_of(folder)
    return name in TOOL_FOLDERS and name not in ("venv", "__pycache__")


def _contains(root: Path, folder: str, name: str) -> bool:
    return os.path.exists(file_names.on_disk(root, folder + name))
