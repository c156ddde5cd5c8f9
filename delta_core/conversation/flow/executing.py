"""Execution, and the readiness check when the agent stops."""

from functools import partial

from delta_core.agent.stop import needs_user
from delta_core.base.prompts import prompt
from delta_core.conversation.flow.overlap import overlap
from delta_core.conversation.flow.readiness import check_readiness
from delta_core.conversation.flow.request import RequestContext
from delta_core.conversation.work_review import rehearse_review
from delta_core.events import Result
from delta_core.model.base import Model

MAX_NUDGES = 3


async def execute(request: RequestContext, task: str) -> None:
    """Has the agent work until there is something to review, or nudging it has not helped."""
    for _ in range(1 + MAX_NUDGES):
        reply = (await request.run_turn("execute", task, request.progress.reviews + 1)).reply
        fast = request.runtime.project.settings.models.fast
        checking = check_readiness(request.runtime, fast, reply)
        reviewing = partial(_rehearse_review, request)
        readiness = await overlap(request.runtime, checking, next_stage=reviewing)
        if readiness.state == "needs_user":
            asked = [*filter(None, [readiness.reason.strip(), _explain_how_to_allow(request)])]
            raise needs_user(*asked or ["How should the agent go on?"], text=reply)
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
    if not request.unanswered:
        return ""
    title = request.unanswered[0].title
    return (
        f"A call needed permission and there was nobody to ask ({title}). "
        "Run this in a terminal, or pass --allow RULE, --permissions edits or -y."
    )
