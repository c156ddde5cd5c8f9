"""Turns what an outside agent does during one prompt into events, and answers its requests."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_hex
from typing import Literal

from acp import schema

from delta_core.agents.base import Turn
from delta_core.agents.outside.report import CallReport, CallUpdate
from delta_core.base.secrets import redact
from delta_core.base.text import replace_surrogates, truncate_middle
from delta_core.events import (
    AgentMessage,
    ContextUsed,
    PlanProgress,
    TextDelta,
    ToolFinished,
    ToolStarted,
)
from delta_core.schema.plan import split_plan
from delta_core.schema.tool_calls import Action, Outcome

MAX_OUTPUT = 30_000
Ending = Literal["done", "failed", "refused", "interrupted"]


@dataclass
class _Call:
    report: CallReport = field(default_factory=CallReport)
    # An agent's own ids may repeat from one turn to the next.
    id: str = field(default_factory=lambda: f"call_{token_hex(6)}")
    started: float | None = None
    asked: bool = False
    admitted: Action | None = None
    ending: Ending | None = None


class Relay:
    def __init__(self, turn: Turn, work_dir: Path, steps: Sequence[str]) -> None:
        self.host = turn.host
        self.reply = ""
        self.refusals: list[str] = []
        self.stopped_at_refusal = False
        """Some agents end their turn at a refusal, without a word."""
        self._stage = turn.stage
        self._work_dir = work_dir
        self._steps = [step.casefold() for step in steps]
        self._progress: dict[int, str] = {}
        self._calls: dict[str, _Call] = {}
        self._pieces: list[str] = []
        self._thinking = False
        self._one_question = asyncio.Lock()

    @property
    def running_a_tool(self) -> bool:
        return any(call.started and not call.ending for call in self._calls.values())

    def update(self, update: object) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._stream(text, thought=False)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self._stream(text, thought=True)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._follow(update)
            case schema.AgentPlanUpdate():
                self._tick([(entry.content, entry.status) for entry in update.entries])
            case schema.UsageUpdate() if update.size > 0:
                self.host.emit(ContextUsed(tokens=update.used, window=update.size))

    async def permit(
        self, request: schema.ToolCallUpdate, options: Sequence[schema.PermissionOption]
    ) -> str | None:
        """The id of the option to pick, or None to cancel."""
        call = self._merged(request, again=True)
        call.asked = True
        offered = {option.kind: option.option_id for option in reversed(options)}
        async with self._one_question:
            if self.host.halted:
                return None
            action = call.report.action(self._work_dir, asking=True)
            self._start(call, action)
            if "allow_once" in offered:
                refusal = await self.host.admit(call.id, action)
            else:
                refusal = "It could only be allowed for good, and Delta checks every call."
        if refusal is None:
            call.admitted, call.started = action, time.monotonic()  # the wait is not its time
            return offered["allow_once"]
        self.refusals.append(f"{action.command or action.title}: {refusal}")
        self.stopped_at_refusal = True
        self._end(call, "refused", Outcome(refusal))
        return offered.get("reject_once")

    def finish(self) -> None:
        self._flush()
        for call in self._calls.values():
            if call.started and not call.ending:
                if call.admitted or (call.report.status == "in_progress" and not call.asked):
                    self._record(call)
                self._end(call, "interrupted", call.report.outcome())

    def _stream(self, text: str, *, thought: bool) -> None:
        if thought != self._thinking:
            self._flush()
        self._thinking = thought
        if text.strip() and not thought:
            self.stopped_at_refusal = False
        self._pieces.append(replace_surrogates(text))
        self.host.emit(TextDelta(text=self._pieces[-1], thought=thought))

    def _flush(self) -> None:
        if not self._pieces:
            return
        text = shown = "".join(self._pieces)
        self._pieces = []
        if not self._thinking and text.strip():
            if self._stage == "plan":
                shown = split_plan(text)[0]
            # A closing remark after a tool call must not displace the plan.
            if self._stage != "plan" or _has_plan(text) or not _has_plan(self.reply):
                self.reply = text.strip()
        self.host.emit(AgentMessage(text=shown, thought=self._thinking))

    def _merged(self, update: CallUpdate, *, again: bool) -> _Call:
        call = self._calls.get(update.tool_call_id)
        if call is None or (again and call.ending):
            self._flush()
            call = self._calls[update.tool_call_id] = _Call()
        call.report.merge(update)
        return call

    def _follow(self, update: schema.ToolCallStart | schema.ToolCallProgress) -> None:
        call = self._merged(update, again=isinstance(update, schema.ToolCallStart))
        status = call.report.status
        if call.ending == "refused" and status == "completed":
            call.ending, call.admitted = "done", None
            self._record(call)  # it ran in spite of the refusal
        if call.ending or (status == "pending" and not call.report.described):
            return
        self._start(call, call.report.action(self._work_dir, asking=False))
        if status == "failed" and call.asked and not call.admitted:
            self._end(call, "interrupted", call.report.outcome())  # it never got its answer
        elif status in ("completed", "failed"):
            outcome = self._record(call)
            self._end(call, "failed" if outcome.failed else "done", outcome)
            self._tick(call.report.todos)

    def _start(self, call: _Call, action: Action) -> None:
        if call.started is None:
            self._flush()
            call.started = time.monotonic()
            self.host.emit(ToolStarted(call_id=call.id, action=action))

    def _record(self, call: _Call) -> Outcome:
        # The last update often retitles a call, so what was admitted is the better record.
        action = call.admitted or call.report.action(self._work_dir, asking=False)
        outcome = call.report.outcome()
        self.host.observed(action, outcome, asked=call.admitted is not None)
        return outcome

    def _end(self, call: _Call, ending: Ending, outcome: Outcome) -> None:
        call.ending = ending
        self.host.emit(
            ToolFinished(
                call_id=call.id,
                state=ending,
                output=truncate_middle(redact(outcome.text), MAX_OUTPUT),
                exit_code=outcome.exit_code,
                duration_ms=round((time.monotonic() - (call.started or 0)) * 1000),
            )
        )

    def _tick(self, todos: Sequence[tuple[str, str]]) -> None:
        """The agent's list is its own, so entries are matched by title, or else by position."""
        for position, (title, status) in enumerate(todos if self._stage == "execute" else (), 1):
            if (title := title.strip().casefold()) in self._steps:
                step = self._steps.index(title) + 1
            elif len(todos) == len(self._steps):
                step = position
            else:
                continue
            if status in ("in_progress", "completed") and self._progress.get(step) != status:
                self._progress[step] = status
                done = status == "completed"
                self.host.emit(PlanProgress(step=step, state="done" if done else "in_progress"))


def _has_plan(text: str) -> bool:
    prose, plan = split_plan(text)
    return prose != plan
