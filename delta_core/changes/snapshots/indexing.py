"""Adds many working files to a private index, with copies of their contents in the store."""

from contextlib import suppress

from delta_core.base.git import file_names
from delta_core.base.git.runner import Git, GitError
from delta_core.changes.snapshots.store import Store

# Git's cost for one pack grows with the square of its size.
_FILES_PER_PACK = 10_000
_ADD = ("update-index", "--add", "--remove", "--replace", "-z")


def add_files(git: Git, store: Store, paths: list[str]) -> None:
    """Adds `paths` to the index that `git` uses, and their contents to the store.

    Compressing is most of the work, so contents that the repository has are copied as packed.
    """
    git.run(*_ADD, "--info-only", "--stdin", stdin=file_names.join(paths))
    wanted = set(paths)
    rows = (row.split("\t", 1) for row in file_names.split(git.run("ls-files", "-z", "--stage")))
    oids = {path: about.split()[1] for about, path in rows if path in wanted}
    lacking = _find_missing(store.git, set(oids.values()))
    # A damaged repository only means that everything comes from the files.
    with suppress(GitError):
        if borrowed := lacking - _find_missing(store.reader, lacking):
            pack = str(store.path / "objects/pack/pack")
            store.reader.run(
                "pack-objects", "-q", "--window=0", pack, stdin=_format_lines(borrowed)
            )
            lacking -= borrowed
    if rest := [path for path, oid in oids.items() if oid in lacking]:
        # Git would not read a file again that the index has up to date.
        remove_files(git, rest)
        packing = git.using("core.bigFileThreshold=1")
        for start in range(0, len(rest), _FILES_PER_PACK):
            packing.run(
                *_ADD, "--stdin", stdin=file_names.join(rest[start : start + _FILES_PER_PACK])
            )


def remove_files(git: Git, paths: list[str]) -> None:
    """Removes `paths` from the index that `git` uses. The files stay on disk."""
    git.run("update-index", "--force-remove", "-z", "--stdin", stdin=file_names.join(paths))


def _find_missing(git: Git, oids: set[str]) -> set[str]:
    rows = git.text(
        "cat-file", "--buffer", "--batch-check=%(objectname)", stdin=_format_lines(oids)
    )
    return {row.split()[0] for row in rows.splitlines() if row.endswith(" missing")}


def _format_lines(oids: set[str]) -> bytes:
    return "".join(f"{oid}\n" for oid in oids).encode()
