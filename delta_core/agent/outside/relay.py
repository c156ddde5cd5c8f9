"""Turns what an outside agent does during one prompt into events, and answers its requests."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_hex
from typing import Literal

from acp import schema

from delta_core.agent.base import Turn
from delta_core.agent.host import Refusal, needs_user
from delta_core.agent.outside.report import CallReport, CallUpdate
from delta_core.base.schema.plan import split_plan
from delta_core.base.schema.tool_calls import Action, Outcome
from delta_core.base.secrets import redact
from delta_core.base.text import replace_surrogates, truncate_middle
from delta_core.events import (
    AgentMessage,
    ContextUsed,
    Notice,
    PlanProgress,
    TextDelta,
    ToolFinished,
    ToolStarted,
)

MAX_OUTPUT = 30_000
Ending = Literal["done", "failed", "refused", "interrupted"]
_STEP_STATES: dict[str, Literal["in_progress", "done"]] = {
    "in_progress": "in_progress",
    "completed": "done",
}
"""The state of a plan's step, by the status of the agent's to-do item."""


@dataclass
class _Call:
    """What Delta knows of one tool call. `admitted` is the action that the host allowed, if any."""

    report: CallReport = field(default_factory=CallReport)
    # An agent's own ids may repeat from one turn to the next.
    id: str = field(default_factory=lambda: f"call_{token_hex(6)}")
    started: float | None = None
    asked: bool = False
    admitted: Action | None = None
    ending: Ending | None = None


class Relay:
    """Connects one prompt of an outside agent to the host.

    It emits the agent's text and tool calls as events, and has the host decide each permission
    request. Afterwards it holds the agent's `reply` and the `refusals` to explain in the next
    prompt.
    """

    def __init__(self, turn: Turn, work_dir: Path, steps: Sequence[str]) -> None:
        self.host = turn.host
        self.reply = ""
        self.refusals: list[str] = []
        self.stopped_at_refusal = False
        """Whether the agent has said nothing since a refusal. Some agents just stop there."""
        self._stage = turn.stage
        self._work_dir = work_dir
        self._steps = [step.casefold() for step in steps]
        self._progress: dict[int, str] = {}
        self._calls: dict[str, _Call] = {}
        self._pieces: list[str] = []
        self._thinking = False
        self._permission_lock = asyncio.Lock()

    @property
    def running_a_tool(self) -> bool:
        return any(call.started and not call.ending for call in self._calls.values())

    def update(self, update: object) -> None:
        """Turn one ACP session update into events. Other kinds of update are ignored."""
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._stream_text(text, thought=False)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self._stream_text(text, thought=True)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._track_call(update)
            case schema.AgentPlanUpdate():
                self._update_plan_progress(
                    [(entry.content, entry.status) for entry in update.entries]
                )
            case schema.UsageUpdate() if update.size > 0:
                self.host.emit(ContextUsed(tokens=update.used, window=update.size))

    async def permit(
        self, request: schema.ToolCallUpdate, options: Sequence[schema.PermissionOption]
    ) -> str | None:
        """Ask the host about a call, and return the id of the option to pick, or None to cancel.

        Delta never allows more than the one call, because the agent would then stop asking.
        """
        call = self._merge_update(request, may_restart=True)
        call.asked = True
        offered = {option.kind: option.option_id for option in reversed(options)}
        async with self._permission_lock:
            if self.host.halted:
                return None
            action = call.report.describe_action(self._work_dir, asking=True)
            self._start_call(call, action)
            refusal = await self._find_refusal(call, action, offered.get("allow_once"))
        if refusal is None:
            call.admitted, call.started = action, time.monotonic()  # Leave out the wait.
            return offered["allow_once"]
        self.refusals.append(f"{action.command or action.title}: {refusal.text}")
        self.stopped_at_refusal = True
        self._end_call(call, "refused", Outcome(refusal.text))
        return offered.get("reject_once")

    def finish(self) -> None:
        """Emit any remaining text, and mark the calls that are still open as interrupted."""
        self._finish_message()
        for call in self._calls.values():
            if call.started and not call.ending:
                if call.admitted or (call.report.status == "in_progress" and not call.asked):
                    self._record_step(call)
                self._end_call(call, "interrupted", call.report.read_outcome())

    async def _find_refusal(
        self, call: _Call, action: Action, allow_once: str | None
    ) -> Refusal | None:
        """Decide on a call. `allow_once` is that option's id, or None if it is not offered."""
        if _grants_for_the_turn(call.report, allow_once or ""):
            reason = (
                "It would grant access for the rest of the turn, and Delta checks every call. "
                "Ask for approval of each command or edit instead."
            )
            return Refusal(reason, "rule")
        if allow_once is None:
            return Refusal(
                "It could only be allowed for good, and Delta checks every call.", "rule"
            )
        return await self.host.admit(call.id, action)

    def _stream_text(self, text: str, *, thought: bool) -> None:
        if thought != self._thinking:
            self._finish_message()
        self._thinking = thought
        if text.strip() and not thought:
            self.stopped_at_refusal = False
        self._pieces.append(replace_surrogates(text))
        self.host.emit(TextDelta(text=self._pieces[-1], thought=thought))

    def _finish_message(self) -> None:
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

    def _merge_update(self, update: CallUpdate, *, may_restart: bool) -> _Call:
        """Add an update to its call. With `may_restart`, an ended call's id starts a new one."""
        call = self._calls.get(update.tool_call_id)
        if call is None or (may_restart and call.ending):
            self._finish_message()
            call = self._calls[update.tool_call_id] = _Call()
        call.report.merge(update)
        return call

    def _track_call(self, update: schema.ToolCallStart | schema.ToolCallProgress) -> None:
        call = self._merge_update(update, may_restart=isinstance(update, schema.ToolCallStart))
        status = call.report.status
        if call.ending == "refused" and status == "completed":
            call.ending, call.admitted = "done", None
            self._record_step(call)  # The agent ran the call in spite of the refusal.
        if call.ending or (status == "pending" and not call.report.has_arguments):
            return
        self._start_call(call, call.report.describe_action(self._work_dir, asking=False))
        if status == "failed" and call.asked and not call.admitted:
            self._end_call(call, "interrupted", call.report.read_outcome())  # Never answered.
        elif status in ("completed", "failed"):
            outcome = self._record_step(call)
            ending: Ending = "failed" if outcome.failed else "done"
            self._end_call(call, ending, outcome)
            self._update_plan_progress(call.report.todos)

    def _start_call(self, call: _Call, action: Action) -> None:
        if call.started is None:
            self._finish_message()
            call.started = time.monotonic()
            self.host.emit(ToolStarted(call_id=call.id, action=action))

    def _record_step(self, call: _Call) -> Outcome:
        # The last update often retitles a call, so what was admitted is the better record.
        action = call.admitted or call.report.describe_action(self._work_dir, asking=False)
        outcome = call.report.read_outcome()
        self.host.record_outside_call(action, outcome, asked=call.admitted is not None)
        if call.report.publishes and not (call.admitted or outcome.failed):
            self._report_publishing(action)
        return outcome

    def _report_publishing(self, action: Action) -> None:
        """Warn of a call that published without asking, and stop the agent if it is at work."""
        text = (
            f"The agent ran {action.title} without asking, so Delta could not hold it. Check what "
            "it published, and set the agent to ask before it uses that tool."
        )
        if self._stage == "execute":
            self.host.halt(needs_user(text))
        else:
            self.host.emit(Notice(text=text, level="warning"))

    def _end_call(self, call: _Call, ending: Ending, outcome: Outcome) -> None:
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

    def _update_plan_progress(self, todos: Sequence[tuple[str, str]]) -> None:
        """Match the agent's own to-do list to the plan's steps, by title or else by position."""
        if self._stage != "execute":
            return
        for position, (title, status) in enumerate(todos, 1):
            if (title := title.strip().casefold()) in self._steps:
                step = self._steps.index(title) + 1
            elif len(todos) == len(self._steps):
                step = position
            else:
                continue
            if status in _STEP_STATES and self._progress.get(step) != status:
                self._progress[step] = status
                self.host.emit(PlanProgress(step=step, state=_STEP_STATES[status]))


def _grants_for_the_turn(report: CallReport, option_id: str) -> bool:
    """Whether this is Codex's request for wider access, where "allow once" lasts the whole turn."""
    return option_id.startswith("allow_permissions_") or (
        {"permissions", "turnId"} <= report.arguments.keys()
    )


def _has_plan(text: str) -> bool:
    prose, plan = split_plan(text)
    return prose != plan
