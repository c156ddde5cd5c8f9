"""Diffs with line numbers and syntax colours, coloured only where they are looked at."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from textual.content import Content

from delta_core.base.text import escape_invisible
from delta_tui.render.lines import BAD, FAINT, GOOD, Lines, assemble, fold, hang, shade
from delta_tui.render.row import Row
from delta_tui.render.syntax import highlight

if TYPE_CHECKING:
    from delta_core.base.schema.changes import Line
    from delta_core.base.schema.tool_calls import Edit

T = TypeVar("T")
LineKind = Literal["added", "removed", "context"]

CONTEXT = 2
"""How many unchanged lines are shown on each side of a change."""
_LONGEST_MATCHED = 2000
_BATCH = 200
_LOOKS = {"added": ("+", GOOD), "removed": ("-", BAD), "context": (" ", FAINT)}


class EditLine(NamedTuple):
    """A line of an edit's diff. `old` or `new` is None if that side has no such line."""

    kind: LineKind
    text: str
    old: int | None
    new: int | None


def compute_hunks(edit: Edit) -> list[list[EditLine]]:
    """Compare an edit's old and new text, and group the changed lines with their context."""
    old, new = _split(edit.old or ""), _split(edit.new)
    # Matching is quadratic, so it only sees what lies between the common start and end.
    start = max(_count_common_lines(old, new) - CONTEXT, 0)
    end = max(_count_common_lines(old[start:][::-1], new[start:][::-1]) - CONTEXT, 0)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    groups: Sequence[Sequence[tuple[str, int, int, int, int]]]
    if min(len(old), len(new)) > _LONGEST_MATCHED:
        groups = [[("replace", 0, len(old), 0, len(new))]]
    else:
        groups = list(SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT))
    hunks = []
    for group in groups:
        hunk: list[EditLine] = []
        for tag, old_from, old_to, new_from, new_to in group:
            if tag != "equal":
                for index in range(old_from, old_to):
                    hunk.append(EditLine("removed", old[index], start + index + 1, None))
            kind: LineKind = "context" if tag == "equal" else "added"
            for index in range(new_from, new_to):
                hunk.append(EditLine(kind, new[index], None, start + index + 1))
        hunks.append(hunk)
    return hunks


def join_hunks(hunks: Iterable[Iterable[T]]) -> list[T]:
    """Return the lines of all the hunks as one list."""
    return list(chain.from_iterable(hunks))


def _split(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _count_common_lines(old: list[str], new: list[str]) -> int:
    differing = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def build_edit_rows(edit: Edit, hunks: list[list[EditLine]]) -> list[Row]:
    """Build the rows of an edit's diff, or a note if no line differs."""
    rows: list[Row] = []
    for hunk in hunks:
        if rows:
            rows.append(Row.of(("   ⋯", FAINT)))
        rows += build_hunk_rows(hunk, edit.path)
    if not rows:
        note = "An empty file." if edit.old is None else "No change but for line ends."
        rows.append(Row.of((note, FAINT)))
    return rows


def build_hunk_rows(lines: Sequence[Line | EditLine], path: str) -> list[Row]:
    """Build one row for each line. `path` chooses the syntax colours."""
    rows = []
    for start in range(0, len(lines), _BATCH):
        batch = _Batch(lines[start : start + _BATCH], path)
        rows += [Row(partial(batch.draw, i), text=line.text) for i, line in enumerate(batch.lines)]
    return rows


def draw_line_counts(lines: Sequence[Line | EditLine]) -> Content:
    """Draw how many lines were added and removed, such as `+3 -1`."""
    added = sum(line.kind == "added" for line in lines)
    removed = sum(line.kind == "removed" for line in lines)
    counts = ("+", added, GOOD), ("-", removed, BAD)
    return Content(" ").join(assemble((f"{sign}{n}", colour)) for sign, n, colour in counts if n)


class _Batch:
    """Lines that are lexed together, so that strings and comments can span them."""

    def __init__(self, lines: Sequence[Line | EditLine], path: str) -> None:
        self.lines = lines
        self._path = path

    @cached_property
    def _highlighted_lines(self) -> Lines:
        texts = (escape_invisible(line.text.rstrip("\n").removesuffix("\r")) for line in self.lines)
        return highlight("\n".join(texts), path=self._path).split(allow_blank=True)

    def draw(self, index: int, width: int) -> Lines:
        """Draw one of the lines with its number and sign, folded to the width."""
        line = self.lines[index]
        sign, colour = _LOOKS[line.kind]
        gutter = assemble((f"{line.new or line.old or '':>4} ", FAINT), (f"{sign} ", colour))
        lines = hang(fold(self._highlighted_lines[index], width - gutter.cell_length), gutter)
        return lines if line.kind == "context" else shade(lines, width, f"{colour} 12%")
