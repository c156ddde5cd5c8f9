"""Every call that an agent makes is shown, permitted, snapshotted and recorded here."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, nullcontext

from delta_core.base.secrets import redact
from delta_core.base.text import truncate_middle
from delta_core.events import (
    Choice,
    Event,
    QuestionAnswered,
    QuestionAsked,
    ToolFinished,
    ToolOutput,
    ToolStarted,
)
from delta_core.gate import approval
from delta_core.gate.host import TurnStage
from delta_core.gate.nested_rules import NestedRules
from delta_core.gate.repeats import Repeats
from delta_core.gate.step_recorder import StepRecorder
from delta_core.journal.entries import NoteLeft, NotesTaken
from delta_core.model.meter import OverBudget
from delta_core.permissions.decision import Decision
from delta_core.runtime.runtime import Bench
from delta_core.runtime.stop import Stop, WantsToEdit, needs_user
from delta_core.schema.tool_calls import Action, Call, Outcome, ToolError

_SHOWN_OUTPUT = 20_000
_NO_PLAN_YET = "Edits are refused until a plan has passed review. Finish the plan first."


class Gate:
    """Implements `Host`. The stage of the turn is what makes it read-only."""

    def __init__(self, bench: Bench) -> None:
        self.ending: Exception | None = None
        """Why the turn must end, for the pipeline to raise once it has."""
        self.unanswered: list[Action] = []
        """Calls that were refused only because there was nobody to ask."""
        self._bench = bench
        self._stage: TurnStage = "answer"
        self._steps = StepRecorder(bench)
        self._nested = NestedRules(bench)
        self._repeats = Repeats()
        self._admitted: list[Action] = []

    def begin_request(self) -> None:
        self.unanswered, self._repeats = [], Repeats()

    def begin_turn(self, stage: TurnStage) -> None:
        self._stage, self.ending = stage, None
        self._steps.answering = stage == "answer"

    @property
    def halted(self) -> bool:
        return self.ending is not None

    def emit(self, event: Event) -> None:
        self._bench.channel.emit(event)

    def queue_agent_note(self, note: str) -> None:
        self._bench.channel.record(NoteLeft(text=note))

    def take_notes(self) -> list[str]:
        if notes := self._bench.memory.notes:
            self._bench.channel.record(NotesTaken())
        return list(notes)

    def reminders(self) -> list[str]:
        return [*self._nested.given, *self._bench.memory.request.additions]

    def announce_rules_for(self, paths: Iterable[str]) -> None:
        for note in self._nested.entering(paths):
            self.queue_agent_note(note)

    async def ask(self, question: QuestionAsked) -> QuestionAnswered | None:
        """With nobody to answer, the turn ends and the question goes to the user."""
        answer = await self._bench.channel.ask(question)
        if answer is None:
            self.ending = needs_user(question.text)
        return answer

    async def perform(self, call_id: str, call: Call) -> Outcome:
        action, touched = call.action, list[str]()
        finished = ToolFinished(call_id=call_id, state="interrupted")
        self.emit(ToolStarted(call_id=call_id, action=action))
        try:
            decision = await self._decide(action)
            if refusal := await self._refusal(call_id, action, decision):
                outcome = Outcome(refusal, failed=True)
                finished.state = "refused"
            else:
                outcome, touched = await self._run(call, finished, decision.changes)
                finished.state = "failed" if outcome.failed else "done"
            finished.output = truncate_middle(outcome.text, _SHOWN_OUTPUT)
            finished.exit_code = outcome.exit_code
        finally:
            finished.output, finished.at = redact(finished.output), time.time()
            self._bench.channel.emit_anyway(finished)
        await self._count(action, failed=outcome.failed, changed=bool(touched))
        return outcome

    async def admit(self, call_id: str, action: Action) -> str | None:
        decision = await self._decide(action)
        try:
            refusal = await self._refusal(call_id, action, decision)
        except OverBudget as error:
            self.ending, refusal = error, str(error)
        if refusal:
            await self._count(action, failed=True, changed=False)
        elif decision.changes:
            self._admitted.append(action)
            # A snapshot skips ignored files unless it is told which one is about to be written.
            if action.kind == "edit":
                async with self._steps.watching(action.paths):
                    pass
        return refusal

    def observed(self, action: Action, outcome: Outcome, *, asked: bool) -> None:
        written = action.paths if action.kind == "edit" and not outcome.failed else []
        changes = self._bench.policy.decide(action).changes
        self._record(action, outcome, [self._steps.from_root(path) for path in written], changes)
        if not asked and action.command and changes:
            self._bench.channel.warn(f"The agent ran this without asking: {action.command}")
        if times := self._repeats.count(action, failed=outcome.failed, changed=bool(written)):
            self.ending = needs_user(_repeated(action, times))

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        self._admitted, touched = [], list[str]()
        try:
            async with self._steps.watching() as touched:
                yield
        finally:
            self._report_unasked(touched)
            self.announce_rules_for(touched)

    def _report_unasked(self, touched: list[str]) -> None:
        allowed = {
            self._steps.from_root(path) for action in self._admitted for path in action.paths
        }
        unasked = [path for path in touched if path not in allowed]
        if unasked and all(action.kind == "edit" for action in self._admitted):
            self._bench.channel.warn(
                f"The agent changed {truncate_middle(', '.join(unasked), 400)} without asking. "
                "That is part of the review."
            )

    async def _decide(self, action: Action) -> Decision:
        return await asyncio.to_thread(self._bench.policy.decide, action)

    async def _refusal(self, call_id: str, action: Action, decision: Decision) -> str | None:
        if self.halted:
            return "Not run: the turn is over."
        if action.kind == "edit" and self._stage != "execute":
            if self._stage == "answer":
                self.ending = WantsToEdit()
            return _NO_PLAN_YET
        bench = self._bench
        refusal = await approval.hard_denial(bench, action, decision)
        if not refusal and decision.verdict == "ask":
            refusal = await approval.ask_user(bench, call_id, action, decision)
            if refusal is approval.NOBODY_TO_ASK:
                self.unanswered.append(action)
        if not refusal and decision.publishes:
            refusal = await approval.review_before_publish(bench, action)
        return refusal

    async def _run(
        self, call: Call, finished: ToolFinished, changes: bool
    ) -> tuple[Outcome, list[str]]:
        """The call's outcome, and the files that it changed."""

        def on_output(text: str) -> None:
            finished.output = (finished.output + text)[-_SHOWN_OUTPUT:]
            self.emit(ToolOutput(call_id=finished.call_id, text=redact(text)))

        action, changed, outcome, started = call.action, list[str](), None, None
        writes = action.paths if action.kind == "edit" else ()
        watching = self._steps.watching(writes, action.script if action.command else "")
        try:
            async with watching if changes else nullcontext(changed) as changed:
                if changes:
                    self._steps.begin(action)
                started = time.monotonic()
                try:
                    outcome = await call.run(on_output)
                except ToolError as error:
                    outcome = Outcome(str(error), failed=True)
                finally:
                    finished.duration_ms = round((time.monotonic() - started) * 1000)
        finally:
            if started is not None:
                self._record(
                    action,
                    outcome or Outcome(f"{finished.output}\n[interrupted]"),
                    changed,
                    changes,
                )
        return outcome, changed

    def _record(self, action: Action, outcome: Outcome, changed: list[str], changes: bool) -> None:
        self._steps.record(action, outcome, changed, changes)
        self.announce_rules_for([*action.paths, *filter(None, [action.cwd]), *changed])

    async def _count(self, action: Action, *, failed: bool, changed: bool) -> None:
        times = self._repeats.count(action, failed=failed, changed=changed)
        if not times or self.halted:
            return
        choices = [
            Choice(id="continue", label="Let it go on"),
            Choice(id="guide", label="Give guidance", prompt="What should it do instead?"),
            Choice(id="stop", label="Stop"),
        ]
        question = QuestionAsked(kind="stall", text=_repeated(action, times), choices=choices)
        answer = await self.ask(question)
        if answer and answer.choice == "stop":
            self.ending = Stop("cancelled", "Stopped")
        elif answer and answer.text:
            self.queue_agent_note(f"The user says: {answer.text}")


def _repeated(action: Action, times: int) -> str:
    return f"The agent has made the same call {times} times ({action.title}). How should it go on?"
