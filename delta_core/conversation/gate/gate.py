"""Every call that an agent makes is shown, permitted, snapshotted and recorded here."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, nullcontext
from typing import Literal

from delta_core.agent.host import Refusal, Stop, TurnResult, TurnStage, needs_user, over_budget
from delta_core.base.schema.command_result import list_pipe_failures
from delta_core.base.schema.tool_calls import Action, Call, Outcome, ToolError
from delta_core.base.secrets import redact
from delta_core.base.text import truncate_middle
from delta_core.conversation.gate.approval import Approver
from delta_core.conversation.gate.nested_rules import NestedRules
from delta_core.conversation.gate.repeats import Repeats
from delta_core.conversation.gate.step_recorder import StepRecorder
from delta_core.conversation.journal.entries import NoteLeft, NotesTaken
from delta_core.conversation.runtime import Runtime
from delta_core.events import (
    Choice,
    Event,
    QuestionAnswered,
    QuestionAsked,
    ToolFinished,
    ToolOutput,
    ToolStarted,
)
from delta_core.model.meter import OverBudget
from delta_core.shell.permissions.decision import Decision

_SHOWN_OUTPUT = 20_000
_NO_PLAN_YET = "Edits are refused until a plan has passed review. Finish the plan first."


class Gate:
    """The `Host` of every turn. It refuses edits unless the turn's stage is `execute`."""

    def __init__(self, runtime: Runtime) -> None:
        self._log = log = runtime.log
        self._project = project = runtime.project
        self._approver = Approver(runtime)
        self._shells = runtime.shells
        self._shells.guard_pushes(runtime.workspace.repository, self._approver)
        self._steps = StepRecorder(log, project, runtime.pending)
        self._nested = NestedRules(project)
        self._repeats = Repeats()
        self._stage: TurnStage = "answer"
        self._stop_reason: Literal["finished", "wants_to_edit"] | Stop = "finished"
        self._unanswered: list[Action] = []
        self._admitted: list[Action] = []

    def begin_request(self) -> None:
        """Forgets the calls that earlier requests repeated."""
        self._repeats = Repeats()

    async def run_turn(self, stage: TurnStage, work: Callable[[], Awaitable[str]]) -> TurnResult:
        """Lets `work`, which returns the agent's last message, make calls as `stage` allows."""
        self._stage, self._stop_reason, self._unanswered = stage, "finished", []
        self._steps.answering = stage == "answer"
        self._approver.in_turn = True
        try:
            reply = await work()
        finally:
            self._approver.in_turn = False
            await self._shells.stop_push_reviews()
        return TurnResult(reply, self._stop_reason, self._unanswered)

    @property
    def halted(self) -> bool:
        """Whether the turn is over, so that further calls are refused."""
        return self._stop_reason != "finished"

    def halt(self, stop: Stop) -> None:
        """Ends the turn, for this reason."""
        self._stop_reason = stop

    def emit(self, event: Event) -> None:
        """Records an event, and shows it to the user."""
        self._log.emit(event)

    def queue_agent_note(self, note: str) -> None:
        """Leaves a note that the agent gets at its next step."""
        self._log.record(NoteLeft(text=note))

    def take_notes(self) -> list[str]:
        """Returns the notes that wait for the agent, and clears them."""
        if notes := self._log.state.notes:
            self._log.record(NotesTaken())
        return list(notes)

    def list_reminders(self) -> list[str]:
        """What the agent must be told again after its history is summarised."""
        return [*self._nested.given, *self._log.state.request.additions]

    def announce_rules_for(self, paths: Iterable[str]) -> None:
        """Queues the rules that govern `paths` and that the agent has not been given yet."""
        for note in self._nested.take_new_notes(paths):
            self.queue_agent_note(note)

    async def ask(self, question: QuestionAsked) -> QuestionAnswered | None:
        """Puts the agent's question to the user. With nobody to answer, the request ends on it."""
        answer = await self._log.ask(question)
        if answer is None:
            self.halt(needs_user(question.text))
        return answer

    async def perform(self, call_id: str, call: Call) -> Outcome:
        """Runs a call of the built-in agent's, unless it is refused."""
        action, touched = call.action, list[str]()
        finished = ToolFinished(call_id=call_id, state="interrupted")
        self.emit(ToolStarted(call_id=call_id, action=action))
        try:
            decision = await self._decide(action)
            if refusal := await self._find_refusal(call_id, action, decision):
                outcome = Outcome(refusal.text, failed=True, refused_because=refusal.reason)
                finished.state = "refused"
            else:
                outcome, touched = await self._run(call, finished, decision.changes)
                finished.state = "failed" if outcome.failed else "done"
            finished.output = truncate_middle(redact(outcome.text), _SHOWN_OUTPUT)
            finished.exit_code = outcome.exit_code
            finished.pipe_failures = list_pipe_failures(outcome.piped)
        finally:
            finished.output, finished.at = redact(finished.output), time.time()
            self._log.emit_anyway(finished)
        if await self._project.add_rules_in_view():
            self.announce_rules_for([*action.paths, *touched])
        await self._stop_if_repeating(action, failed=outcome.failed, changed=bool(touched))
        return outcome

    async def admit(self, call_id: str, action: Action) -> Refusal | None:
        """Decides on a call that an outside agent asks to make. None lets it go ahead."""
        decision = await self._decide(action)
        try:
            refusal = await self._find_refusal(call_id, action, decision)
        except OverBudget as error:
            self.halt(over_budget(error))
            refusal = Refusal(str(error), "budget")
        if refusal:
            await self._stop_if_repeating(action, failed=True, changed=False)
        elif decision.changes:
            self._admitted.append(action)
            await self._steps.expect(action)
        return refusal

    def record_outside_call(self, action: Action, outcome: Outcome, *, asked: bool) -> None:
        """Records a call that an outside agent has made, whether or not it `asked` first."""
        written = action.paths if action.kind == "edit" and not outcome.failed else []
        changes = self._project.policy.decide(action).changes
        self._record(action, outcome, list(map(self._steps.make_relative, written)), changes)
        if not asked and action.command and changes:
            self._log.warn(f"The agent ran this without asking: {action.command}")
        if times := self._repeats.count(action, failed=outcome.failed, changed=bool(written)):
            self.halt(needs_user(_describe_repeats(action, times)))

    @asynccontextmanager
    async def watch_turn(self, has_jobs: Callable[[], bool]) -> AsyncIterator[None]:
        """Takes snapshots around an outside agent's turn."""
        self._admitted, touched = [], list[str]()
        try:
            async with self._steps.watch_turn(
                has_jobs, working=self._stage == "execute"
            ) as touched:
                yield
        finally:
            self._report_unasked(touched)
            self.announce_rules_for(touched)

    def _report_unasked(self, touched: list[str]) -> None:
        allowed: set[str] = set()
        for action in self._admitted:
            allowed.update(map(self._steps.make_relative, action.paths))
        unasked = [path for path in touched if path not in allowed]
        if unasked and all(action.kind == "edit" for action in self._admitted):
            who = "The agent" if self._stage == "execute" else "You or the agent"
            self._log.warn(
                f"{who} changed {truncate_middle(', '.join(unasked), 400)} without asking. "
                "That is part of the review."
            )

    async def _decide(self, action: Action) -> Decision:
        return await asyncio.to_thread(self._project.policy.decide, action)

    async def _find_refusal(
        self, call_id: str, action: Action, decision: Decision
    ) -> Refusal | None:
        if self.halted:
            return Refusal("Not run: the turn is over.", "stage")
        if action.kind == "edit" and self._stage != "execute":
            if self._stage == "answer":
                self._stop_reason = "wants_to_edit"
            return Refusal(_NO_PLAN_YET, "stage")
        refusal = await self._approver.find_refusal(call_id, action, decision)
        if refusal and refusal.kind == "nobody_to_ask":
            self._unanswered.append(action)
        return refusal

    async def _run(
        self, call: Call, finished: ToolFinished, changes: bool
    ) -> tuple[Outcome, list[str]]:
        """Runs a permitted call, and returns its outcome and the files that it changed."""

        def on_output(text: str) -> None:
            finished.output = redact(finished.output + text)[-_SHOWN_OUTPUT:]
            self.emit(ToolOutput(call_id=finished.call_id, text=redact(text)))

        action, changed, outcome, started = call.action, list[str](), None, None
        snapshots = self._steps.watch_call(action)
        try:
            async with snapshots if changes else nullcontext(changed) as changed:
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

    async def _stop_if_repeating(self, action: Action, *, failed: bool, changed: bool) -> None:
        times = self._repeats.count(action, failed=failed, changed=changed)
        if not times or self.halted:
            return
        choices = [
            Choice(id="continue", label="Let it go on"),
            Choice(id="guide", label="Give guidance", prompt="What should it do instead?"),
            Choice(id="stop", label="Stop"),
        ]
        question = QuestionAsked(
            kind="stall", text=_describe_repeats(action, times), choices=choices
        )
        answer = await self.ask(question)
        if answer and answer.choice == "stop":
            self.halt(Stop("cancelled", "Stopped"))
        elif answer and answer.text:
            self.queue_agent_note(f"The user says: {answer.text}")


def _describe_repeats(action: Action, times: int) -> str:
    return f"The agent has made the same call {times} times ({action.title}). How should it go on?"
