"""Searches the project's files in a snapshot.

A snapshot may also hold files outside the project, under `../`, in order to notice edits to them.
Those are never searched: a cloned link could otherwise send any folder to a model.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from delta_core.base.git import file_names
from delta_core.base.git.runner import GitError
from delta_core.base.globs import compile_globs
from delta_core.base.text_search import compile_pattern, find_columns, search_files
from delta_core.changes.snapshots import limits
from delta_core.changes.snapshots.content import as_text
from delta_core.changes.snapshots.store import Store
from delta_core.changes.snapshots.trees import Trees
from delta_core.errors import UsageError

_FILES_READ_AT_ONCE = 500
_MATCH = re.compile(rb"[0-9a-f]+:([^\0]+)\0\d+\0([^\n]*)\n")


def search(
    trees: Trees,
    tree: str,
    expression: str,
    glob: str | None,
    limit: int,
    hide: Callable[[str], bool],
    mask: Callable[[str, str], str],
) -> list[tuple[str, int, str]]:
    """The path, line number and text of up to `limit` matches, except in files to `hide`.

    A match must be in the text that `mask` leaves, so that no search can spell out a secret.
    """
    pattern = compile_pattern(expression)
    glob = (glob or "").removeprefix("./")
    globs = [] if glob in ("", ".", "/") else [glob]
    try:
        wanted = compile_globs(globs)
    except ValueError as error:
        raise UsageError(f"Cannot search: {error}.", "Check the glob.") from error
    ids = {}
    for path, entry in trees.leaves(tree).items():
        if entry.is_file and not file_names.is_outside(path) and wanted(path):
            ids[path] = entry.oid

    def list_shown_texts() -> Iterator[tuple[str, str]]:
        for path, text in _read_texts(trees.store, ids):
            # Hiding and masking are slow, so they are kept for the few files that match.
            if find_columns(pattern, text, 1) and not hide(path):
                yield path, mask(path, text)
            else:
                yield path, ""

    found = search_files(pattern, list_shown_texts(), limit, limits.SEARCH_SECONDS)
    if found.timed_out:
        raise UsageError(
            f"The search passed its limit of {limits.SEARCH_SECONDS:g} seconds.",
            "Use a simpler pattern or a narrower glob.",
        )
    matches = []
    for file in found.files:
        for number, line in file.list_lines():
            matches.append((file.name, number, line))
    return matches


def _read_texts(store: Store, ids: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The path and text of each file, given its id by path. A binary file's text is empty."""
    paths = list(ids)
    for start in range(0, len(paths), _FILES_READ_AT_ONCE):
        batch = paths[start : start + _FILES_READ_AT_ONCE]
        blobs = store.read_all(ids[path] for path in batch)
        for path in batch:
            yield path, as_text(blobs[ids[path]], path) or ""


def find_words(
    trees: Trees, tree: str, words: Collection[str], paths: Sequence[str] = ()
) -> dict[str, set[str]]:
    """The files that hold each word, among `paths` or else all.

    A word is any ASCII text within one line. Git finds all of them in one pass over the files'
    bytes, which is quick enough to do for every review.
    """
    found: dict[str, set[str]] = {word: set() for word in words}
    if not words:
        return found
    pattern = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    output = _grep(trees, tree, pattern, [f":(literal){path}" for path in paths])
    files_by_match: dict[bytes, set[str]] = {}
    for name, matched in set(_MATCH.findall(output)):
        path = file_names.to_name(name)
        if not file_names.is_outside(path):
            files_by_match.setdefault(matched, set()).add(path)
    # Git reports `page.md`, and not the word `page` inside it.
    for matched, files in files_by_match.items():
        for word in words:
            if re.search(rf"(?<!\w){re.escape(word)}(?!\w)", matched.decode()):
                found[word] |= files
    return found


def _grep(trees: Trees, tree: str, pattern: str, pathspecs: list[str]) -> bytes:
    def attempt(syntax: str) -> bytes:
        arguments = ("grep", "-Inzow", syntax, "-e", pattern, tree, "--", *pathspecs)
        return trees.query(*arguments, ok=(0, 1), timeout=limits.SEARCH_SECONDS)

    try:
        return attempt("--perl-regexp")
    except GitError as error:
        if "USE_LIBPCRE" not in error.complaint:
            raise
        return attempt("--extended-regexp")
