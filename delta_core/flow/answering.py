"""Triage, and the read-only answer."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

from delta_core.base.text import truncate_middle
from delta_core.flow.request import RequestContext
from delta_core.prompts import prompt
from delta_core.runtime.stop import WantsToEdit


class Triage(BaseModel):
    kind: Literal["read_only", "edits"]


class AgentAnswer(NamedTuple):
    text: str
    changed_files: bool


async def is_read_only(request: RequestContext) -> bool:
    state = request.state
    text = prompt(
        "triage_input",
        earlier=state.earlier or "(none)",
        request=truncate_middle(state.whole, 20_000),
    )
    verdict = await request.ask_model("triage", request.bench.settings.models.fast, text, Triage)
    return verdict is not None and verdict.kind == "read_only"


async def answer(request: RequestContext) -> AgentAnswer | None:
    """The agent's answer, or None if it reached for an edit tool."""
    before = await _work_so_far(request)
    try:
        text = await request.turn("answer", prompt("answer"))
    except WantsToEdit:
        request.channel.inform("This needs edits after all, so it gets a plan first.")
        return None
    return AgentAnswer(text, changed_files=await _work_so_far(request) != before)


async def _work_so_far(request: RequestContext) -> object:
    change = await request.bench.pending.change()
    return (change.files, change.commits, change.notes) if change and not change.empty else None
