"""`update_plan`: ticks off the plan's steps."""

from typing import Literal

from pydantic import BaseModel, Field

from delta_core.agent.tools.typed import tool
from delta_core.base.prompts import prompt
from delta_core.base.schema.tool_calls import Action, Call, OnOutput, Outcome, Tool
from delta_core.events import Emit, PlanProgress


class UpdatePlan(BaseModel):
    """The arguments of `update_plan`."""

    step: int = Field(ge=1, description="The step's position in the plan, counted from 1.")
    state: Literal["in_progress", "done", "skipped"] = "done"


def build_progress_tool(emit: Emit) -> Tool:
    """Builds the `update_plan` tool, which reports through `emit`."""

    async def prepare(arguments: UpdatePlan) -> Call:
        async def run(_: OnOutput) -> Outcome:
            emit(PlanProgress(step=arguments.step, state=arguments.state))
            return Outcome("Noted.")

        title = f"Step {arguments.step} {arguments.state.replace('_', ' ')}"
        return Call(Action(tool="update_plan", kind="other", title=title), run)

    return tool("update_plan", prompt("agent/tool_update_plan"), UpdatePlan, prepare)
