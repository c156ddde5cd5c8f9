"""The pane that shows the conversation, one entry after another."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from delta_tui.render import entries
from delta_tui.render.entries import LiveText
from delta_tui.render.lines import Lines
from delta_tui.render.row import Draw, Row
from delta_tui.render.tool_call import ReadRun, ToolCall, ToolCalls, is_listed
from delta_tui.render.welcome import Welcome, draw_watch_welcome
from delta_tui.widgets.pane import Pane

if TYPE_CHECKING:
    from delta_core import events

_READING = ("read", "search")


class Transcript(Pane):
    """The main pane: messages, tool calls, reviews and results, in order."""

    FOLLOW = True

    def reset(self) -> None:
        self.replace([Row(self._draw_welcome, selectable=False)])
        self.calls = ToolCalls(self.redraw, preview=True)
        self._last_notice = ""
        self._live: dict[bool, LiveText] = {}
        """The text that is streaming in, by whether it is a thought."""
        self._last_call: ToolCall | None = None
        self._reads: ReadRun | None = None
        self._in_request = False
        self._approval: tuple[Row, Draw, Draw] | None = None
        """The latest approval's row, and how to draw it while it holds and afterwards."""

    def _draw_welcome(self, width: int) -> Lines:
        if self.state.watching:
            return draw_watch_welcome(self.state.watched_agent, self.state.setup, width)
        return Welcome(self.state.setup, self.state.no_access, self.state.scripted).draw(width)

    def say(self, text: str, level: str = "info") -> None:
        """Add a notice. `level` is `info`, `warning` or `error`."""
        self._last_notice = text
        self._add_entry(partial(entries.draw_notice, text, level), text)

    def point_at_last_call(self) -> None:
        """Put the cursor on the last call in view, which Enter then opens."""
        calls = [index for index, _ in self.viewport.window() if self.rows[index].details]
        self.cursor = calls[-1] if calls else self.cursor

    def follow(self) -> None:
        """Jump to the end, and keep it in view."""
        self.viewport.rewind()
        self.redraw()

    def show(self, event: events.Event) -> None:
        self.calls.show(event)
        match event.type:
            case "text_delta":
                self._show_delta(event)
            case "message":
                self._show_message(event)
            case "tool_started" if is_listed(event):
                self._show_call(event)
            case "user_message":
                self._begin_request()
                self._add_entry(partial(entries.draw_user_message, event), event.text)
            case "stage" if event.stage not in ("compact", "suggest"):
                self._begin_request()
                self._live.clear()
            case "retrying":
                self._drop_live(thought=True)
                self._drop_live(thought=False)
                self._add_entry(partial(entries.draw_retry, event))
            case "result":
                self._show_result(event.abridged())
            case _:
                self._show_other(event)

    def _show_other(self, event: events.Event) -> None:
        match event.type:
            case "configured":
                self.redraw(self.rows[0])
            case "notice":
                self.say(event.text, event.level)
            case "plan" if not self.state.watching:
                self._add_entry(partial(entries.draw_plan, event), event.yaml)
            case "reviewed":
                self._add_entry(partial(entries.draw_review, event.abridged()))
            case "question_answered" if self.state.question:
                self._add_entry(partial(entries.draw_answer, self.state.question, event))
                if self.state.is_undo_or_redo(event):
                    self._show_approval(stands=False)
                    self._approval = None
            case "permission_answered" if event.reason:
                self.say(f"Refused: {event.reason}")
            case "permission_answered" if event.all_edits:
                self.say("Edits no longer ask in this conversation. Shift+Tab changes the mode.")

    def _add_entry(self, draw: Draw, text: str = "") -> Row:
        return self.add(Row(draw, gap=True, text=text))

    def _begin_request(self) -> None:
        """Take the calls from now on for the agent's, and mute the last approval."""
        self._in_request = True
        self._show_approval(stands=False)

    def _show_approval(self, *, stands: bool) -> None:
        """Draw the latest approval in full while it `stands`, and muted afterwards."""
        if self._approval:
            row, standing, past = self._approval
            row.draw = standing if stands else past
            self.redraw(row)

    def _show_delta(self, event: events.TextDelta) -> None:
        if (live := self._live.get(event.thought)) is None:
            live = self._live[event.thought] = LiveText(thought=event.thought)
            self.add(live.row)
        live.row.text += event.text
        self.redraw(live.row)

    def _show_message(self, event: events.AgentMessage) -> None:
        draw_text = entries.draw_thought if event.thought else entries.draw_agent_message
        draw = partial(draw_text, event.text)
        if not event.text.strip():
            self._drop_live(thought=event.thought)
            return
        if live := self._live.pop(event.thought, None):
            live.row.draw, live.row.text = draw, event.text
            self.redraw(live.row)
        else:
            self._add_entry(draw, event.text)

    def _drop_live(self, *, thought: bool) -> None:
        """Remove a reply or a thought that began to stream in, and came to nothing."""
        if live := self._live.pop(thought, None):
            self.rows.remove(live.row)
            self.redraw()

    def _show_call(self, event: events.ToolStarted) -> None:
        """Add a call's row. Reads and searches that follow one another share one row."""
        call, last = self.calls.start(event), self._last_call
        before = last if last and self.rows[-1] is last.row else None
        self._last_call = call
        if before and before.action.kind in _READING and call.action.kind in _READING:
            self._reads = self._reads or ReadRun(before)
            self._reads.add(call)
            self.redraw(call.row)
            return
        self._reads = None
        # Calls that take one line each stay together, and a preview gets room around it.
        kinds = (before.action.kind, call.action.kind) if before else ()
        call.row.gap = not kinds or "edit" in kinds or "execute" in kinds
        call.row.open = not self._in_request  # the user's own !command, run for its output
        self.add(call.row)

    def _show_result(self, event: events.Result) -> None:
        self._in_request = False
        self._live.clear()
        said = event.text.strip() in (self.state.last_reply.strip(), self._last_notice)
        if event.status == "answered" and not event.inferred and not event.pending:
            self._show_approval(stands=True)  # a question changes nothing
            if said:
                return
        else:
            self._approval = None
        row = self._add_entry(
            partial(entries.draw_result, event, said, watching=self.state.watching)
        )
        if event.status == "approved":
            self._approval = row, row.draw, partial(entries.draw_earlier_approval, event)
