"""The two answers that set failing rules aside at a question: "later" and "waive these"."""

from collections.abc import Sequence

from delta_core.conversation.flow.request import RequestContext
from delta_core.conversation.owed import name_rules, record_deferral
from delta_core.conversation.waivers import record_waiver
from delta_core.events import Choice, QuestionAnswered, QuestionAsked

NO_REASON = "The user gave no reason."


def offer_to_set_aside(ids: Sequence[str]) -> list[Choice]:
    """The choices for a question about these rules. There are none without any rules."""
    if not ids:
        return []
    return [
        Choice(id="later", label="Later, before publishing"),
        Choice(id="waive", label="Waive these", prompt=f"Why waive {name_rules(ids)}?"),
    ]


async def set_aside(request: RequestContext, ids: Sequence[str], answer: QuestionAnswered) -> bool:
    """Carries out the answer if it is one of those choices, and returns whether it was.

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
            record_waiver(request.log, rulebook, rule_id, answer.text.strip() or NO_REASON)
    return True
