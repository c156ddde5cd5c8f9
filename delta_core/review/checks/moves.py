"""Tells the lines that a change only moved or indented anew from those that it wrote."""

from collections import Counter
from collections.abc import Iterable, Sequence

Place = tuple[str, int]
"""A file's path and a line's number."""


def find_moved_lines(
    added: Sequence[tuple[Place, str]], removed: Iterable[tuple[str, str]]
) -> dict[Place, str]:
    """Returns the path that each moved line came from, given the added and the removed lines.

    A removed line accounts for one added line with the same text, so a further copy is new.
    """
    sources: dict[str, Counter[str]] = {}
    for path, text in removed:
        sources.setdefault(text.strip(), Counter())[path] += 1
    moved: dict[Place, str] = {}
    # A line that stays in its file is paired first, so that a copy elsewhere is what counts as new.
    for within_file in (True, False):
        for place, text in added:
            left = sources.get(text.strip())
            if not left or place in moved:
                continue
            source = place[0] if within_file else next(iter(left))
            if source in left:
                moved[place] = source
                left[source] -= 1
                if not left[source]:
                    del left[source]
    return moved
