"""Translates a conversation's events, live or replayed, into ACP session updates."""

import re
import time
from collections.abc import Iterator
from typing import Any

from acp import schema

from delta_core import events
from delta_core.base.schema.tool_calls import Action
from delta_core.base.text import escape_controls
from delta_core.hosts.acp import calls
from delta_core.review.report.markdown import format_markdown

LIVE_OUTPUT = 4000
"""An update replaces a call's output rather than adding to it, so each holds only the end."""
LIVE_OUTPUT_INTERVAL = 0.25
_STAGES = {
    "triage": "Sorting the request", "answer": "Answering", "plan": "Planning",
    "plan-review": "Reviewing the plan", "infer": "Working out what you want",
    "execute": "Doing the work", "readiness": "Checking that the work is finished",
    "work-review": "Reviewing the work", "compact": "Compacting the conversation",
    "suggest": "Drafting checks",
}  # fmt: skip
_MARKUP = re.compile(r"[\\`*\[\]<>&#|~]|(?<![^\W_])_|_(?![^\W_])")
Update = Any


class Translator:
    """Turns one conversation's events into ACP updates.

    It remembers the text, plan and calls that it has sent, because later updates build on them.
    """

    def __init__(self) -> None:
        self._stage = ""
        self._streamed = {False: "", True: ""}
        """What was sent in pieces, by whether it is a thought. ACP cannot take it back."""
        self._messages: set[str] = set()
        """The agent's messages so far, which a result does not repeat."""
        self._steps: list[schema.PlanEntry] = []
        self._earlier_steps: list[schema.PlanEntry] = []
        """The last plan that was taken off the screen, which a correction may bring back."""
        self._actions: dict[str, Action] = {}
        self._outputs: dict[str, tuple[str, float]] = {}
        """The end of each running call's output, and when it was last sent."""
        self._usage = events.Usage()

    def translate(self, event: events.Event, *, replay: bool = False) -> Iterator[Update]:
        """Yield the updates for one event. `replay` marks an event from a stored conversation."""
        match event:
            case events.UserMessage() if replay:
                yield schema.UserMessageChunk(content=_make_text_block(event.text))
            # A live failure is sent as the prompt's error instead.
            case events.Result() if replay or event.status != "failed":
                already_sent = event.text.strip() in self._messages
                yield _make_message(_format_result(event, text_sent=already_sent))
            case events.Reviewed() if event.report.status != "empty":
                yield _make_message(
                    f"**{event.subject.title()} review "
                    f"{event.round}**\n\n{format_markdown(event.report)}"
                )
            case events.Notice():
                label = "" if event.level == "info" else f"**{event.level.title()}:** "
                yield _make_message(label + _escape_markdown(event.text))
            case events.Spent():
                self._usage.add(event)
            case events.ContextUsed() if not replay:
                known = self._usage.cost_usd and not self._usage.unpriced_models
                cost = schema.Cost(amount=self._usage.cost_usd, currency="USD") if known else None
                yield schema.UsageUpdate(used=event.tokens, size=event.window, cost=cost)
        yield from self._translate_text(event)
        yield from self._translate_plan(event)
        yield from self._translate_calls(event)

    def _translate_text(self, event: events.Event) -> Iterator[Update]:
        match event:
            case events.StageStarted():
                self._stage = event.stage
                yield from self._end_streamed_text()
                count = f" {event.attempt}/{event.limit}" if event.limit else ""
                yield _make_chunk(f"{_STAGES[event.stage]}{count}\n\n", thought=True)
            # While planning, the pieces hold YAML, which the plan's entries show better.
            case events.TextDelta() if event.thought or self._stage != "plan":
                self._streamed[event.thought] += event.text
                yield _make_chunk(event.text, thought=event.thought)
            case events.AgentMessage():
                sent, self._streamed[event.thought] = self._streamed[event.thought].strip(), ""
                whole = event.text.strip()
                self._messages.add(whole)
                rest = whole[len(sent) :] if whole.startswith(sent) else f"\n\n{whole}"
                if sent or whole:
                    yield _make_chunk(f"{rest}\n\n", thought=event.thought)
            case events.Retrying():
                yield from self._end_streamed_text()
                wait = f"Trying again in {event.wait_seconds:.0f} s ({event.attempt}/{event.limit})"
                yield _make_chunk(f"{_escape_markdown(event.reason)} {wait}.\n\n", thought=True)

    def _end_streamed_text(self) -> Iterator[Update]:
        for thought, text in self._streamed.items():
            if text:
                self._streamed[thought] = ""
                yield _make_chunk("\n\n", thought=thought)

    def _translate_plan(self, event: events.Event) -> Iterator[Update]:
        match event:
            case events.PlanProposed():
                self._steps = [
                    schema.PlanEntry(
                        content=escape_controls(s.title), priority="medium", status="pending"
                    )
                    for s in event.plan.steps
                ]
            case events.StageStarted(stage="execute") if self._is_plan_unstarted():
                self._steps[0].status = "in_progress"
            case events.PlanProgress() if 1 <= event.step <= len(self._steps):
                started = event.state == "in_progress"
                self._steps[event.step - 1].status = "in_progress" if started else "completed"
            # Not every agent ticks its steps off.
            case events.Result(status="approved" | "waived" | "deferred") if self._steps:
                for step in self._steps:
                    step.status = "completed"
            case events.UserMessage(steering=False) if self._steps:
                self._earlier_steps, self._steps = self._steps, []
            case events.PlanningSkipped(reason="same_plan") if self._earlier_steps:
                self._steps = self._earlier_steps
            case _:
                return
        yield schema.AgentPlanUpdate(entries=[step.model_copy() for step in self._steps])

    def _is_plan_unstarted(self) -> bool:
        return {step.status for step in self._steps} == {"pending"}

    def _translate_calls(self, event: events.Event) -> Iterator[Update]:
        match event:
            case events.ToolStarted():
                self._actions[event.call_id] = event.action
                yield calls.describe_start(event)
            case events.PermissionAsked():
                self._actions[event.call_id] = event.action
            case events.PermissionAnswered() if event.choice != "reject":
                yield calls.describe_progress(event.call_id)
            case events.ToolOutput():
                output, sent = self._outputs.get(event.call_id, ("", 0.0))
                output = (output + event.text)[-LIVE_OUTPUT:]
                if time.monotonic() - sent > LIVE_OUTPUT_INTERVAL:
                    sent = time.monotonic()
                    yield calls.describe_progress(event.call_id, output)
                self._outputs[event.call_id] = output, sent
            case events.ToolFinished():
                self._outputs.pop(event.call_id, None)
                yield calls.describe_end(event, self._actions.pop(event.call_id, None))

    def end_open_calls(self) -> Iterator[Update]:
        """End the calls that a crash left open, which a client would show as running for ever."""
        for call_id in list(self._actions):
            yield from self._translate_calls(
                events.ToolFinished(call_id=call_id, state="interrupted")
            )


def _make_message(text: str) -> Update:
    """Return Markdown as an agent message, in a paragraph of its own."""
    return _make_chunk(f"\n\n{text.strip()}\n\n", thought=False)


def _escape_markdown(text: str) -> str:
    """Escape text so that Markdown shows it as it is, with its line breaks."""
    return _MARKUP.sub(r"\\\g<0>", text).replace("\n", "  \n")


def _format_result(result: events.Result, *, text_sent: bool) -> str:
    outcome = f"**{_escape_markdown(result.summary or result.status.capitalize())}**"
    parts = [" · ".join([outcome, *map(_escape_markdown, result.caveats)])]
    if not text_sent and result.text not in (result.summary, *result.questions):
        parts.append(_escape_markdown(result.text))
    if result.questions:
        parts.append(
            "\n".join(f"{n}. {_escape_markdown(q)}" for n, q in enumerate(result.questions, 1))
        )
        parts.append("Answer in your next message.")
        if result.review and result.review.due_failures:
            parts.append("Or send /later to put the failing rules off, or /waive and then /retry.")
    if result.owed:
        parts.append(f"Owed before publishing: {_escape_markdown(', '.join(result.owed))}.")
    if result.pending:
        parts.append("The change has not passed review, and is part of the next one.")
    return "\n\n".join(filter(None, parts))


def _make_chunk(text: str, *, thought: bool) -> Update:
    kind = schema.AgentThoughtChunk if thought else schema.AgentMessageChunk
    return kind(content=_make_text_block(text))


def _make_text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=escape_controls(text))
