"""The answer to a read-only request."""

from typing import NamedTuple

from delta_core.base.prompts import prompt
from delta_core.conversation.flow.request import RequestContext


class AgentAnswer(NamedTuple):
    """The reply to a read-only request, and whether its commands changed files after all."""

    text: str
    changed_files: bool


async def answer(request: RequestContext) -> AgentAnswer | None:
    """Lets the agent answer. None means that it reached for an edit tool after all."""
    before = await _read_work_so_far(request)
    turn = await request.run_turn("answer", prompt("conversation/answer"))
    if turn.stop_reason == "wants_to_edit":
        request.log.inform("This needs edits after all.")
        return None
    return AgentAnswer(turn.reply, changed_files=await _read_work_so_far(request) != before)


async def _read_work_so_far(request: RequestContext) -> object:
    change = await request.runtime.pending.change()
    return (change.files, change.commits, change.notes) if change and not change.empty else None
