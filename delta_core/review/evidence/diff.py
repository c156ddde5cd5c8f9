"""A change's diffs as a reviewer sees them: with narrow margins, in parts that fit a request."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from delta_core.base.schema.changes import ChangeSet, FileChange, Hunk
from delta_core.review.untrusted_text import fence

SMALLEST_PART = 2_000
MARGIN_BUDGET = 60_000
"""Characters of unchanged lines in a change's diffs, beyond half as many as the changed ones."""


@dataclass(frozen=True)
class FileDiff:
    """One file's diff, or a part of it, as the numbered rows that the reviewer sees."""

    title: str
    rows: Sequence[str]
    tag: str = "diff"
    """The tag around it in a prompt: "related" for rows about other files."""

    @property
    def size(self) -> int:
        """The number of characters in the rows, with their line breaks."""
        return sum(len(row) + 1 for row in self.rows)


@dataclass(frozen=True)
class DiffChunk:
    """The file diffs that go into one review request."""

    files: Sequence[FileDiff]
    whole: bool = True
    """Whether this chunk holds every diff of the change."""

    @property
    def size(self) -> int:
        """The number of characters in the rows, with their line breaks."""
        return sum(file.size for file in self.files)

    def text(self) -> str:
        """Return the diffs for a prompt, each fenced as untrusted text."""
        return "\n".join(fence(f.tag, "\n".join([f.title, *f.rows])) for f in self.files)

    def split(self, limit: int) -> list["DiffChunk"]:
        """Split into chunks of at most `limit` characters, dividing a file only if it is larger."""
        if self.size <= limit:
            return [self]
        groups: list[list[FileDiff]] = []
        room = 0
        for file in self.files:
            for piece in _split_file(file, limit):
                if piece.size > room or not groups:
                    groups.append([])
                    room = limit
                groups[-1].append(piece)
                room -= piece.size
        return [DiffChunk(group, whole=False) for group in groups]


def list_touched_lines(file: FileChange) -> list[int]:
    """Return the numbers of the added lines, and of the line before each removal, in order."""
    touched = set()
    for hunk in file.hunks:
        number = 1
        for line, following in zip(hunk.lines, [*hunk.lines[1:], None], strict=True):
            number = line.new or number
            replaced = following and following.kind != "context"
            if line.kind == "added" or (line.kind == "removed" and not replaced):
                touched.add(number)
    return sorted(touched)


def join_side(hunks: Sequence[Hunk], side: Literal["added", "removed"]) -> str:
    """Return the text of some hunks with only the added lines, or with only the removed ones."""
    lines = []
    for hunk in hunks:
        lines += [line.text for line in hunk.lines if line.kind in (side, "context")]
    return "\n".join(lines)


def _split_file(file: FileDiff, limit: int) -> Iterator[FileDiff]:
    title, start, size = file.title, 0, 0
    for index, row in enumerate(file.rows):
        if size and size + len(row) + 1 > limit:
            yield FileDiff(title, file.rows[start:index], file.tag)
            title, start, size = f"{file.title.removesuffix(', continued')}, continued", index, 0
        size += len(row) + 1
    yield FileDiff(title, file.rows[start:], file.tag)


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
    for file in (*change.files, *change.only_in_commits):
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
