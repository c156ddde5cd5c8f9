"""Finds where names occur in the project, and picks the occurrences that are worth showing."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from delta_core.changes.snapshots.content import is_prose
from delta_core.changes.snapshots.search import find_words
from delta_core.changes.snapshots.trees import Trees
from delta_core.errors import DeltaError
from delta_core.review.evidence.context.names import Role
from delta_core.review.evidence.context.ranking import take_turns
from delta_core.review.evidence.context.related_files import sort_by_nearness

FILES_PER_NAME = 6
FILES_PER_WIDESPREAD_NAME = 4
LINES_PER_FILE = 2
LINE_CHARS = 160
FEW_FILES = 8
"""A name that more files hold may be a common word, whose mentions tell nothing."""
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]*|[A-Z]+|\d+")
_SAMPLED_FILES = 300
_LARGE_PROJECT = 3_000


@dataclass(frozen=True)
class Mentions:
    """Where one name occurs outside the lines that the diff shows."""

    name: str
    role: Role
    files: dict[str, dict[int, str]] = field(default_factory=dict)
    """Some matching lines of each file, by number. A file that got no room has none."""
    more: int = 0
    """How many further files hold the name, and are left out."""


def search_names(
    trees: Trees, tree: str, names: Collection[str], paths: Sequence[str]
) -> dict[str, set[str]]:
    """Returns the files that hold each name. `paths` are all the files of `tree`.

    In a large project, a name that is in a tenth of a sample of the files is left out, because
    listing its occurrences would be slow and tell nothing. All are left out if the search fails.
    """
    try:
        if len(paths) > _LARGE_PROJECT:
            sample = list(filter(str.isascii, paths[:: len(paths) // _SAMPLED_FILES]))
            found = find_words(trees, tree, names, sample)
            names = [name for name in names if len(found[name]) < _SAMPLED_FILES // 10]
        return find_words(trees, tree, names)
    except DeltaError:
        return {}


def choose_files(
    path: str,
    roles: Mapping[str, Role],
    files_by_name: Mapping[str, set[str]],
    hides: Callable[[str], bool],
) -> dict[str, list[str]]:
    """Returns the other files to quote for each name of changed file `path`, the best first.

    A common name is left out, unless it is a parameter that a page gives beside a rarer name.
    """
    others = {name: files_by_name[name] - {path} for name in roles if name in files_by_name}
    rare = [name for name in others if not _is_common(name, roles[name], len(others[name]))]
    counts: Counter[str] = Counter()
    for name in rare:
        counts.update(others[name])
    chosen = {}
    for name, files in others.items():
        if name in rare:
            chosen[name] = _rank_files(path, files, counts, hides)
        elif roles[name] == "parameter":
            pages = [other for other in files if counts[other] and is_prose(other)]
            if ranked := _rank_files(path, pages, counts, hides):
                chosen[name] = ranked
    return chosen


def _is_common(name: str, role: Role, files: int) -> bool:
    """Whether many files hold the name, and not because they depend on what the change did."""
    is_incidental = role in ("used", "parameter") or _PLAIN_WORD.fullmatch(name)
    return files > FEW_FILES and bool(is_incidental)


def _rank_files(
    path: str, files: Collection[str], counts: Counter[str], hides: Callable[[str], bool]
) -> list[str]:
    """The files that hold most of a changed file's names, as `counts` says, and then the nearest.

    Docs and code take turns, so that many callers cannot crowd out one page.
    """
    ranked = sorted(sort_by_nearness(path, files), key=lambda other: -counts[other])
    docs = [other for other in ranked if is_prose(other)]
    code = [other for other in ranked if not is_prose(other)]
    most = FILES_PER_NAME if len(files) <= FEW_FILES else FILES_PER_WIDESPREAD_NAME
    # `hides` is slow, so it is asked only until there are enough files.
    shown = (other for other in take_turns([docs, code]) if not hides(other))
    return list(islice(shown, most))


def find_lines(name: str, lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yields the number and text of each line that holds `name` as a whole word."""
    word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.ASCII)
    for number, line in enumerate(lines, 1):
        if name in line and word.search(line):
            yield number, line
