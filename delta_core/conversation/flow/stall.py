"""Revising has no limit, so Delta asks the user when it can't help or isn't helping."""

from delta_core.agent.stop import Stop, needs_user
from delta_core.base.schema.report import Report
from delta_core.conversation.flow.failed_rounds import FailedRounds
from delta_core.conversation.flow.request import RequestContext
from delta_core.conversation.flow.setting_aside import NO_REASON, offer_to_set_aside, set_aside
from delta_core.conversation.waivers import record_waiver
from delta_core.errors import UsageError
from delta_core.events import Choice, QuestionAsked


class StallWatch:
    """Notices when the revisions of one request have stopped making progress."""

    def __init__(self, request: RequestContext) -> None:
        self._request = request
        self._rounds = FailedRounds(cost_at_pause=request.cost_at_start)

    def count_failure(self, report: Report) -> str | None:
        """Counts a failed round. Returns why to pause, or None if revising should go on."""
        runtime = self._request.runtime
        pause_cost = runtime.project.settings.pause_cost
        return self._rounds.count(report, runtime.model.usage.cost_usd, pause_cost)

    async def ask(self, cause: str, report: Report) -> None:
        """Asks the user how to go on, and passes on guidance or a waiver. Raises `Stop` to stop."""
        request = self._request
        waivers = {f"waive:{rule.id}": rule.id for rule in report.failures}
        # A precedent never overrules a check, so none is offered for a check's failure.
        rulings = {f"never:{rule.id}": rule.id for rule in report.failures if rule.by == "model"}
        due = [rule.id for rule in report.due_failures]
        choices = [
            Choice(id="continue", label="Go on"),
            Choice(id="guide", label="Give guidance", prompt="What should the agent do?"),
            *(Choice(id=k, label=f"Waive rule {v}", prompt="Why?") for k, v in waivers.items()),
            *(
                Choice(id=k, label=f"Never a violation of {v}", prompt="What is allowed, and why?")
                for k, v in rulings.items()
            ),
            Choice(id="stop", label="Stop"),
            *offer_to_set_aside(due),
        ]
        text = f"{cause} Go on, give guidance, waive a rule, or stop?"
        answer = await request.log.ask(QuestionAsked(kind="stall", text=text, choices=choices))
        if answer is None:
            raise needs_user(text, text=request.progress.reply)
        if answer.choice == "stop":
            raise Stop("rejected", report.summary, text=request.progress.reply)
        if answer.choice in rulings:
            try:
                project = request.runtime.project
                await project.set_precedent(rulings[answer.choice], answer.text, has_work=True)
            except UsageError as error:
                request.log.warn(str(error))
                await self.ask(cause, report)
        elif answer.choice in waivers:
            reason = answer.text.strip() or NO_REASON
            rulebook = request.runtime.project.rulebook
            record_waiver(request.log, rulebook, waivers[answer.choice], reason)
        elif not await set_aside(request, due, answer) and answer.text:
            request.gate.queue_agent_note(f"The user says: {answer.text}")
        self._rounds.go_on(request.runtime.model.usage.cost_usd)
