"""Narrows a diff to its changed lines and a few around them. Any more come out of a budget."""

from typing import NamedTuple

from delta_core.base.schema.changes import ChangeSet, FileChange, Hunk

MARGIN_BUDGET = 60_000
"""Characters of unchanged lines in a change's diffs, beyond half as many as the changed ones."""


class Margin(NamedTuple):
    """How many unchanged lines stand on each side of a change, and how much of each is shown."""

    lines: int
    characters: int


_USUAL = Margin(lines=3, characters=400)
_NARROW = Margin(lines=1, characters=80)


def measure_changed_lines(file: FileChange) -> int:
    """Returns the number of characters in the lines that were added or removed."""
    return sum(len(line.text) + 1 for line in (*file.lines("added"), *file.lines("removed")))


def choose_margin(change: ChangeSet) -> Margin:
    """Returns the usual margin, or a narrow one if the unchanged lines would swamp the change."""
    room = MARGIN_BUDGET
    for file in (*change.files, *change.transient):
        room += measure_changed_lines(file) // 2
        for hunk in trim_hunks(file, _USUAL):
            unchanged = [line.text for line in hunk.lines if line.kind == "context"]
            room -= sum(min(len(text), _USUAL.characters) for text in unchanged)
    return _USUAL if room >= 0 else _NARROW


def trim_hunks(file: FileChange, margin: Margin) -> list[Hunk]:
    """Returns a file's hunks without the unchanged lines that lie beyond the margin."""
    trimmed = []
    for hunk in file.hunks:
        kept: set[int] = set()
        for index, line in enumerate(hunk.lines):
            if line.kind != "context":
                kept.update(range(max(index - margin.lines, 0), index + margin.lines + 1))
        heading = hunk.heading
        for index, line in enumerate(hunk.lines):
            if index in kept:
                if index - 1 not in kept:
                    trimmed.append(Hunk(heading=heading, lines=[]))
                trimmed[-1].lines.append(line)
            # As for git, the heading is the last line above that starts with a letter.
            if line.kind != "removed" and line.text[:1].isalpha():
                heading = line.text
    return trimmed
