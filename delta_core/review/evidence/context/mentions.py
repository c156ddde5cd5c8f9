"""Finds where names occur in the project, and picks the occurrences that are worth showing."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest

from delta_core.changes.snapshots.search import find_words
from delta_core.changes.snapshots.trees import Trees
from delta_core.errors import DeltaError
from delta_core.review.evidence.context.companions import sort_by_nearness
from delta_core.review.evidence.context.enclosing import PROSE

FILES_PER_NAME = 20
LINES_PER_FILE = 3
LINE_CHARS = 200
_SAMPLED_FILES = 300
_LARGE_PROJECT = 3_000


@dataclass(frozen=True)
class Mentions:
    """Where one name occurs outside the lines that the diff shows."""

    name: str
    files: dict[str, dict[int, str]] = field(default_factory=dict)
    """Some matching lines of each file, by number. A file that got no room has none."""
    more: bool = False
    """Further files hold the name, and are left out."""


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


def rank_files(
    path: str, holders: Collection[str], counts: Counter[str], hides: Callable[[str], bool]
) -> tuple[list[str], bool]:
    """Returns the `holders` of a name to show for changed file `path`, and whether there are more.

    Files that hold more of its names, as `counts` says, come first. Docs and code take turns, so
    that many callers cannot crowd out one page.
    """
    ranked = sorted(sort_by_nearness(path, holders), key=lambda other: -counts[other])
    docs = [other for other in ranked if other.lower().endswith(PROSE)]
    code = [other for other in ranked if not other.lower().endswith(PROSE)]
    in_turn = chain.from_iterable(zip_longest(docs, code))
    allowed = (other for other in in_turn if other and not hides(other))
    chosen = list(islice(allowed, FILES_PER_NAME + 1))
    return chosen[:FILES_PER_NAME], len(chosen) > FILES_PER_NAME


def find_lines(name: str, lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yields the number and text of each line that holds `name` as a whole word."""
    word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.ASCII)
    return ((n, line) for n, line in enumerate(lines, 1) if name in line and word.search(line))
