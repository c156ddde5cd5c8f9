"""Keeps private copies of small ignored files, so that undo can restore what a command destroys.

The copies are in the store, and in no snapshot. Diffs, context and lookups read only snapshots, so
no model can be shown one. Source code that a command writes is handed on to the snapshot instead.
"""

import os
import stat
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from delta_core.base.git import file_names
from delta_core.base.record import Record
from delta_core.changes.details import IgnoredEdit, TrackerDetails
from delta_core.changes.snapshots import disk, limits
from delta_core.changes.snapshots.content import is_code
from delta_core.changes.snapshots.tool_folders import has_output_name, is_made_by_tool
from delta_core.changes.snapshots.trees import FILE, Difference, TreeEntry
from delta_core.changes.snapshots.workspace import Workspace

Writer = Literal["agent", "uncertain", "someone else"]
"""Who changed a file, as far as the open steps tell."""


class _Copy(NamedTuple):
    """An ignored file as it was last seen. One that is over a limit has an unstored `entry`."""

    entry: TreeEntry
    permissions: int = 0o600
    stamp: str = ""
    """Stays the same while the file does. Empty if its times are too recent to prove that."""


class _Copies(Record):
    """The copies by path. A folder that was too large to enter has a final slash."""

    files: dict[str, _Copy] = {}


class IgnoredFiles:
    """Follows the ignored files from one snapshot to the next, in `details`. Its methods block."""

    def __init__(self, workspace: Workspace, details: TrackerDetails) -> None:
        self._workspace, self._root, self._store = workspace, workspace.root, workspace.store
        self._details = details
        self._copies: dict[str, _Copy] = {}
        if details.ignored_copies:
            stored = self._store.read(details.ignored_copies)
            self._copies = _Copies.model_validate_json(stored).files
        self._tree = self._store.empty_tree

    def add(self, ignored: Sequence[str]) -> None:
        """Copies the files at or under these ignored paths that have no copy yet."""
        if ignored:
            self._save(self._take_copies(ignored) | self._copies)

    def expect(self, named: Sequence[str]) -> None:
        """Copies the ignored files that the next call names, however full their folders are."""
        ignored = set(self._details.ignored)
        paths = []
        for path in named:
            if not path.endswith("/") and not self._is_in_tool_folder(path):
                paths.append(path)
        self._details.named_by_call = set(paths[: limits.MAX_KEPT_FILES])
        missing = []
        for path in paths:
            if file_names.is_covered(path, ignored) and path not in self._copies:
                missing.append(path)
        if missing:
            self.add(missing)

    def accept(self, written: Sequence[str]) -> None:
        """Takes note of what undo or redo has written, which is no edit of anyone's."""
        copies = {path: copy for path, copy in self._copies.items() if path not in written}
        self._save(copies | self._take_copies(written))

    def record(
        self,
        ignored: Sequence[str],
        trees: tuple[str, str],
        find_writer: Callable[[str], Writer],
        began_ns: int,
    ) -> dict[str, Difference]:
        """Sorts what has changed since the last call, and returns the code that needs a review.

        `trees` are the last snapshot and the new one. Their files are followed there.
        """
        details, before, self._tree = self._details, self._copies, trees[1]
        self._save(self._take_copies(ignored))
        now, leaf = self._copies, self._workspace.trees.leaf
        edits: dict[str, Difference] = {}
        for path in sorted(before.keys() | now.keys()):
            old = before[path].entry if path in before else None
            new = now[path].entry if path in now else None
            if old == new or leaf(trees[0], path):
                continue
            if in_snapshot := leaf(trees[1], path):
                # It has come into view as a new file, and only the copy has what it replaced.
                if old and old != in_snapshot and not disk.is_unstored(self._store, old):
                    edits[path] = Difference(old, None)
            elif edit := self._confirm_edit(path, old, new, began_ns):
                edits[path] = edit

        by_agent, listing = {}, set(ignored)
        for path, edit in edits.items():
            if find_writer(path) == "someone else":
                details.ignored_by_others.add(path)
            elif not self._is_rebuilt(path, edit, listing):
                by_agent[path] = edit
        code = self._select_code(by_agent, listing)
        for path, edit in by_agent.items():
            if path not in code and (edit.old or path in details.ignored_edits):
                is_sure = find_writer(path) == "agent" and not self._may_be_users(path, edit)
                self._note_edit(path, edit, before.get(path), is_sure=is_sure)
        details.ignored_code.update(code)
        return code

    def _confirm_edit(
        self, path: str, old: TreeEntry | None, new: TreeEntry | None, began_ns: int
    ) -> Difference | None:
        """The real edit of a file, or None if it has only crossed a limit or come into view."""
        status = dict(disk.stat_paths(self._root, [path.rstrip("/")])).get(path.rstrip("/"))
        if not status:
            return Difference(old, None) if old else None
        if path.endswith("/") or status.st_ctime_ns < began_ns:
            return None
        if old and old == self._mark_unstored(status):
            return None
        if old and not disk.is_unstored(self._store, old):
            # Undo must be able to tell that the file is still as the command left it.
            new = self._workspace.scanner.disk.entry(path, status)
        new = new or self._mark_unstored(status)
        return Difference(old, new) if old != new else None

    def _is_rebuilt(self, path: str, edit: Difference, ignored: set[str]) -> bool:
        """Whether a build has replaced its own output, which nobody needs to review or restore."""
        if _is_in_output_folder(path):
            is_named = path in self._details.named_by_call
            is_folder_gone = not edit.new and not file_names.is_covered(path, ignored)
            return not (is_named or is_folder_gone)
        if not (edit.new and is_code(path)) or path in self._details.named_by_call:
            return False
        name = PurePosixPath(path)
        return bool(self._source_suffixes.get(name.name.partition(".")[0], set()) - {name.suffix})

    @cached_property
    def _source_suffixes(self) -> dict[str, set[str]]:
        """The suffixes of the project's source files, by the name before the first dot."""
        suffixes: dict[str, set[str]] = {}
        for path in filter(is_code, self._workspace.trees.paths(self._tree)):
            name = PurePosixPath(path)
            suffixes.setdefault(name.name.partition(".")[0], set()).add(name.suffix)
        return suffixes

    def _select_code(
        self, edits: Mapping[str, Difference], ignored: set[str]
    ) -> dict[str, Difference]:
        """The source files to review. Many from one command count as generated, and as unseen."""
        paths = []
        for path, edit in edits.items():
            if self._is_source(path, edit.new) and not _is_in_output_folder(path):
                paths.append(path)
        unnamed = set(paths) - self._details.named_by_call
        if len(unnamed) > limits.MAX_IGNORED_CODE_FILES:
            for path in unnamed:
                folders = filter(ignored.__contains__, file_names.list_parents(path))
                self._details.unseen[next(folders, path)] = "ignored and generated"
            paths = [path for path in paths if path not in unnamed]
        return {path: edits[path] for path in paths}

    def _is_source(self, path: str, entry: TreeEntry | None) -> bool:
        return bool(entry and (is_code(path) or self._store.read(entry.oid).startswith(b"#!")))

    def _may_be_users(self, path: str, edit: Difference) -> bool:
        """Whether the user's own program, such as a server, may have made this edit in the step."""
        details = self._details
        if not (edit.old and edit.new):
            return False
        if path not in details.named_by_call:
            is_appended = self._store.read(edit.new.oid).startswith(self._store.read(edit.old.oid))
            if is_appended or path in details.ignored_by_others:
                return True
        return file_names.on_disk(self._root, path) in self._open_files

    @cached_property
    def _open_files(self) -> set[str]:
        """The files that the user's running programs have open."""
        import psutil  # Few steps need it.

        found: set[str] = set()
        for process in psutil.process_iter(["open_files"]):
            for file in process.info["open_files"] or ():
                found.add(file.path)
        return found

    def _note_edit(self, path: str, edit: Difference, copy: _Copy | None, *, is_sure: bool) -> None:
        edits = self._details.ignored_edits
        earlier = edits.get(path)
        if earlier and earlier.new == edit.old:
            earlier.new, earlier.uncertain = edit.new, earlier.uncertain or not is_sure
        elif copy:
            # Whoever changed the file since the agent's earlier edit gets their version back.
            edits[path] = IgnoredEdit(
                old=edit.old, new=edit.new, permissions=copy.permissions, uncertain=not is_sure
            )

    def _take_copies(self, ignored: Sequence[str]) -> dict[str, _Copy]:
        files, full_folders = self._list_files(ignored)
        copies = {}
        for folder in full_folders:
            copies[folder] = _Copy(TreeEntry(FILE, self._store.write(disk.UNSTORED)))
        room = limits.MAX_KEPT_BYTES
        for path, status in disk.stat_paths(self._root, files):
            if not status or stat.S_ISDIR(status.st_mode):
                continue
            if status.st_size > min(room, limits.MAX_KEPT_FILE_BYTES):
                copies[path] = _Copy(self._mark_unstored(status))
                continue
            room -= status.st_size
            stamp, known = repr(disk.fingerprint(status)), self._copies.get(path)
            lasting_stamp = stamp if disk.is_old_enough_to_cache(status) else ""
            if known and known.stamp == stamp:
                copies[path] = known
            elif entry := self._workspace.scanner.disk.entry(path, status):
                permissions = stat.S_IMODE(status.st_mode)
                copies[path] = _Copy(entry, permissions, lasting_stamp)
        return copies

    def _list_files(self, ignored: Sequence[str]) -> tuple[list[str], list[str]]:
        """The files to copy, nearest first and build output last, and the folders that are full.

        An ignored folder may hold millions of files, so only a fixed number is looked at.
        """
        starts = sorted(file_names.keep_outermost(ignored), key=lambda path: path.count("/"))
        files, full, room = list[str](), list[str](), limits.MAX_KEPT_FILES
        queue, outputs = deque(starts), deque[str]()
        while queue or outputs:
            is_last = not queue
            path = (queue or outputs).popleft()
            if not path.endswith("/"):
                files.append(path)
            elif has_output_name(path) and not is_last:
                outputs.append(path)
            elif not is_made_by_tool(self._root, path):
                most = min(room, limits.MAX_KEPT_IN_A_FOLDER)
                inside = disk.list_children(self._root, path, most + 1) if most else []
                is_repository = os.path.lexists(file_names.on_disk(self._root, f"{path}.git"))
                if is_repository or not most or len(inside) > most:
                    full.append(path)
                    # Looking costs time too, but must not use up the room of small folders.
                    room -= len(inside) // 10
                else:
                    queue += inside
                    room -= len(inside)
        named = [path for path in self._details.named_by_call if path in self._copies]
        return list(dict.fromkeys(sorted(named) + files[: limits.MAX_KEPT_FILES])), full

    def _is_in_tool_folder(self, path: str) -> bool:
        for folder in file_names.list_parents(path):
            if folder != "../" and is_made_by_tool(self._root, folder):
                return True
        return False

    def _mark_unstored(self, status: os.stat_result) -> TreeEntry:
        mark = f"{status.st_size} {status.st_mtime_ns}".encode()
        return TreeEntry(FILE, self._store.write(disk.UNSTORED + mark))

    def _save(self, copies: dict[str, _Copy]) -> None:
        if copies != self._copies:
            stored = _Copies(files=copies).model_dump_json().encode()
            self._copies, self._details.ignored_copies = copies, self._store.write(stored)


def list_ignored_losses(edits: Mapping[str, IgnoredEdit]) -> Collection[str]:
    """The ignored files that the agent is known to have overwritten or removed."""
    losses = []
    for path, edit in edits.items():
        if edit.old != edit.new and not edit.uncertain:
            losses.append(path)
    return losses


def _is_in_output_folder(path: str) -> bool:
    folders = list(file_names.list_parents(path))
    if path.endswith("/"):
        folders.append(path)
    return any(map(has_output_name, folders))
