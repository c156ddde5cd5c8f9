"""Takes out of a snapshot the differences from HEAD that a checkout itself makes.

Snapshots hold raw bytes, and commits hold what git's conversions and filters make of them.
Delta runs no filter, so it recognises their results.
"""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from delta_core.base.git import file_names
from delta_core.base.git.repository import Repository
from delta_core.base.git.runner import Git
from delta_core.changes.snapshots import content, disk
from delta_core.changes.snapshots.scanner import Scan, Scanner
from delta_core.changes.snapshots.trees import FOLDER, LINK, SUBMODULE, Difference, TreeEntry, Trees

_ATTRIBUTES = ("text", "eol", "crlf", "ident", "filter", "working-tree-encoding")
_INDEXED = re.compile(
    r"(\S) \d+ (\w+) \d\t([^\0]+)\0 +ctime: (\d+):(\d+)\n.*\n.*\n.*\n +size: (\d+).*\n"
)


def convert_for_commit(
    trees: Trees, scanner: Scanner, scan: Scan
) -> tuple[str, dict[str, TreeEntry]]:
    """The scanned tree as git would commit it, except that an edited submodule stays a folder.

    With it come the contents of those submodules at their own HEAD, to compare against.
    """
    repository, snapshot = scanner.repository, scan.snapshot
    if not repository:
        return snapshot.tree, {}
    head = resolve_tree(trees, repository, snapshot.head)
    edits: dict[str, TreeEntry | None] = {}
    opened: dict[str, TreeEntry] = {}
    for path in scan.submodules:
        edits[path] = _convert_submodule(trees, scanner, path, trees.leaf(head, path), opened)
    tree = trees.patch(snapshot.tree, edits)
    found = {}
    for path, difference in trees.compare(head, tree).items():
        if difference.old and path not in edits:
            found[path] = difference
    if found:
        tree = trees.patch(tree, _Checkout(trees, repository, head, found).find_corrections())
    return tree, opened


def resolve_tree(trees: Trees, repository: Repository | None, commit: str | None) -> str:
    """The id of a commit's tree, or of the empty tree if there is no such commit."""
    found = repository.resolve(commit, "tree") if repository and commit else None
    return found or trees.store.empty_tree


def _convert_submodule(
    trees: Trees,
    outer: Scanner,
    path: str,
    recorded: TreeEntry | None,
    opened: dict[str, TreeEntry],
) -> TreeEntry | None:
    folder = file_names.on_disk(outer.root, path)
    if not os.path.isdir(folder) or os.path.islink(folder):
        return outer.disk.entries([path]).get(path)
    scanner = outer.open_nested(path)
    scan = scanner.scan()
    tree, inner = convert_for_commit(trees, scanner, scan)
    committed = resolve_tree(trees, scanner.repository, scan.snapshot.head)
    if tree == committed:
        return TreeEntry(SUBMODULE, scan.snapshot.head) if scan.snapshot.head else recorded
    opened[path] = TreeEntry(FOLDER, trees.patch(committed, inner))
    return TreeEntry(FOLDER, tree)


class _Checkout:
    """Finds the differences from HEAD that git's checkout made, and no person."""

    def __init__(
        self, trees: Trees, repository: Repository, head: str, found: Mapping[str, Difference]
    ) -> None:
        self._trees = trees
        self._repository = repository
        self._head = head
        self._found = found
        self._settings = repository.read_checkout_settings()

    def find_corrections(self) -> dict[str, TreeEntry | None]:
        """The edits that take the checkout's own differences out of the scanned tree."""
        edits: dict[str, TreeEntry | None] = {}
        if self._settings.get("sparsecheckout"):
            sparse = set(self._repository.list_sparse_files())
            for path, (old, new) in self._found.items():
                if not new and path in sparse:
                    edits[path] = old
        pairs, with_other_content = {}, {}
        for path, (old, new) in self._found.items():
            if old and new and SUBMODULE not in (old.mode, new.mode):
                pairs[path] = old, new
                if old.oid != new.oid:
                    with_other_content[path] = old, new
        unchanged = self._find_unchanged(with_other_content)
        for path, (old, new) in pairs.items():
            switch = "symlinks" if old.mode == LINK else "filemode"
            mode = old.mode if new.is_file and not self._settings.get(switch, True) else new.mode
            oid = old.oid if path in unchanged else new.oid
            edits[path] = TreeEntry(mode, oid)
        return edits

    def _find_unchanged(self, pairs: Mapping[str, tuple[TreeEntry, TreeEntry]]) -> set[str]:
        unchanged, opaque = set(), {}
        attributes = self._read_attributes(list(pairs)) if pairs else {}
        blobs = self._trees.store.read_all(entry.oid for entry in chain(*pairs.values()))
        for path, (old, new) in pairs.items():
            committed, raw, filtered = blobs[old.oid], blobs[new.oid], "filter" in attributes[path]
            same = self._convert(raw, attributes[path]) == committed
            if same or (filtered and content.is_lfs_pointer_to(committed, raw)):
                unchanged.add(path)
            elif filtered or raw.startswith(disk.UNSTORED):
                opaque[path] = old.oid
        return unchanged | find_untouched(self._repository, opaque)

    def _convert(self, data: bytes, attributes: Mapping[str, str]) -> bytes:
        if encoding := attributes.get("working-tree-encoding"):
            with suppress(LookupError, UnicodeError):
                data = data.decode(re.sub("(?i)[LB]E-BOM$", "", encoding)).encode()
        if self._settings.get("autocrlf") or attributes.keys() & {"text", "eol", "crlf"}:
            data = content.with_lf(data)
        return content.without_ident(data) if "ident" in attributes else data

    def _read_attributes(self, paths: list[str]) -> dict[str, dict[str, str]]:
        """Each path's git attributes as HEAD sets them, so that a change cannot hide itself."""
        return _read_attributes(self._trees, self._repository.git, self._head, paths, _ATTRIBUTES)


def find_generated(trees: Trees, tree: str, paths: Sequence[str]) -> set[str]:
    """The paths that the `.gitattributes` files in `tree` mark as generated."""
    inside = [path for path in paths if not file_names.is_outside(path)]
    if not _find_attribute_files(trees, tree, inside):
        return set()
    git = trees.store.git.using("core.bare=false")
    found = _read_attributes(trees, git, tree, inside, ("linguist-generated", "gitlab-generated"))
    generated = set()
    for path, marks in found.items():
        if "set" in marks.values() or "true" in marks.values():
            generated.add(path)
    return generated


def _find_attribute_files(trees: Trees, tree: str, paths: Sequence[str]) -> dict[str, TreeEntry]:
    folders = {""}.union(*map(file_names.list_parents, paths))
    trees.load_folders(tree, paths)
    files = {}
    for folder in folders:
        name = f"{folder}.gitattributes"
        entry = trees.leaf(tree, name)
        if entry and entry.is_file:
            files[name] = entry
    return files


def _read_attributes(
    trees: Trees, git: Git, tree: str, paths: Sequence[str], attributes: Sequence[str]
) -> dict[str, dict[str, str]]:
    """The values that the files in `tree`, and not those on disk, give to each path."""
    with trees.store.scratch() as scratch:
        for name, entry in _find_attribute_files(trees, tree, paths).items():
            file = Path(file_names.on_disk(scratch, name))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(trees.store.read(entry.oid))
        git = git.using(folder=scratch, GIT_WORK_TREE=scratch, GIT_INDEX_FILE=scratch / ".git")
        output = git.run("check-attr", "-z", "--stdin", *attributes, stdin=file_names.join(paths))
    found: dict[str, dict[str, str]] = {path: {} for path in paths}
    fields = iter(file_names.split(output))
    for path, attribute, value in zip(fields, fields, fields, strict=True):
        if value not in ("unspecified", "unset"):
            found[path][attribute] = value
    return found


def find_converted(repository: Repository, paths: list[str]) -> set[str]:
    """The files that git checks out through a filter or in another encoding."""
    if not paths:
        return set()
    command = ("check-attr", "-z", "--stdin", "filter", "working-tree-encoding")
    fields = file_names.split(repository.git.run(*command, stdin=file_names.join(paths)))
    pairs = zip(fields[::3], fields[2::3], strict=True)
    return {path for path, value in pairs if value not in ("unspecified", "unset")}


def find_untouched(repository: Repository, committed: Mapping[str, str]) -> set[str]:
    """The files that nothing has written since git last found them equal to the given blobs."""
    if not committed:
        return set()
    listing = file_names.to_name(repository.git.run("ls-files", "-zst", "--debug"))
    recorded = {}
    for _, oid, path, seconds, nanoseconds, size in _INDEXED.findall(listing):
        if committed.get(path) == oid:
            recorded[path] = int(seconds) * 10**9 + int(nanoseconds), int(size)
    untouched = set()
    for path, status in disk.stat_paths(repository.root, recorded):
        changed_ns, size = recorded[path]
        # Git records a size of zero for a file written in the same second as the index.
        if status and status.st_ctime_ns == changed_ns and size in (0, status.st_size % 2**32):
            untouched.add(path)
    return untouched
