"""Asks the user about rules that keep failing, and carries out "later" and "waive these".

Revising has no limit, so Delta pauses when more of it can't help or isn't helping.
"""

from collections.abc import Sequence

from delta_core.agent.host import Stop, needs_user
from delta_core.base.schema.report import Report
from delta_core.conversation.flow.failed_rounds import FailedRounds
from delta_core.conversation.flow.request import RequestContext
from delta_core.conversation.owed import name_rules, record_deferral
from delta_core.conversation.waivers import record_waiver
from delta_core.errors import UsageError
from delta_core.events import Choice, QuestionAnswered, QuestionAsked

_NO_REASON = "The user gave no reason."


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
        ]
        for choice_id, rule_id in waivers.items():
            choices.append(Choice(id=choice_id, label=f"Waive rule {rule_id}", prompt="Why?"))
        for choice_id, rule_id in rulings.items():
            label = f"Never a violation of {rule_id}"
            choices.append(Choice(id=choice_id, label=label, prompt="What is allowed, and why?"))
        choices += [Choice(id="stop", label="Stop"), *offer_to_set_aside(due)]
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
            reason = answer.text.strip() or _NO_REASON
            rulebook = request.runtime.project.rulebook
            record_waiver(request.log, rulebook, waivers[answer.choice], reason)
        elif not await set_aside(request, due, answer) and answer.text:
            request.gate.queue_agent_note(f"The user says: {answer.text}")
        self._rounds.go_on(request.runtime.model.usage.cost_usd)


def offer_to_set_aside(ids: Sequence[str]) -> list[Choice]:
    """The choices "later" and "waive these" for the rules with these ids, if there are any."""
    if not ids:
        return []
    return [
        Choice(id="later", label="Later, before publishing"),
        Choice(id="waive", label="Waive these", prompt=f"Why waive {name_rules(ids)}?"),
    ]


async def set_aside(request: RequestContext, ids: Sequence[str], answer: QuestionAnswered) -> bool:
    """Carries out an answer of "later" or "waive these". Returns False for any other answer.

    Typed words set nothing aside, but if they begin with the name of a choice, the user is asked
    whether they meant it.
    """
    choices = offer_to_set_aside(ids)
    first_word = answer.text.strip().partition(" ")[0].strip(".,:!").casefold()
    is_typed = answer.choice in (None, "guide")
    if is_typed and any(first_word == choice.id for choice in choices):
        question = QuestionAsked(
            kind="stall",
            text=f"Set {name_rules(ids)} aside?",
            choices=[*choices, Choice(id="no", label="No, send my words to the agent")],
        )
        answer = await request.log.ask(question) or answer
    rulebook = request.runtime.project.rulebook
    if not any(answer.choice == choice.id for choice in choices):
        return False
    if answer.choice == "later":
        record_deferral(request.log, rulebook, ids)
    else:
        for rule_id in ids:
            record_waiver(request.log, rulebook, rule_id, answer.text.strip() or _NO_REASON)
    return True
