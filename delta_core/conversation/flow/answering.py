"""The answer to a read-only request."""

from typing import NamedTuple

from delta_core.base.prompts import prompt
from delta_core.conversation.flow.request import RequestContext


class AgentAnswer(NamedTuple):
    """The reply to a read-only request, and whether its commands changed files after all."""

    text: str
    changed_files: bool


async def answer(request: RequestContext, before: str) -> AgentAnswer | None:
    """Lets the agent answer. None means that it reached for an edit tool after all.

    `before` is the digest of the pending change.
    """
    turn = await request.run_turn("answer", prompt("conversation/answer"))
    if turn.stop_reason == "wants_to_edit":
        request.log.inform("This needs edits after all.")
        return None
    pending = request.runtime.pending
    change = await pending.change()
    has_work = change is not None and not change.empty
    return AgentAnswer(turn.reply, has_work and await pending.digest(change) != before)
