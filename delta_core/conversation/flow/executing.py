"""The stages in which the agent acts: it answers a question, or works until it is ready."""

from functools import partial
from typing import NamedTuple

from delta_core.agent.host import needs_user
from delta_core.base.prompts import prompt
from delta_core.conversation.flow.overlap import overlap
from delta_core.conversation.flow.readiness import check_readiness
from delta_core.conversation.flow.request import RequestContext
from delta_core.conversation.work_review import rehearse_review
from delta_core.events import Result
from delta_core.model.base import Model

MAX_NUDGES = 3


class AgentAnswer(NamedTuple):
    """The reply to a read-only request, and whether its commands changed files after all."""

    text: str
    changed_files: bool


async def answer(request: RequestContext, before: str) -> AgentAnswer | None:
    """Lets the agent answer. None means that it reached for an edit tool after all.

    `before` is the digest that the pending change had when the request began.
    """
    turn = await request.run_turn("answer", prompt("conversation/answer"))
    if turn.stop_reason == "wants_to_edit":
        request.log.inform("This needs edits after all.")
        return None
    pending = request.runtime.pending
    change = await pending.change()
    is_pending = change is not None and not change.empty
    return AgentAnswer(turn.reply, is_pending and await pending.digest(change) != before)


async def execute(request: RequestContext, task: str) -> None:
    """Has the agent work until there is something to review, or nudging it has not helped."""
    for _ in range(1 + MAX_NUDGES):
        reply = (await request.run_turn("execute", task, request.progress.reviews + 1)).reply
        fast = request.runtime.project.settings.models.fast
        checking = check_readiness(request.runtime, fast, reply)
        reviewing = partial(_rehearse_review, request)
        readiness = await overlap(request.runtime, checking, next_stage=reviewing)
        if readiness.state == "needs_user":
            texts = [readiness.reason.strip(), _explain_how_to_allow(request)]
            questions = [text for text in texts if text] or ["How should the agent go on?"]
            raise needs_user(*questions, text=reply)
        if readiness.state == "ready" or request.unanswered:
            return
        task = prompt("conversation/unfinished", reason=readiness.reason)


async def _rehearse_review(request: RequestContext, model: Model) -> None:
    if await has_work(request):
        await rehearse_review(request.runtime, model)


async def has_work(request: RequestContext) -> bool:
    """Whether the agent did anything that needs a review."""
    pending = request.runtime.pending
    # A command needs a review whatever the files show, so this saves a snapshot.
    if pending.tracker and request.runtime.state.change.acted:
        return True
    return pending.needs_review(await pending.change())


def conclude_without_change(request: RequestContext) -> Result:
    """Returns the result of a request in which the agent changed nothing."""
    if hint := _explain_how_to_allow(request):
        return needs_user(hint, text=request.progress.reply).result
    return Result(
        status="answered", summary="Answered: nothing changed", text=request.progress.reply
    )


def _explain_how_to_allow(request: RequestContext) -> str:
    """A hint if a call was refused only because there was nobody to ask, and otherwise empty."""
    if not request.unanswered:
        return ""
    title = request.unanswered[0].title
    return (
        f"A call needed permission and there was nobody to ask ({title}). "
        "Run this in a terminal, or pass --allow RULE, --permissions edits or -y."
    )
