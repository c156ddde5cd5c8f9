"""Tool calls as rows: a line with the state, a preview, and the diff and output on demand."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from textual.content import Content

from delta_core.base.text import pluralize, truncate_middle
from delta_tui.render import call_preview, figures
from delta_tui.render.diff import (
    EditLine,
    build_edit_rows,
    compute_hunks,
    draw_line_counts,
    join_hunks,
)
from delta_tui.render.lines import (
    BAD,
    FAINT,
    GOOD,
    MUTED,
    WARN,
    Lines,
    assemble,
    fold,
    indent,
    spread,
)
from delta_tui.render.row import Row
from delta_tui.render.syntax import highlight

if TYPE_CHECKING:
    from delta_core.events import Event, ToolFinished, ToolStarted

_LIVE_CHARACTERS = 4000
_LIVE_LINES = 3
_ROOMY = 36
_SHOWN_CHARACTERS = 100_000
_SHOWN_DIFF_LINES = 1000
_MOST_NAMED = 20
MARKS = {
    "running": ("●", "$primary"),
    "waiting": ("?", f"bold {WARN}"),
    "done": ("✓", GOOD),
    "failed": ("✗", BAD),
    "refused": ("⊘", WARN),
    "interrupted": ("■", WARN),
}
_BAR = ("  │ ", FAINT)


def is_listed(started: ToolStarted) -> bool:
    """Say whether a call gets a row. Ticking off a step doesn't, since the plan shows it."""
    return started.action.tool != "update_plan"


class ToolCall:
    """The state of one tool call, and the row that shows it."""

    def __init__(self, started: ToolStarted, *, preview: bool) -> None:
        """With `preview`, the closed row also shows a short diff or the end of the output."""
        self._preview = preview
        self.action = action = started.action
        self.state = "running"
        self.output = ""
        self.since = started.at
        self.seconds = 0.0
        self.finished: ToolFinished | None = None
        self.row = Row(self._draw_summary, self._draw_details, text=action.command or action.title)

    @cached_property
    def _hunks(self) -> list[list[EditLine]]:
        return compute_hunks(self.action.edit) if self.action.edit else []

    def draw_title(self, width: int) -> Content:
        """Draw the call's one line: its mark, what it does and how it ended."""
        failed_in_pipe = self.state == "done" and self.finished and self.finished.pipe_failures
        mark, colour = MARKS["failed" if failed_in_pipe else self.state]
        title = f"$ {self.action.command}" if self.action.command else self.action.title
        style = "" if self._preview and self.action.kind in ("edit", "execute") else MUTED
        left = assemble((f"{mark} ", colour), (title[:400], style))
        return spread(left, self._draw_outcome(width), width)

    def _draw_summary(self, width: int) -> Lines:
        below = [] if self.row.open else self._draw_preview(width - 4)
        return [self.draw_title(width), *indent(below, _BAR)]

    def _draw_preview(self, width: int) -> Lines:
        if self.state == "running" and self.output:
            tail = "\n".join(self.output.rstrip().split("\n")[-_LIVE_LINES:])
            return fold((tail, MUTED), width)[-_LIVE_LINES:]
        if not (self._preview and self.finished):
            return []
        if self.state == "done" and self.action.edit:
            return call_preview.draw_short_diff(self.action.edit, self._hunks, width)
        if self.state == "failed" or (self.state != "refused" and self.action.kind == "execute"):
            failures = call_preview.draw_pipe_failures(self.finished.pipe_failures, width)
            return call_preview.draw_last_output(self.finished, width) + failures
        return []

    def _draw_outcome(self, width: int) -> Content:
        if self.state == "running":
            elapsed = figures.format_elapsed(self.seconds) if self.seconds >= 1 else ""
            return assemble((elapsed, FAINT))
        if self.finished is None or self.state in ("refused", "interrupted"):
            return assemble((self.state, WARN))
        parts = []
        if self.finished.pipe_failures and not self.finished.exit_code:
            parts.append(
                assemble((f"exit {self.finished.pipe_failures[0].exit_code} in pipe", BAD))
            )
        elif (code := self.finished.exit_code) is not None and (code or width > _ROOMY):
            colour = BAD if code else FAINT
            parts.append(assemble((f"exit {code}", colour)))
        elif self.action.edit and self.state == "done" and width > _ROOMY:
            parts.append(draw_line_counts(join_hunks(self._hunks)))
        parts.append(assemble((figures.format_duration(self.finished.duration_ms), FAINT)))
        return Content(" ").join(parts)

    def _draw_details(self, width: int) -> Lines:
        action, room = self.action, width - 4
        lines: Lines = []
        if action.command and ("\n" in action.command or len(action.command) > width - 20):
            lines += fold(highlight(action.command, language="bash"), room)
        if action.stdin:
            lines += fold(
                assemble(("stdin: ", FAINT), truncate_middle(action.stdin, _SHOWN_CHARACTERS)), room
            )
        if action.edit:
            rows = build_edit_rows(action.edit, self._hunks)
            for row in rows[:_SHOWN_DIFF_LINES]:
                lines += row.draw(room)
            if len(rows) > _SHOWN_DIFF_LINES:
                lines += fold(("/diff shows the rest.", FAINT), room)
        if output := self.output.strip("\n"):
            lines += fold(truncate_middle(output, _SHOWN_CHARACTERS), room)
        return indent(lines or [assemble(("No output.", FAINT))], _BAR)


class ReadRun:
    """Takes over the row of a read when a second one follows. Opening it lists the calls."""

    def __init__(self, first: ToolCall) -> None:
        self._calls = [first]
        self.row: Row = first.row
        self.row.draw, self.row.details, self.row.text = self._draw, self._draw_calls, ""

    def add(self, call: ToolCall) -> None:
        """Take in another read or search, which then has no row of its own."""
        call.row = self.row
        self._calls.append(call)

    def _draw(self, width: int) -> Lines:
        states = Counter(call.state for call in self._calls)
        state = next(one for one in ("waiting", "running", "done", *MARKS) if one in states)
        mark, colour = MARKS[state]
        trouble = [f"{n} {name}" for name, n in states.items() if name not in ("done", "running")]
        reads = [call.action for call in self._calls if call.action.kind == "read"]
        # A file that is read in several parts counts once.
        names_by_file: dict[str, str] = {}
        for read in reads:
            if read.paths:
                names_by_file[read.paths[0]] = os.path.basename(read.paths[0])
            else:
                names_by_file[read.title] = read.title
        names = list(names_by_file.values())
        counts = [f"read {pluralize(len(names), 'file')}"] if names else []
        if searches := len(self._calls) - len(reads):
            how_often = "once" if searches == 1 else f"{searches} times"
            counts.append(f"searched {how_often}")
        left = assemble(
            (f"{mark} ", colour),
            (", ".join(counts).capitalize(), MUTED),
            (f"  {', '.join(names[:_MOST_NAMED])}", FAINT),
        )
        return [spread(left, (", ".join(trouble), WARN), width)]

    def _draw_calls(self, width: int) -> Lines:
        return indent((call.draw_title(width - 2) for call in self._calls), "  ")


class ToolCalls:
    """Keeps the rows of the unfinished calls up to date."""

    def __init__(self, redraw: Callable[[Row], None], *, preview: bool = False) -> None:
        self._redraw, self._preview = redraw, preview
        self._unfinished: dict[str, ToolCall] = {}

    def start(self, event: ToolStarted) -> ToolCall:
        """Begin to follow a call, and return it so that the caller can list its row."""
        call = self._unfinished[event.call_id] = ToolCall(event, preview=self._preview)
        return call

    def show(self, event: Event) -> None:
        """Apply an event to the unfinished call that it is about, if there is one."""
        if not self._unfinished:
            return
        if event.type == "result" or (event.type == "user_message" and not event.steering):
            self.interrupt_unfinished()
        elif call := self._unfinished.get(getattr(event, "call_id", "")):
            match event.type:
                case "permission_asked":
                    call.state = "waiting"
                case "permission_answered":
                    call.state, call.since = "running", event.at
                case "tool_output":
                    call.output = (call.output + event.text)[-_LIVE_CHARACTERS:]
                case "tool_finished":
                    call.state, call.output, call.finished = event.state, event.output, event
                    del self._unfinished[event.call_id]
            self._redraw(call.row)

    def interrupt_unfinished(self) -> None:
        """Mark every unfinished call as interrupted, because its request has ended."""
        for call in self._unfinished.values():
            call.state = "interrupted"
            self._redraw(call.row)
        self._unfinished.clear()

    def tick(self) -> None:
        """Redraw the calls whose running time has changed."""
        for call in self._unfinished.values():
            if (seconds := int(time.time() - call.since)) != call.seconds:
                call.seconds = seconds
                self._redraw(call.row)
