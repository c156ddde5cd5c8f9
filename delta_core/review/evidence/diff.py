"""A change's diffs as a reviewer sees them, in parts that fit a request."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from delta_core.base.schema.changes import FileChange
from delta_core.review.untrusted_text import fence

SMALLEST_PART = 2_000


@dataclass(frozen=True)
class FileDiff:
    """One file's diff, or a part of it, as the numbered rows that the reviewer sees."""

    title: str
    rows: Sequence[str]
    tag: str = "diff"
    """The tag around it in a prompt: "related" for rows about other files."""


@dataclass(frozen=True)
class DiffChunk:
    """The file diffs that go into one review request."""

    files: Sequence[FileDiff]
    whole: bool = True
    """Whether this chunk holds every diff of the change."""

    @property
    def size(self) -> int:
        """The number of characters in the rows, with their line breaks."""
        return sum(len(row) + 1 for file in self.files for row in file.rows)

    def text(self) -> str:
        """Return the diffs for a prompt, each fenced as untrusted text."""
        return "\n".join(fence(f.tag, "\n".join([f.title, *f.rows])) for f in self.files)

    def split(self, limit: int) -> list["DiffChunk"]:
        """Split into chunks of at most `limit` characters, dividing a file only if it is larger."""
        if self.size <= limit:
            return [self]
        groups: list[list[FileDiff]] = []
        room = 0
        for piece in (piece for file in self.files for piece in _split_file(file, limit)):
            size = DiffChunk([piece]).size
            if size > room or not groups:
                groups.append([])
                room = limit
            groups[-1].append(piece)
            room -= size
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


def _split_file(file: FileDiff, limit: int) -> Iterator[FileDiff]:
    title, start, size = file.title, 0, 0
    for index, row in enumerate(file.rows):
        if size and size + len(row) + 1 > limit:
            yield FileDiff(title, file.rows[start:index], file.tag)
            title, start, size = f"{file.title.removesuffix(', continued')}, continued", index, 0
        size += len(row) + 1
    yield FileDiff(title, file.rows[start:], file.tag)
