"""Searches the files of a snapshot."""

import re
from collections.abc import Callable

from delta_core.base.text import decode
from delta_core.errors import UsageError
from delta_core.git import file_names
from delta_core.git.runner import GitError, GitTimeout
from delta_core.workspace import limits
from delta_core.workspace.store import Store

_MATCH = re.compile(rb"[0-9a-f]+:([^\0]+)\0(\d+)\0([^\n]*)\n")


def search(
    store: Store, tree: str, pattern: str, glob: str | None, limit: int, hide: Callable[[str], bool]
) -> list[tuple[str, int, str]]:
    try:
        output = _grep(store, tree, pattern, _pathspecs(glob))
    except GitTimeout:
        raise UsageError(
            f"The search passed its limit of {limits.SEARCH_SECONDS:g} seconds.",
            "Use a simpler pattern or a narrower glob.",
        ) from None
    except (GitError, ValueError) as error:
        cause = error.complaint if isinstance(error, GitError) else error
        raise UsageError(f"Cannot search: {cause}", "Check the pattern and the glob.") from error
    found: list[tuple[str, int, str]] = []
    for match in _MATCH.finditer(output):
        if len(found) >= limit:
            break
        if not hide(path := file_names.to_name(match[1])):
            found.append((path, int(match[2]), decode(match[3]).rstrip("\n")))
    return found


def _grep(store: Store, tree: str, pattern: str, pathspecs: list[str]) -> bytes:
    def attempt(syntax: str) -> bytes:
        running = store.reader.start("grep", "-Inz", syntax, "-e", pattern, tree, "--", *pathspecs)
        return running.output(ok=(0, 1), timeout=limits.SEARCH_SECONDS)

    try:
        return attempt("--perl-regexp")
    except GitError as error:
        if "USE_LIBPCRE" not in error.complaint:
            raise
        return attempt("--extended-regexp")


def _pathspecs(glob: str | None) -> list[str]:
    """As in .gitignore: a glob with no slash matches at any depth, and a folder's covers it."""
    glob = (glob or "").removeprefix("./").rstrip("/")
    if glob in ("", "."):
        return []
    glob = glob.lstrip("/") if "/" in glob else f"**/{glob}"
    return [f":(glob){glob}", f":(glob){glob}/**"]
