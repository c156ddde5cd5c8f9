"""Finds the files that git ignores now but would not have ignored when the change began."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from delta_core.git import file_names
from delta_core.git.repository import default_excludes
from delta_core.workspace import disk, limits
from delta_core.workspace.tool_folders import is_made_by_tool
from delta_core.workspace.trees import FILE, TreeEntry
from delta_core.workspace.workspace import Workspace

_OUTSIDE = "outside"
_INSIDE = "inside/"
_MAX_WALKED = 5_000


def record_rules(workspace: Workspace, listed: list[str], ignored: list[str]) -> str:
    """A tree of the ignore rules in force, those in files that ignore themselves included."""
    paths = listed + [f"{p}.gitignore" if p[-1] == "/" else p for p in ignored]
    files = workspace.scanner.disk.entries(p for p in paths if f"/{p}".endswith("/.gitignore"))
    rules = {_INSIDE + path: entry for path, entry in files.items() if entry.is_file}
    rules[_OUTSIDE] = TreeEntry(FILE, workspace.store.write(_read_outside_rules(workspace)))
    return workspace.trees.build(rules)


def _read_outside_rules(workspace: Workspace) -> bytes:
    repository = workspace.repository
    files = repository.exclude_files() if repository else [default_excludes()]
    readable = (file for file in files if os.path.isfile(file) and os.access(file, os.R_OK))
    return b"\n".join(file.read_bytes() for file in readable)


class StartingRules:
    """The ignore rules from the start of a change, so that a new rule cannot hide a file."""

    def __init__(self, workspace: Workspace, tree: str) -> None:
        self._workspace = workspace
        self._tree = tree
        self._verdicts: dict[str, bool] = {}

    def find_newly_ignored(self, ignored: list[str]) -> tuple[list[str], set[str]]:
        """The files that only newer rules ignore, and the folders left out as generated."""
        files, left_out = [], set()
        for path in self._select_not_ignored(file_names.keep_outermost(ignored)):
            if not path.endswith("/"):
                files.append(path)
            elif is_made_by_tool(self._workspace.root, path):
                left_out.add(path)
            else:
                inside = list(islice(self._walk(path, left_out), _MAX_WALKED))
                fresh = self._select_not_ignored(inside)
                if len(fresh) > limits.MAX_NEWLY_IGNORED_FILES or len(inside) == _MAX_WALKED:
                    left_out.add(path)
                else:
                    files += fresh
        return files, set(self._select_not_ignored(sorted(left_out)))

    def _walk(self, folder: str, left_out: set[str]) -> Iterator[str]:
        for path in disk.list_children(self._workspace.root, folder):
            if not path.endswith("/"):
                yield path
            elif is_made_by_tool(self._workspace.root, path):
                left_out.add(path)
            else:
                yield from self._walk(path, left_out)

    def _select_not_ignored(self, paths: list[str]) -> list[str]:
        if unknown := [path for path in paths if path not in self._verdicts]:
            matched = self._ask_git(unknown)
            self._verdicts.update({path: path in matched for path in unknown})
        return [path for path in paths if not self._verdicts[path]]

    def _ask_git(self, paths: list[str]) -> set[str]:
        store = self._workspace.store
        rules = self._workspace.trees.leaves(self._tree)
        blobs = store.read_all(entry.oid for entry in rules.values())
        with store.scratch() as scratch:
            folder = scratch / _INSIDE
            folder.mkdir()
            for name, entry in rules.items():
                file = Path(file_names.on_disk(scratch, name))
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(blobs[entry.oid])
            # Only a folder that exists, named without its slash, is matched as git would match it.
            for path in paths:
                if path.endswith("/"):
                    os.makedirs(file_names.on_disk(folder, path), exist_ok=True)
            git = store.git.using(
                f"core.excludesFile={scratch / _OUTSIDE}", folder=folder, GIT_WORK_TREE=folder
            )
            asked = {f"./{path.rstrip('/')}": path for path in paths}
            command = ("check-ignore", "--no-index", "-z", "--stdin")
            output = git.run(*command, stdin=file_names.join(asked), ok=(0, 1))
        return {asked[path] for path in file_names.split(output)}
