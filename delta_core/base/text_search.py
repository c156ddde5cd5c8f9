"""Shows and searches the lines of text files, for the agent's tools and the reviewer's lookups.

The caller supplies the text, from the disk or from a snapshot.
"""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from delta_core.base.regexes import compile_search
from delta_core.errors import UsageError

if TYPE_CHECKING:
    from regex import Pattern

MAX_LINE_CHARACTERS = 2000
MAX_MATCH_CHARACTERS = 300
MAX_PATTERN_CHARACTERS = 1000
"""Preparing a long, repetitive pattern takes minutes, and no timeout interrupts that."""
PATTERN_SECONDS = 5.0
"""For the matching in one file."""


class BadPattern(UsageError):
    """A regular expression is not valid, or takes too long."""


class Fold(NamedTuple):
    """A note to show in place of a run of lines, and the number of the last of those."""

    last: int
    note: str


@dataclass(frozen=True)
class FileMatches:
    """Where a pattern matches in one file."""

    name: str
    lines: Sequence[str]
    columns: Mapping[int, int]
    """The column of the first match in each line that has one, by the line's number."""

    def list_lines(self, context: int = 0) -> Iterator[tuple[int, str]]:
        """Yields the number and text of each matching line, with `context` lines on either side.

        A long line is cut down to the part around its match.
        """
        near: set[int] = set()
        for number in self.columns:
            near.update(range(max(number - context, 1), min(number + context, len(self.lines)) + 1))
        for number in sorted(near):
            line = self.lines[number - 1]
            if len(line) > MAX_MATCH_CHARACTERS:
                start = max(self.columns.get(number, 0) - MAX_MATCH_CHARACTERS // 3, 0)
                opening = "…" if start else ""
                line = f"{opening}{line[start : start + MAX_MATCH_CHARACTERS]}…"
            yield number, line


@dataclass
class Found:
    """The result of a search. If `more` or `timed_out` is set, it is not complete."""

    files: list[FileMatches] = field(default_factory=list)
    more: bool = False
    timed_out: bool = False


def number_lines(
    lines: Sequence[str],
    first: int,
    count: int,
    max_characters: int,
    folds: Mapping[int, Fold] | None = None,
) -> tuple[list[str], int]:
    """Returns up to `count` numbered rows from line `first`, and the last line that they cover.

    `folds` are keyed by their first line. One that starts at `first` is shown as it is.
    """
    rows: list[str] = []
    size, last = 0, first - 1
    while last < len(lines) and len(rows) < count and size <= max_characters:
        if rows and folds and last + 1 in folds:
            last, note = folds[last + 1]
            rows.append(note)
            continue
        rows.append(f"{last + 1}\t{cut_line(lines[last], MAX_LINE_CHARACTERS)}")
        size += len(rows[-1])
        last += 1
    return rows, last


def cut_line(line: str, limit: int) -> str:
    """Returns the first `limit` characters of a line, and says so if it has more."""
    if len(line) <= limit:
        return line
    return f"{line[:limit]}[… {len(line) - limit:,} more characters on this line]"


def compile_pattern(expression: str, *, ignore_case: bool = False) -> "Pattern[str]":
    """Compiles a regular expression for `search_files`. Raises BadPattern if it is not valid."""
    import regex

    if len(expression) > MAX_PATTERN_CHARACTERS:
        raise BadPattern(
            f"The pattern has more than {MAX_PATTERN_CHARACTERS:,} characters.",
            "Search for a part of it.",
        )
    flags = regex.MULTILINE
    if ignore_case:
        flags |= regex.IGNORECASE
    try:
        compile_search(expression)  # Refuses what would fill the memory while it compiles.
        return regex.compile(expression, flags)
    except (regex.error, ValueError) as error:
        raise BadPattern(
            f"The pattern is not a valid regular expression: {error}.",
            "Put a backslash before characters such as ( [ . * to match them literally.",
        ) from error


def search_files(
    pattern: "Pattern[str]", files: Iterable[tuple[str, str]], most: int, seconds: float
) -> Found:
    """Finds up to `most` matching lines in `files`, which are pairs of a name and a text."""
    found, deadline = Found(), time.monotonic() + seconds
    for name, text in files:
        if time.monotonic() > deadline:
            found.timed_out = True
            break
        columns = find_columns(pattern, text, most + 1)
        if len(columns) > most:
            columns.popitem()
            found.more = True
        if columns:
            found.files.append(FileMatches(name, text.removesuffix("\n").split("\n"), columns))
        if found.more:
            break
        most -= len(columns)
    return found


def find_columns(pattern: "Pattern[str]", text: str, most: int) -> dict[int, int]:
    """Returns the column of the first match in up to `most` lines, by the line's number."""
    columns: dict[int, int] = {}
    position, number, deadline = 0, 1, time.monotonic() + PATTERN_SECONDS
    while position < len(text) and len(columns) < most:
        try:
            left = max(deadline - time.monotonic(), 0.001)
            match = pattern.search(text, position, concurrent=True, timeout=left)
        except (TimeoutError, MemoryError) as error:
            raise BadPattern(
                f"The pattern took over {PATTERN_SECONDS:g} seconds on one file.",
                "Simplify it, and avoid nested repeats such as (a+)+.",
            ) from error
        if not match or (match.start() == len(text) and text.endswith("\n")):
            break
        number += text.count("\n", position, match.start())
        columns[number] = match.start() - text.rfind("\n", 0, match.start()) - 1
        position = text.find("\n", match.start()) + 1 or len(text)
        number += 1
    return columns
