"""Triage: what kind of request this is, and whether it needs a plan of its own."""

from typing import Literal

from pydantic import BaseModel

from delta_core.base.prompts import prompt
from delta_core.base.text import truncate_middle
from delta_core.conversation.flow.overlap import overlap
from delta_core.conversation.flow.request import RequestContext
from delta_core.events import PlanningSkipped


# The model is sent this class's schema, docstring included. None means that it left a field out.
class Triage(BaseModel):
    """How to route a request."""

    kind: Literal["read_only", "edits"]
    needs_plan: bool | None = None
    goal_changed: bool | None = None


async def triage(request: RequestContext) -> Triage:
    """Asks the fast model about the request. With no answer, it takes the safe route: a plan."""
    progress, plan = request.progress, request.runtime.state.unfinished_plan
    text = prompt(
        "conversation/triage_input",
        earlier=progress.earlier or "(none)",
        request=truncate_middle(progress.whole, 20_000),
    )
    system = [prompt("conversation/triage")]
    if _may_skip_plan(request):
        system.append(prompt("conversation/triage_needs_plan"))
    if plan:
        system.append(prompt("conversation/triage_goal_changed"))
        text = f"<interrupted_plan>\n{truncate_middle(plan, 10_000)}\n</interrupted_plan>\n\n{text}"
    fast = request.runtime.project.settings.models.fast
    asking = request.runtime.ask_model("triage", fast, "\n\n".join(system), text, Triage)
    if plan or _may_skip_plan(request):
        # No new plan may be needed, so the planner's request would often be wasted.
        verdict = await asking
    else:
        planning = request.rehearse_turn("plan", prompt("conversation/plan"))
        verdict = await overlap(request.runtime, asking, next_stage=planning)
    return verdict or Triage(kind="edits", needs_plan=True, goal_changed=True)


def skip_planning(request: RequestContext, verdict: Triage) -> str | None:
    """Returns the agent's task if it can start on it at once. None means that it must plan."""
    log = request.log
    if (plan := request.runtime.state.unfinished_plan) and not verdict.goal_changed:
        log.emit(PlanningSkipped(reason="same_plan"))
        log.inform("Going on under the plan that was already accepted.")
        return prompt("conversation/execute_corrected", plan=plan)
    # A request that was taken for a question was never weighed as an edit, so it gets a plan.
    if _may_skip_plan(request) and verdict.kind == "edits" and verdict.needs_plan is False:
        log.emit(PlanningSkipped(reason="small_request"))
        return prompt("conversation/execute_unplanned")
    return None


def _may_skip_plan(request: RequestContext) -> bool:
    """A user who approves plans wants to see one before any edit, however small."""
    settings = request.runtime.project.settings
    return settings.planning == "auto" and not settings.plan_approval
