"""Reads, edits and compares git trees without an index."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from delta_core.base.git import file_names
from delta_core.changes.snapshots.store import Store

FILE, PROGRAM, LINK, SUBMODULE, FOLDER = "100644", "100755", "120000", "160000", "40000"
_CACHED_TREES = 5_000
_CACHED_OUTPUTS = 12


class TreeEntry(NamedTuple):
    """A file, link, folder or submodule in a git tree: its mode and object id."""

    mode: str
    oid: str

    @property
    def is_file(self) -> bool:
        """Whether it is an ordinary file, executable or not."""
        return self.mode in (FILE, PROGRAM)


class Difference(NamedTuple):
    """How one path differs between two trees. A side is None where the path is absent."""

    old: TreeEntry | None
    new: TreeEntry | None


class Rename(NamedTuple):
    """A `Difference` in which `old` was at `old_path`. That is None if the file has not moved."""

    old: TreeEntry | None
    new: TreeEntry | None
    old_path: str | None


Edits = Mapping[str, TreeEntry | None]
"""New entries by path. None removes one."""

_Rows = dict[bytes, bytes]
"""A tree's rows as git stores them, by name."""


class Trees:
    """Reads and writes the trees in a store. A tree is passed around as its id."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._id_size = len(store.empty_tree) // 2
        self._row = re.compile(rb"(\d+ ([^\0]+)\0.{%d})" % self._id_size, re.DOTALL)
        self._cache: dict[str, _Rows] = {}
        self._outputs: dict[tuple[str, ...], bytes] = {}

    def query(
        self, *arguments: str, ok: Sequence[int] = (0,), timeout: float | None = None
    ) -> bytes:
        """The output of a git command that reads objects by their ids.

        Objects never change, and a review asks the same several times, so recent output is kept.
        """
        output = self._outputs.get(arguments)
        if output is None:
            output = self.store.reader.start(*arguments).output(ok=ok, timeout=timeout)
            if len(self._outputs) >= _CACHED_OUTPUTS:
                self._outputs.clear()
            self._outputs[arguments] = output
        return output

    def peel(self, oid: str) -> str:
        """A commit's tree, or a tree itself."""
        if oid in self._cache:
            return oid
        data = self.store.read(oid)
        return data.split(maxsplit=2)[1].decode() if data.startswith(b"tree ") else oid

    def entry(self, tree: str, path: str) -> TreeEntry | None:
        """What the tree has at `path`, or None if it has nothing there."""
        found: TreeEntry | None = TreeEntry(FOLDER, tree)
        for name in file_names.to_bytes(path).split(b"/"):
            if found is None or found.mode != FOLDER:
                return None
            found = self._parse_row(self._rows(found.oid).get(name))
        return found

    def leaf(self, tree: str, path: str) -> TreeEntry | None:
        """Like `entry`, but a folder counts as nothing."""
        found = self.entry(tree, path)
        return found if found and found.mode != FOLDER else None

    def load_folders(self, tree: str, paths: Iterable[str]) -> None:
        """Reads the folders that lead to `paths` ahead of use, with one git command a level."""
        waiting = [(tree, file_names.to_bytes(path)) for path in paths]
        while waiting:
            self._load(folder for folder, _ in waiting)
            deeper = []
            for folder, path in waiting:
                name, _, rest = path.partition(b"/")
                entry = self._parse_row(self._rows(folder).get(name))
                if rest and entry and entry.mode == FOLDER:
                    deeper.append((entry.oid, rest))
            waiting = deeper

    def leaves(self, tree: str) -> dict[str, TreeEntry]:
        """Every file, link and submodule in the tree, by path."""
        leaves = {}
        for row in file_names.split(self.query("ls-tree", "-r", "-z", tree)):
            about, path = row.split("\t", 1)
            leaves[path] = TreeEntry(about[:6], about.rpartition(" ")[2])
        return leaves

    def paths(self, tree: str) -> list[str]:
        """The path of every file, link and submodule in the tree."""
        return file_names.split(self.query("ls-tree", "-rz", "--name-only", tree))

    def patch(self, tree: str, edits: Edits) -> str:
        """Stores a copy of the tree with `edits` applied, and returns its id."""
        return self._patch(tree, {file_names.to_bytes(path): new for path, new in edits.items()})

    def build(self, entries: Edits) -> str:
        """Stores a tree that holds only `entries`, and returns its id."""
        return self.patch(self.store.empty_tree, entries)

    def build_sides(self, edits: Mapping[str, Difference]) -> tuple[str, str]:
        """Stores two trees that hold only the edited files, as they were before and after."""
        before = self.build({path: old for path, (old, _) in edits.items()})
        after = self.build({path: new for path, (_, new) in edits.items()})
        return before, after

    def _patch(self, tree: str, edits: Mapping[bytes, TreeEntry | None]) -> str:
        if not edits:
            return tree
        rows = dict(self._rows(tree))
        below: dict[bytes, dict[bytes, TreeEntry | None]] = defaultdict(dict)
        for path, new in edits.items():
            name, _, rest = path.partition(b"/")
            if rest:
                below[name][rest] = new
            else:
                self._put(rows, name, new)
        subtrees = {}
        for name in below:
            old = self._parse_row(rows.get(name))
            if old and old.mode == FOLDER:
                subtrees[name] = old.oid
        self._load(subtrees.values())
        for name in below:
            start = subtrees.get(name, self.store.empty_tree)
            if (result := self._patch(start, below[name])) != start:
                self._put(rows, name, TreeEntry(FOLDER, result))
        # Git sorts a folder as if its name ended in a slash. Only a folder's mode starts with 4.
        order = sorted(rows, key=lambda name: name + b"/" if rows[name][:1] == b"4" else name)
        oid = self.store.write(b"".join([rows[name] for name in order]), "tree")
        self._remember(oid, rows)
        return oid

    def _put(self, rows: _Rows, name: bytes, new: TreeEntry | None) -> None:
        if new is None or new.oid == self.store.empty_tree:
            rows.pop(name, None)
        else:
            rows[name] = b"%s %s\0%s" % (new.mode.encode(), name, bytes.fromhex(new.oid))

    def _parse_row(self, row: bytes | None) -> TreeEntry | None:
        if row is None:
            return None
        return TreeEntry(row[: row.index(b" ")].decode().lstrip("0"), row[-self._id_size :].hex())

    def clear_cache(self) -> None:
        """Forgets the trees that were read, for a caller that is done with them."""
        self._cache.clear()
        self._outputs.clear()

    def _rows(self, tree: str) -> _Rows:
        rows = self._cache.get(tree)
        if rows is None:
            rows = self._remember(tree, self._split(self.store.read(tree)))
        return rows

    def _load(self, trees: Iterable[str]) -> None:
        unread = [tree for tree in trees if tree not in self._cache]
        for oid, data in self.store.read_all(unread).items():
            self._remember(oid, self._split(data))

    def _split(self, data: bytes) -> _Rows:
        return {name: row for row, name in self._row.findall(data)}

    def _remember(self, oid: str, rows: _Rows) -> _Rows:
        if len(self._cache) > _CACHED_TREES:
            self._cache.clear()
        self._cache[oid] = rows
        return rows

    def compare(self, old: str, new: str) -> dict[str, Difference]:
        """The paths that differ between two trees."""
        found: dict[bytes, Difference] = {}
        if not self._compare_without_git(old, new, b"", found):
            return parse_differences(self._diff(old, new, "--no-renames"))
        return {file_names.to_name(path): found[path] for path in sorted(found)}

    def _compare_without_git(
        self, old: str, new: str, folder: bytes, found: dict[bytes, Difference]
    ) -> bool:
        """Adds the differences to `found` without starting git. False means that it takes git."""
        if old == new:
            return True
        old_rows, new_rows = self._read_rows_without_git(old), self._read_rows_without_git(new)
        if old_rows is None or new_rows is None:
            return False
        changed_names = {name for name, _ in old_rows.items() ^ new_rows.items()}
        for name in changed_names:
            old_leaf, old_folder = self._split_entry(old_rows.get(name))
            new_leaf, new_folder = self._split_entry(new_rows.get(name))
            if old_leaf != new_leaf:
                found[folder + name] = Difference(old_leaf, new_leaf)
            if not self._compare_without_git(old_folder, new_folder, folder + name + b"/", found):
                return False
        return True

    def _read_rows_without_git(self, tree: str) -> _Rows | None:
        """A tree's rows, or None for a commit, or a tree that only git can read."""
        if (rows := self._cache.get(tree)) is not None:
            return rows
        loose = self.store.read_loose(tree)
        if not loose or loose[0] != "tree":
            return None
        return self._remember(tree, self._split(loose[1]))

    def _split_entry(self, row: bytes | None) -> tuple[TreeEntry | None, str]:
        """A row's file and its folder, of which at least one is absent or empty."""
        entry = self._parse_row(row)
        if entry and entry.mode == FOLDER:
            return None, entry.oid
        return entry, self.store.empty_tree

    def compare_with_renames(self, old: str, new: str) -> dict[str, Rename]:
        """Like `compare`, but a file that moved is listed once, under its new path."""
        return dict(_parse_rows(self._diff(old, new, "-M")))

    def _diff(self, old: str, new: str, option: str) -> bytes:
        if old == new:
            return b""
        return self.query("diff-tree", "-r", "-z", option, old, new)


def parse_differences(raw: bytes) -> dict[str, Difference]:
    """Reads git's raw diff format, as `--no-renames` gives it."""
    return {path: Difference(old, new) for path, (old, new, _) in _parse_rows(raw)}


def _parse_rows(raw: bytes) -> Iterator[tuple[str, Rename]]:
    fields = iter(file_names.split(raw))
    for header in fields:
        old_mode, new_mode, old, new, status = header[1:].split()
        old_path = next(fields) if status.startswith("R") else None
        yield next(fields), Rename(_parse_side(old_mode, old), _parse_side(new_mode, new), old_path)


def _parse_side(mode: str, oid: str) -> TreeEntry | None:
    return TreeEntry(mode, oid) if int(mode) else None
