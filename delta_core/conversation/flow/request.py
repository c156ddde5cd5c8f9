"""One request on its way through the stages."""

import platform
import time
from collections.abc import Sequence

from delta_core.agent.base import Agent, Turn
from delta_core.agent.builtin import BuiltinAgent
from delta_core.agent.host import Stop, TurnResult, TurnStage
from delta_core.base.prompts import prompt
from delta_core.base.schema.report import Report
from delta_core.base.schema.rulebook import BoundPrecedent
from delta_core.base.schema.tool_calls import Action, Image
from delta_core.conversation.active_project import ActiveProject
from delta_core.conversation.flow.overlap import Rehearsal
from delta_core.conversation.gate.gate import Gate
from delta_core.conversation.gate.nested_rules import find_home_rules
from delta_core.conversation.journal.state import ConversationState
from delta_core.conversation.owed import list_may_wait
from delta_core.conversation.runtime import Runtime
from delta_core.errors import DeltaError
from delta_core.events import StageStarted
from delta_core.model.base import Model
from delta_core.review.report.feedback import write_feedback
from delta_core.review.rules.render import render_for_agent
from delta_core.review.untrusted_text import fence


class RequestContext:
    """What the stages of one request share, and the way in which they give the agent a turn."""

    def __init__(self, runtime: Runtime, agent: Agent, gate: Gate, images: Sequence[Image]) -> None:
        self.runtime = runtime
        self.gate = gate
        self.log = runtime.log
        self.progress = runtime.state.request
        self.cost_at_start = runtime.model.usage.cost_usd
        self.unanswered: list[Action] = []
        """Calls that were refused only because there was nobody to ask."""
        self.asked_about: set[str] = set()
        """The ids of the rules that failed a plan, and that the user was then asked about."""
        self._agent = agent
        self._images = images
        self._introduced = False
        """Whether a turn has given the agent the request itself."""
        self._repository = ""
        gate.begin_request()

    def has_ruled_on_all(self, report: Report, earlier: Sequence[BoundPrecedent]) -> bool:
        """Whether each due failure is now set aside, or has a precedent not in `earlier`."""
        precedents = self.runtime.project.rulebook.precedents
        ruled = {precedent.rule_id for precedent in precedents if precedent not in earlier}
        ruled.update(self.runtime.state.change.waivers)
        ruled.update(list_may_wait(self.runtime.state, self.runtime.project.rulebook))
        return bool(report.due_failures) and all(rule.id in ruled for rule in report.due_failures)

    async def run_turn(
        self, stage: TurnStage, text: str, attempt: int = 1, limit: int | None = None
    ) -> TurnResult:
        """Lets the agent work until it stops. Raises `Stop` if the turn ends the request."""
        self.log.emit(StageStarted(stage=stage, attempt=attempt, limit=limit))
        turn = await self._make_turn(stage, text)
        self._introduced = True
        result = await self.gate.run_turn(stage, lambda: self._agent.take_turn(turn))
        self.unanswered += result.unanswered
        if isinstance(result.stop_reason, Stop):
            raise result.stop_reason
        return result

    def rehearse_turn(self, stage: TurnStage, text: str) -> Rehearsal:
        """Returns a rehearsal of the turn that `run_turn` would take with the same arguments.

        It does nothing for an outside agent, whose requests Delta does not send.
        """

        async def rehearse(model: Model) -> None:
            if isinstance(self._agent, BuiltinAgent):
                turn = await self._make_turn(stage, text)
                await self._agent.rehearse(turn, self.runtime.state.notes, model)

        return rehearse

    async def _make_turn(self, stage: TurnStage, text: str) -> Turn:
        if not self._introduced:
            # These change, so in the system prompt they would cost every request its cache.
            self._repository = self._repository or await _describe_repository(self.runtime)
            text = prompt(
                "conversation/request",
                date=time.strftime("%A %Y-%m-%d"),
                repository=fence("repository", self._repository),
                request=self.progress.whole,
                task=text,
            )
        return Turn(
            stage=stage,
            prompt=text,
            instructions=build_instructions(self.runtime.project),
            preserve=context_to_preserve(self.runtime.state),
            plan=self.progress.plan,
            earlier=self.progress.earlier,
            images=() if self._introduced else self._images,
            host=self.gate,
        )


async def _describe_repository(runtime: Runtime) -> str:
    """The branch, the last commits and the uncommitted files."""
    if not runtime.workspace.repository:
        return "This folder is not a git repository."
    try:
        return await runtime.workspace.recent_activity()
    except DeltaError as error:
        # A project that is past a limit of snapshots can still be asked about.
        return f"Its state could not be read. {error.cause}"


def build_instructions(project: ActiveProject) -> str:
    """Writes the system prompt. It is the same in every turn, so that it stays cached."""
    return prompt(
        "conversation/instructions",
        work_dir=project.workspace.work_dir,
        root=project.workspace.root,
        system=platform.system(),
        rules=render_for_agent(find_home_rules(project)),
    )


def context_to_preserve(conversation: ConversationState) -> str:
    """Returns what must survive a compaction word for word: request, plan and open feedback."""
    report = conversation.request.report
    parts = {
        "request": "\n\n".join(conversation.requests),
        "accepted_plan": conversation.request.plan,
        "open_feedback": write_feedback(report) if report and not report.passed else "",
    }
    return "\n\n".join(f"<{name}>\n{text}\n</{name}>" for name, text in parts.items() if text)
