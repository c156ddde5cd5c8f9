"""Recognises the folders that tools install or fill, which nobody wrote."""

import os
import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from delta_core.base.folder_names import CACHES, TOOL_FOLDERS
from delta_core.git import file_names

_BYTECODE = re.compile(r"(?:^|/)__pycache__/[^/]+\.pyc(?:\.\d+)?$")
_PART_OF_VENV = re.compile(
    r"(bin|Scripts|include|Include|share|etc|man|Lib|lib(64)?/(python|pypy)[^/]*)/"
    r"|(lib64|pyvenv\.cfg|CACHEDIR\.TAG|\.gitignore|\.lock)$"
)


def name_of(folder: str) -> str:
    """Folders have a final slash."""
    return folder.split("/")[-2]


def made_by_tool(root: Path, folder: str) -> bool:
    """For a folder that git ignores."""
    marks = (_holds(root, folder, mark) for mark in ("pyvenv.cfg", "CACHEDIR.TAG"))
    return name_of(folder) in TOOL_FOLDERS or any(marks)


def sifted(
    root: Path, untracked: Iterable[str], is_tracked: Callable[[str], bool]
) -> tuple[list[str], list[str]]:
    """Sets apart what a project forgot to ignore: the other paths, and the generated folders."""

    @cache
    def installed(folder: str) -> bool:
        marked = _is_named(folder) or _holds(root, folder, "pyvenv.cfg")
        return marked and not is_tracked(folder[:-1])

    kept, generated = [], set()
    for path in untracked:
        above = list(file_names.folders(path))
        # Source can share a folder with a virtual environment.
        marked = filter(installed, above)
        owners = (f for f in marked if _is_named(f) or _PART_OF_VENV.match(path, len(f)))
        if folder := next(owners, None):
            generated.add(folder)
        elif _BYTECODE.search(path):
            generated.add(above[-1])
        else:
            kept.append(path)
    return kept, sorted(generated)


def noted(folders: Iterable[str]) -> list[str]:
    """A note on the folders that a change leaves out. Caches are not worth one."""
    worth = file_names.listed(folder for folder in folders if name_of(folder) not in CACHES)
    return [f"Left out, as installed or generated: {worth}."] if worth else []


def _is_named(folder: str) -> bool:
    # A source folder may be called `venv`, so that name proves nothing.
    return (name := name_of(folder)) in TOOL_FOLDERS and name not in ("venv", "__pycache__")


def _holds(root: Path, folder: str, name: str) -> bool:
    return os.path.exists(file_names.on_disk(root, folder + name))
