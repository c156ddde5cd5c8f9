"""Describes the difference between two trees, file by file and line by line."""

import re
from collections.abc import Mapping
from itertools import chain
from typing import Literal

from delta_core.base.git import file_names
from delta_core.base.schema.changes import FileChange, Hunk, Line
from delta_core.base.secrets import is_secret_file
from delta_core.changes.snapshots import limits
from delta_core.changes.snapshots.content import as_text
from delta_core.changes.snapshots.disk import UNSTORED
from delta_core.changes.snapshots.trees import FILE, SUBMODULE, Rename, TreeEntry, Trees

CONTEXT_LINES = 10
_FILES_AT_ONCE = 500
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)\S* @@ ?(.*)", re.DOTALL)


class Differ:
    """Builds the `FileChange`s between two trees. Their lines are as they stand, unmasked."""

    def __init__(self, trees: Trees) -> None:
        self._trees = trees
        self._store = trees.store
        self.moved_secrets: dict[str, set[str]] = {}
        """The content ids of the files of secrets that a change has renamed, by new path."""
        self._nothing = self._store.write(b"")

    def is_secret(self, path: str, entry: TreeEntry | None) -> bool:
        """Whether a file is named like a file of secrets, or was renamed from such a name."""
        return is_secret_file(path) or bool(entry and entry.oid in self.moved_secrets.get(path, ()))

    def between(
        self, old: str, new: str, context: int = CONTEXT_LINES
    ) -> tuple[list[FileChange], list[str]]:
        """The changed files, and notes on what their hunks cannot show."""
        found = self._trees.compare_with_renames(old, new)
        if len(found) > limits.MAX_CHANGED_FILES:
            raise limits.change_too_large_error(limits.MAX_CHANGED_FILES, "files")
        for path, difference in found.items():
            if difference.old_path and difference.new and is_secret_file(difference.old_path):
                self.moved_secrets.setdefault(path, set()).add(difference.new.oid)
        files = [self._describe_file(path, difference) for path, difference in found.items()]
        readable = [file for file in files if file.content == "text"]
        room = limits.MAX_CHANGED_LINES
        for start in range(0, len(readable), _FILES_AT_ONCE):
            room -= self._add_hunks(readable[start : start + _FILES_AT_ONCE], found, room, context)
        notes = []
        unread = [file.path for file in files if file.unread]
        if unread:
            names = file_names.format_names(unread)
            notes.append(f"Too large or unreadable, so listed by name only: {names}.")
        recoded = [file.path for file in readable if _is_only_recoded(file, found[file.path])]
        if recoded:
            names = file_names.format_names(recoded)
            notes.append(f"Only the line ends or the encoding changed: {names}.")
        return files, notes

    def _describe_file(self, path: str, difference: Rename) -> FileChange:
        old, new, old_path = difference
        file = FileChange(path=path, status=_classify(difference), old_path=old_path)
        if old:
            file.old_mode = old.mode
        if new:
            file.new_mode = new.mode
        if (file.new_mode or file.old_mode) == SUBMODULE:
            file.content = "submodule"
        return file

    def _add_hunks(
        self, files: list[FileChange], found: Mapping[str, Rename], room: int, context: int
    ) -> int:
        """Adds the hunks, from decoded copies of the files. Returns how many lines they hold."""
        sides = []
        for file in files:
            difference = found[file.path]
            sides.append((self._blob(difference.old), self._blob(difference.new)))
        blobs = self._store.read_all(chain(*sides))
        olds, news = {}, {}
        for number, (file, (old, new)) in enumerate(zip(files, sides, strict=True)):
            before, after = as_text(blobs[old], file.path), as_text(blobs[new], file.path)
            if after is None or (before is None and not after):
                file.content = "binary"
                file.unread = any(blobs[oid].startswith(UNSTORED) for oid in (old, new))
            elif before != after:
                olds[str(number)] = TreeEntry(FILE, self._store.write((before or "").encode()))
                news[str(number)] = TreeEntry(FILE, self._store.write(after.encode()))
        if not news:
            return 0
        trees = self._trees.build(olds), self._trees.build(news)
        options = ("-p", f"-U{context}", "--text", "--no-renames")
        patch = self._trees.query("diff-tree", *options, *trees).decode(errors="replace")
        if (size := patch.count("\n")) > room:
            raise limits.change_too_large_error(limits.MAX_CHANGED_LINES, "lines of diff")
        for part in f"\n{patch}".split("\ndiff --git a/")[1:]:
            files[int(part.partition(" ")[0])].hunks = _parse_hunks(part)
        return size

    def _blob(self, entry: TreeEntry | None) -> str:
        return entry.oid if entry and entry.mode != SUBMODULE else self._nothing


def _classify(difference: Rename) -> Literal["added", "modified", "deleted", "renamed"]:
    if difference.old_path:
        return "renamed"
    if not difference.old:
        return "added"
    return "modified" if difference.new else "deleted"


def _is_only_recoded(file: FileChange, difference: Rename) -> bool:
    old, new, _ = difference
    return bool(old and new and old.oid != new.oid and file.content == "text" and not file.hunks)


def _parse_hunks(patch: str) -> list[Hunk]:
    hunks: list[Hunk] = []
    old = new = 0
    for row in patch.split("\n"):
        mark, text = row[:1], row[1:]
        if mark == "@" and (header := _HUNK.match(row)):
            old, new = int(header[1]), int(header[2])
            hunks.append(Hunk(heading=header[3], lines=[]))
        elif hunks and mark == "+":
            hunks[-1].lines.append(Line(kind="added", text=text, new=new))
            new += 1
        elif hunks and mark == "-":
            hunks[-1].lines.append(Line(kind="removed", text=text, old=old))
            old += 1
        elif hunks and mark == " ":
            hunks[-1].lines.append(Line(kind="context", text=text, old=old, new=new))
            old, new = old + 1, new + 1
    return hunks
