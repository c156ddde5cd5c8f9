"""Every call that an agent makes is shown, permitted, snapshotted and recorded here."""

import os
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from delta_core.agents.base import TurnStage
from delta_core.bench import Bench
from delta_core.endings import Stop, WantsToEdit, needs_user
from delta_core.entries import NoteLeft, NotesTaken, StepTaken
from delta_core.events import (
    Choice,
    Event,
    QuestionAnswered,
    QuestionAsked,
    ToolFinished,
    ToolOutput,
    ToolStarted,
)
from delta_core.gate import consent
from delta_core.gate.nested import NestedRules
from delta_core.gate.repeats import Repeats
from delta_core.model.meter import OverBudget
from delta_core.review.testimony import Step
from delta_core.secrecy import redacted
from delta_core.text import clipped
from delta_core.tools.base import Action, Call, Outcome, ToolError

_SHOWN_OUTPUT = 20_000
_EVIDENCE_OUTPUT = 1500
_NO_PLAN_YET = "Edits are refused until a plan has passed review. Finish the plan first."


class Gate:
    """Implements `Host`. The stage of the turn is what makes it read-only."""

    def __init__(self, bench: Bench) -> None:
        self.stage: TurnStage = "answer"
        self.ending: Exception | None = None
        """Why the turn must end, for the pipeline to raise once it has."""
        self.unanswered: list[Action] = []
        """Calls that were refused only because there was nobody to ask."""
        self._bench = bench
        self._nested = NestedRules(bench)
        self._repeats = Repeats()
        self._admitted: list[Action] = []

    def begin_request(self) -> None:
        self.unanswered, self._repeats = [], Repeats()

    @property
    def halted(self) -> bool:
        return self.ending is not None

    def emit(self, event: Event) -> None:
        self._bench.channel.emit(event)

    def tell(self, note: str) -> None:
        self._bench.channel.record(NoteLeft(text=note))

    def take_notes(self) -> list[str]:
        if notes := self._bench.memory.notes:
            self._bench.channel.record(NotesTaken())
        return list(notes)

    def reminders(self) -> list[str]:
        return [*self._nested.given, *self._bench.memory.request.additions]

    def enter(self, paths: Iterable[str]) -> None:
        for note in self._nested.entering(paths):
            self.tell(note)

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
            if refusal := await self._refusal(call_id, action):
                outcome = Outcome(refusal, failed=True)
                finished.state = "refused"
            else:
                outcome = await self._run(call, finished, touched)
                finished.state = "failed" if outcome.failed else "done"
            finished.output = clipped(outcome.text, _SHOWN_OUTPUT)
            finished.exit_code = outcome.exit_code
        finally:
            finished.output, finished.at = redacted(finished.output), time.time()
            self._bench.channel.emit_anyway(finished)
        await self._count(action, failed=outcome.failed, changed=bool(touched))
        return outcome

    async def admit(self, call_id: str, action: Action) -> str | None:
        try:
            refusal = await self._refusal(call_id, action)
        except OverBudget as error:
            self.ending, refusal = error, str(error)
        if refusal:
            await self._count(action, failed=True, changed=False)
        elif self._changes(action):
            self._admitted.append(action)
            # A snapshot skips ignored files unless it is told which one is about to be written.
            if action.kind == "edit":
                async with self._step(action.paths):
                    pass
        return refusal

    def observed(self, action: Action, outcome: Outcome, *, asked: bool) -> None:
        written = action.paths if action.kind == "edit" and not outcome.failed else []
        self._record(action, outcome, [self._from_root(path) for path in written])
        if not asked and action.command and self._changes(action):
            self._bench.channel.warn(f"The agent ran this without asking: {action.command}")
        if times := self._repeats.count(action, failed=outcome.failed, changed=bool(written)):
            self.ending = needs_user(_repeated(action, times))

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        self._admitted = []
        async with self._step(()) as touched:
            yield
        allowed = {self._from_root(path) for action in self._admitted for path in action.paths}
        unasked = [path for path in touched if path not in allowed]
        if unasked and all(action.kind == "edit" for action in self._admitted):
            self._bench.channel.warn(
                f"The agent changed {clipped(', '.join(unasked), 400)} without asking. "
                "That is part of the review."
            )
        self.enter(touched)

    async def _refusal(self, call_id: str, action: Action) -> str | None:
        if self.halted:
            return "Not run: the turn is over."
        if action.kind == "edit" and self.stage != "execute":
            if self.stage == "answer":
                self.ending = WantsToEdit()
            return _NO_PLAN_YET
        bench, decision = self._bench, self._bench.policy.decide(action)
        refusal = await consent.prohibition(bench, action, decision)
        if not refusal and decision.verdict == "ask":
            refusal = await consent.ask_user(bench, call_id, action, decision)
            if refusal is consent.NOBODY_TO_ASK:
                self.unanswered.append(action)
        if not refusal and decision.publishes:
            refusal = await consent.hold_publishing(bench, action)
        return refusal

    async def _run(self, call: Call, finished: ToolFinished, touched: list[str]) -> Outcome:
        def on_output(text: str) -> None:
            finished.output = (finished.output + text)[-_SHOWN_OUTPUT:]
            self.emit(ToolOutput(call_id=finished.call_id, text=redacted(text)))

        action, changed, outcome = call.action, list[str](), None
        async with AsyncExitStack() as stack:
            # Registered first, so that it runs last: after the closing snapshot, even on Esc.
            stack.callback(lambda: touched.extend(changed))
            stack.callback(
                lambda: self._record(
                    action, outcome or Outcome(f"{finished.output}\n[interrupted]"), changed
                )
            )
            if self._changes(action):
                writes = action.paths if action.kind == "edit" else ()
                changed = await stack.enter_async_context(self._step(writes))
            started = time.monotonic()
            try:
                outcome = await call.run(on_output)
            except ToolError as error:
                outcome = Outcome(str(error), failed=True)
            finally:
                finished.duration_ms = round((time.monotonic() - started) * 1000)
        return outcome

    @asynccontextmanager
    async def _step(self, writes: Sequence[str]) -> AsyncIterator[list[str]]:
        tracker = await self._bench.pending.begin(self._bench.project.bar)
        async with tracker.step(writes) as touched:
            try:
                yield touched
            finally:
                self._bench.pending.note_jobs()

    def _record(self, action: Action, outcome: Outcome, changed: list[str]) -> None:
        self.enter([*action.paths, *filter(None, [action.cwd]), *changed])
        command = ""
        if action.kind == "execute":
            command = "\n".join(filter(None, (action.command or action.title, action.stdin)))
        elif action.kind == "edit" and not changed and not outcome.failed:
            # No snapshot shows an edit outside the workspace, so it is reviewed as a command.
            outside = [p for p in action.paths if self._from_root(p).startswith("../")]
            command = f"{action.tool} {outside[-1]}" if outside else ""
        if command or changed:
            output = outcome.text[-_EVIDENCE_OUTPUT:] if command else ""
            step = Step(
                command=command, exit_code=outcome.exit_code, output=output, changed=changed
            )
            acted = bool(command) and self.stage != "answer" and self._changes(action)
            self._bench.channel.record(StepTaken(step=step, acted=acted))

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
            self.tell(f"The user says: {answer.text}")

    def _changes(self, action: Action) -> bool:
        return self._bench.policy.decide(action).changes

    def _from_root(self, path: str) -> str:
        return os.path.relpath(path, self._bench.workspace.root)


def _repeated(action: Action, times: int) -> str:
    return f"The agent has made the same call {times} times ({action.title}). How should it go on?"
