"""Reads and searches that follow one another, as one line of the conversation."""

from __future__ import annotations

from collections import Counter

from delta_core.base.text import pluralize
from delta_tui.render.lines import FAINT, MUTED, WARN, Lines, assemble, indent, spread
from delta_tui.render.row import Row
from delta_tui.render.tool_call import MARKS, ToolCall

_MOST_NAMED = 20


class ReadRun:
    """Takes over the row of a read when a second one follows. Opening it lists the calls."""

    def __init__(self, first: ToolCall) -> None:
        self._calls = [first]
        self.row: Row = first.row
        self.row.draw, self.row.details, self.row.text = self._draw, self._draw_calls, ""

    def add(self, call: ToolCall) -> None:
        call.row = self.row
        self._calls.append(call)

    def _draw(self, width: int) -> Lines:
        states = Counter(call.state for call in self._calls)
        state = next(s for s in ("waiting", "running", "done", *MARKS) if s in states)
        mark, colour = MARKS[state]
        trouble = [f"{n} {name}" for name, n in states.items() if name not in ("done", "running")]
        reads = [call.action for call in self._calls if call.action.kind == "read"]
        # A file that is read in several parts counts once.
        titles: dict[str, str] = {}
        for read in reads:
            titles.setdefault(read.paths[0] if read.paths else read.title, read.title)
        names = [title.removeprefix("Read ") for title in titles.values()]
        searches = len(self._calls) - len(reads)
        counts = [
            f"read {pluralize(len(names), 'file')}" if names else "",
            f"searched {'once' if searches == 1 else f'{searches} times'}" if searches else "",
        ]
        left = assemble(
            (f"{mark} ", colour),
            (", ".join(filter(None, counts)).capitalize(), MUTED),
            (f"  {', '.join(names[:_MOST_NAMED])}", FAINT),
        )
        return [spread(left, (", ".join(trouble), WARN), width)]

    def _draw_calls(self, width: int) -> Lines:
        return indent((call.draw_title(width - 2) for call in self._calls), "  ")
