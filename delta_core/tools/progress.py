"""`update_plan`: ticks off the plan's steps."""

from typing import Literal

from pydantic import BaseModel, Field

from delta_core.events import Emit, PlanProgress
from delta_core.schema.tool_calls import Action, Call, OnOutput, Outcome, Tool
from delta_core.tools.typed import tool

DESCRIPTION = (
    "Show the user how far the accepted plan has got. Call it in the same reply as the tool calls "
    "that do the work, never in a reply of its own."
)


class Arguments(BaseModel):
    """The arguments of `update_plan`."""

    step: int = Field(ge=1, description="The step's position in the plan, counted from 1.")
    state: Literal["in_progress", "done", "skipped"] = "done"


def progress_tool(emit: Emit) -> Tool:
    """Builds the `update_plan` tool, which reports through `emit`."""

    async def prepare(arguments: Arguments) -> Call:
        async def run(_: OnOutput) -> Outcome:
            emit(PlanProgress(step=arguments.step, state=arguments.state))
            return Outcome("Noted.")

        title = f"Step {arguments.step} {arguments.state.replace('_', ' ')}"
        return Call(Action(tool="update_plan", kind="other", title=title), run)

    return tool("update_plan", DESCRIPTION, Arguments, prepare)
