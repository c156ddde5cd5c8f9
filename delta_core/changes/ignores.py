"""Finds the files that git ignores now but would not have ignored when the change began."""

import os
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from delta_core.base.git import file_names
from delta_core.base.git.repository import default_excludes
from delta_core.changes.snapshots import disk, limits
from delta_core.changes.snapshots.content import is_code
from delta_core.changes.snapshots.tool_folders import (
    has_output_name,
    is_installed,
    is_made_by_tool,
    name_of,
)
from delta_core.changes.snapshots.trees import FILE, TreeEntry
from delta_core.changes.snapshots.workspace import Workspace

_OUTSIDE = "outside"
_INSIDE = "inside/"
_PERSONAL_SETTINGS = ".claude/settings.local.json"
"""Claude Code writes this file, and has git ignore it, at the user's first "don't ask again"."""


class NewlyIgnored(NamedTuple):
    """What git ignores only because of rules that are newer than the change."""

    files: list[str]
    """The newly ignored files that stay in the change."""
    left_out: set[str]
    """Folders that count as installed or generated."""
    hidden_code: set[str]
    """The left-out folders with too many new source files to review, and no sign of a tool."""


def record_rules(workspace: Workspace, listed: list[str], ignored: list[str]) -> str:
    """A tree of the ignore rules in force, those in files that ignore themselves included."""
    paths = []
    for path in listed + ignored:
        if path.endswith("/"):
            paths.append(f"{path}.gitignore")
        elif f"/{path}".endswith("/.gitignore"):
            paths.append(path)
    files = workspace.scanner.disk.entries(paths)
    rules = {}
    for path, entry in files.items():
        if entry.is_file:
            rules[_INSIDE + path] = entry
    rules[_OUTSIDE] = TreeEntry(FILE, workspace.store.write(_read_outside_rules(workspace)))
    return workspace.trees.build(rules)


def _read_outside_rules(workspace: Workspace) -> bytes:
    repository = workspace.repository
    files = repository.exclude_files() if repository else [default_excludes()]
    contents = []
    for file in files:
        if os.path.isfile(file) and os.access(file, os.R_OK):
            contents.append(file.read_bytes())
    return b"\n".join(contents)


def _select_new_code(root: Path, paths: list[str], began_ns: int) -> list[str]:
    """The source files among `paths` that were written since `began_ns`, or may have been."""
    new_code = []
    for path, status in disk.stat_paths(root, filter(is_code, paths)):
        if not status or status.st_ctime_ns >= began_ns:
            new_code.append(path)
    return new_code


class StartingRules:
    """The ignore rules from the start of a change, so that a new rule cannot hide a file."""

    def __init__(self, workspace: Workspace, tree: str) -> None:
        self._workspace = workspace
        self._tree = tree
        self._was_ignored: dict[str, bool] = {}

    def find_newly_ignored(
        self, ignored: list[str], worktrees: Mapping[str, list[str]], began_ns: int
    ) -> NewlyIgnored:
        """Sorts what only newer rules ignore. `worktrees` has what each one ignores, by folder."""
        root = self._workspace.root
        found = self._find_in_checkout(root, ignored, set(worktrees), began_ns)
        if _PERSONAL_SETTINGS in found.files:
            found.files.remove(_PERSONAL_SETTINGS)
        for folder, listing in worktrees.items():
            place = Path(file_names.on_disk(root, folder))
            inner = self._find_in_checkout(place, listing, set(), began_ns)
            # Its branch may have other rules, so only what was written during the change counts.
            for path, status in disk.stat_paths(place, inner.files):
                if status and status.st_ctime_ns >= began_ns:
                    found.files.append(folder + path)
            found.left_out.update(folder + path for path in inner.left_out)
            found.hidden_code.update(folder + path for path in inner.hidden_code)
        return found

    def find_moved(
        self, ignored: list[str], gone: Collection[TreeEntry], began_ns: int
    ) -> set[str]:
        """The ignored files that have the content of one of the files that are `gone`."""
        workspace = self._workspace
        contents = workspace.store.read_all(entry.oid for entry in gone)
        sizes = {len(data) for data in contents.values() if data}
        if not sizes:
            return set()
        outermost = file_names.keep_outermost(ignored)
        walks = (self._walk(workspace.root, path, set(), set()) for path in outermost)
        paths = islice(chain.from_iterable(walks), limits.MAX_WALKED_FOR_A_FOLDER)
        moved = set()
        for path, status in disk.stat_paths(workspace.root, paths):
            is_candidate = status and status.st_size in sizes and status.st_ctime_ns >= began_ns
            if is_candidate and workspace.scanner.disk.entry(path, status) in gone:
                moved.add(path)
        return moved

    def _find_in_checkout(
        self, root: Path, ignored: list[str], worktrees: set[str], began_ns: int
    ) -> NewlyIgnored:
        """Sorts what only newer rules ignore in the checkout at `root`."""
        found = NewlyIgnored([], set(), set())
        outermost = file_names.keep_outermost(ignored)
        # A folder that ignores its own contents is not ignored itself, so ask about a child.
        paths_by_probe = {}
        for path in outermost:
            probe = f"{path}any" if path.endswith("/") else path
            paths_by_probe[probe] = path
        for probe in self._select_not_ignored(list(paths_by_probe)):
            path = paths_by_probe[probe]
            if not path.endswith("/"):
                found.files.append(path)
                continue
            walk = self._walk(root, path, worktrees, found.left_out)
            inside = list(islice(walk, limits.MAX_WALKED_FOR_A_FOLDER))
            fresh, is_tagged = self._select_not_ignored(inside), is_made_by_tool(root, path)
            is_cache = is_tagged and name_of(path).startswith(".")
            if is_tagged or len(fresh) > limits.MAX_NEWLY_IGNORED_FILES:
                found.left_out.add(path)
                # Neither a marker file nor a heap of other files may hide new source code.
                fresh = _select_new_code(root, fresh, began_ns)
            if len(fresh) <= limits.MAX_NEWLY_IGNORED_FILES:
                found.files.extend(fresh)
            elif not (is_installed(root, path) or has_output_name(path) or is_cache):
                found.hidden_code.add(path)
        return found._replace(left_out=set(self._select_not_ignored(sorted(found.left_out))))

    def _walk(
        self, root: Path, path: str, worktrees: set[str], left_out: set[str]
    ) -> Iterator[str]:
        """The files at or under a path. Installed folders are not entered, but join `left_out`."""
        if not path.endswith("/"):
            yield path
        elif is_installed(root, path):
            left_out.add(path)
        elif path not in worktrees:
            for child in disk.list_children(root, path):
                yield from self._walk(root, child, worktrees, left_out)

    def _select_not_ignored(self, paths: list[str]) -> list[str]:
        unknown = [path for path in paths if path not in self._was_ignored]
        if unknown:
            matched = self._ask_git(unknown)
            for path in unknown:
                self._was_ignored[path] = path in matched
        return [path for path in paths if not self._was_ignored[path]]

    def _ask_git(self, paths: list[str]) -> set[str]:
        """The paths that the starting rules ignore, which git matches in a scratch folder."""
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
