"""Carries one edit of a file over to another version of it."""

from delta_core.base.git.runner import GitError
from delta_core.changes.snapshots.content import with_lf
from delta_core.changes.snapshots.store import Store
from delta_core.changes.snapshots.trees import TreeEntry


class Conflict(Exception):
    """The edit touches what the other version changed too."""


def apply_edit(
    store: Store,
    old: TreeEntry | None,
    new: TreeEntry | None,
    onto: TreeEntry | None,
    *options: str,
) -> TreeEntry | None:
    """`onto`, with the edit from `old` to `new` made in it. `options` are for git's merge."""
    if onto in (old, new):
        return new
    if old == new:
        return onto
    if not (old and new and onto and old.is_file and new.is_file and onto.is_file):
        raise Conflict
    mode = onto.mode if old.mode == new.mode else new.mode
    if onto.oid in (old.oid, new.oid):
        return TreeEntry(mode, new.oid)
    if old.oid == new.oid:
        return TreeEntry(mode, onto.oid)
    blobs = store.read_all([old.oid, new.oid, onto.oid])
    merged = _merge_contents(store, blobs[old.oid], blobs[new.oid], blobs[onto.oid], *options)
    return TreeEntry(mode, store.write(merged))


def _merge_contents(store: Store, old: bytes, new: bytes, onto: bytes, *options: str) -> bytes:
    if any(b"\0" in data for data in (old, new, onto)):
        raise Conflict
    if b"\r\n" in onto and b"\r\n" not in old:
        old = with_lf(old).replace(b"\n", b"\r\n")
        new = with_lf(new).replace(b"\n", b"\r\n")
    with store.scratch() as scratch:
        for name, data in (("onto", onto), ("old", old), ("new", new)):
            (scratch / name).write_bytes(data)
        try:
            git = store.git.using(folder=scratch)
            return git.run("merge-file", "-p", *options, "onto", "old", "new")
        except GitError as error:
            raise Conflict from error
