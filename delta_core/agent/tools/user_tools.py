"""The tools that speak to the user: `update_plan` ticks off steps, and `ask_user` asks."""

from typing import Literal

from pydantic import BaseModel, Field

from delta_core.agent.tools.typed import tool
from delta_core.base.prompts import prompt
from delta_core.base.schema.tool_calls import Action, Call, OnOutput, Outcome, Tool
from delta_core.events import Choice, Emit, PlanProgress, QuestionAsked
from delta_core.frontend import Ask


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


class AskUser(BaseModel):
    """The arguments of `ask_user`."""

    question: str = Field(min_length=1, description="One question that can be read by itself.")
    options: list[str] = Field([], description="The likely answers, if there are just a few.")


def build_question_tool(ask: Ask) -> Tool:
    """Builds the `ask_user` tool, which puts its question through `ask`."""

    async def prepare(arguments: AskUser) -> Call:
        options = {str(number): text for number, text in enumerate(arguments.options, 1)}
        choices = [Choice(id=key, label=text) for key, text in options.items()]
        if choices:
            choices.append(Choice(id="other", label="Something else", prompt="Your answer"))

        async def run(_: OnOutput) -> Outcome:
            answer = await ask(
                QuestionAsked(kind="agent", text=arguments.question, choices=choices)
            )
            if answer is None:
                return Outcome("The question was passed on. The user's next message answers it.")
            return Outcome(f"The user answered: {options.get(answer.choice or '', answer.text)}")

        return Call(Action(tool="ask_user", kind="other", title=arguments.question), run)

    return tool("ask_user", prompt("agent/tool_ask_user"), AskUser, prepare)
