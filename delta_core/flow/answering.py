"""Triage, and the read-only answer."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

from delta_core.base.text import truncate_middle
from delta_core.flow.request import RequestContext
from delta_core.prompts import prompt


class Triage(BaseModel):
    kind: Literal["read_only", "edits"]


class AgentAnswer(NamedTuple):
    """The reply to a read-only request, and whether its commands changed files after all."""

    text: str
    changed_files: bool


async def is_read_only(request: RequestContext) -> bool:
    """Triages the request. In doubt it is not read-only, since a plan is the safe route."""
    state = request.progress
    text = prompt(
        "triage_input",
        earlier=state.earlier or "(none)",
        request=truncate_middle(state.whole, 20_000),
    )
    verdict = await request.ask_model(
        "triage", request.runtime.project.settings.models.fast, text, Triage
    )
    return verdict is not None and verdict.kind == "read_only"


async def answer(request: RequestContext) -> AgentAnswer | None:
    """Lets the agent answer. None means that it reached for an edit tool, and needs a plan."""
    before = await _work_so_far(request)
    turn = await request.run_turn("answer", prompt("answer"))
    if turn.stop_reason == "wants_to_edit":
        request.log.inform("This needs edits after all, so it gets a plan first.")
        return None
    return AgentAnswer(turn.reply, changed_files=await _work_so_far(request) != before)


async def _work_so_far(request: RequestContext) -> object:
    change = await request.runtime.pending.change()
    return (change.files, change.commits, change.notes) if change and not change.empty else None
