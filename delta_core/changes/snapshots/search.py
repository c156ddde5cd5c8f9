"""Searches the files of a snapshot."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cache, lru_cache
from itertools import chain

from delta_core.base.git import file_names
from delta_core.base.git.runner import GitError, GitTimeout
from delta_core.base.globs import compile_globs
from delta_core.base.notebooks import is_notebook
from delta_core.base.text import detect_encoding
from delta_core.changes.snapshots import limits
from delta_core.changes.snapshots.content import as_text
from delta_core.changes.snapshots.store import Store
from delta_core.changes.snapshots.trees import FILE, TreeEntry, Trees
from delta_core.errors import UsageError

_MAX_PATHSPECS = 500
# ASCII letters in UTF-16 or UTF-32, anywhere in a file; and the first bytes of such a file.
_WIDE_TEXT = r"\w\x00{1,3}\w\x00{1,3}\w"
_WIDE_START = re.compile(rb"\xff\xfe|(\0\0)?\xfe\xff|\0{0,3}([\t-~]\0{1,3}){2}")
_MATCH = re.compile(rb"[0-9a-f]+:([^\0]+)\0(\d+)\0([^\n]*)\n")


def search(
    trees: Trees, tree: str, pattern: str, glob: str | None, limit: int, hide: Callable[[str], bool]
) -> list[tuple[str, int, str]]:
    """The path, line number and text of up to `limit` matches, except in files to `hide`."""

    @cache
    def read_encoding(path: str) -> str:
        # One line is too little to tell an encoding by.
        entry = trees.leaf(trees.peel(tree), path)
        return detect_encoding(trees.store.read(entry.oid) if entry else b"")

    glob = (glob or "").removeprefix("./")
    try:
        wanted = compile_globs([] if glob in ("", ".", "/") else [glob])
        paths = list(filter(wanted, trees.paths(tree))) if glob else []
        # Naming the files only saves git work. Too many would not fit on its command line.
        named = paths if len(paths) <= _MAX_PATHSPECS and all(map(str.isascii, paths)) else []
        output = _grep(trees.store, tree, pattern, [f":(literal){path}" for path in named])
        decoded = _store_decoded(trees, tree)
        decoded_output = _grep(trees.store, trees.build(decoded), pattern, []) if decoded else b""
    except GitTimeout:
        raise UsageError(
            f"The search passed its limit of {limits.SEARCH_SECONDS:g} seconds.",
            "Use a simpler pattern or a narrower glob.",
        ) from None
    except (GitError, ValueError) as error:
        cause = error.complaint if isinstance(error, GitError) else error
        raise UsageError(f"Cannot search: {cause}", "Check the pattern and the glob.") from error
    found: list[tuple[str, int, str]] = []
    for match in chain(_MATCH.finditer(decoded_output), _MATCH.finditer(output)):
        if len(found) >= limit:
            break
        path, is_decoded = file_names.to_name(match[1]), match.string is decoded_output
        if wanted(path) and (is_decoded or path not in decoded) and not hide(path):
            line = match[3].decode("utf-8" if is_decoded else read_encoding(path), errors="replace")
            found.append((path, int(match[2]), line.rstrip("\r")))
    return found


def find_words(
    trees: Trees, tree: str, words: Collection[str], paths: Sequence[str] = ()
) -> dict[str, set[str]]:
    """The files that hold each word, among `paths` or else all. One search finds every word.

    A word consists of ASCII letters, digits, dots, hyphens and underscores.
    """
    found: dict[str, set[str]] = {word: set() for word in words}
    if not words:
        return found
    pattern = "|".join(word.replace(".", r"\.") for word in sorted(words, key=len, reverse=True))
    output = _grep(trees.store, tree, pattern, [f":(literal){path}" for path in paths], "-Inzow")
    holders: dict[bytes, set[str]] = {}
    for path, matched in {(path, matched) for path, _, matched in _MATCH.findall(output)}:
        holders.setdefault(matched, set()).add(file_names.to_name(path))
    # Git reports `page.md`, and not the word `page` inside it.
    for matched, holding in holders.items():
        for word in words:
            if re.search(rf"(?<!\w){re.escape(word)}(?!\w)", matched.decode()):
                found[word] |= holding
    return found


@lru_cache(maxsize=2)
def _store_decoded(trees: Trees, tree: str) -> dict[str, TreeEntry]:
    """Store the text of UTF-16 files and notebooks, since their bytes are not what is shown."""
    listing = _grep(trees.store, tree, _WIDE_TEXT, [], "-alz")
    wide = [file_names.to_name(name.partition(b":")[2]) for name in listing.split(b"\0")[:-1]]
    decoded = {}
    for path in {*wide, *filter(is_notebook, trees.paths(tree))}:
        entry = trees.leaf(trees.peel(tree), path)
        data = trees.store.read(entry.oid) if entry and entry.is_file else b""
        if (is_notebook(path) or _WIDE_START.match(data)) and (text := as_text(data, path)):
            decoded[path] = TreeEntry(FILE, trees.store.write(text.encode()))
    return decoded


def _grep(
    store: Store, tree: str, pattern: str, pathspecs: list[str], options: str = "-Inz"
) -> bytes:
    def attempt(syntax: str) -> bytes:
        running = store.reader.start("grep", options, syntax, "-e", pattern, tree, "--", *pathspecs)
        return running.output(ok=(0, 1), timeout=limits.SEARCH_SECONDS)

    try:
        return attempt("--perl-regexp")
    except GitError as error:
        if "USE_LIBPCRE" not in error.complaint:
            raise
        return attempt("--extended-regexp")
