"""Asks a model why an agent has stopped: it is done, it gave up early, or it needs the user."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from delta_core.base.prompts import prompt
from delta_core.base.text import truncate_middle
from delta_core.conversation.runtime import Runtime
from delta_core.conversation.work_review import describe_request

_STEPS_SHOWN = 40


class Readiness(BaseModel):
    """What happens after the agent stops."""

    # Some models skip an optional field that comes before a required one, so the schema demands
    # the reason. A reply that lacks it is still read.
    model_config = ConfigDict(json_schema_extra={"required": ["reason", "state"]})

    reason: str = ""
    state: Literal["ready", "unfinished", "needs_user"]


async def check_readiness(
    runtime: Runtime, model: str, reply: str, *, quiet: bool = False
) -> Readiness:
    """Asks `model` about the agent's last message. With no answer, the work counts as ready."""
    # A secret that has been cut short is no longer recognised, so masking comes first.
    mask = runtime.workspace.secret_lines.mask_commands
    steps = []
    for step in runtime.state.change.steps[-_STEPS_SHOWN:]:
        if step.command:
            command = truncate_middle(mask(step.command), 300)
            steps.append(f"$ {command} ({step.describe_ending()})")
        else:
            steps.append(f"{step.by_user or 'edited'} {step.changed}")
    text = prompt(
        "conversation/readiness_input",
        request=truncate_middle(describe_request(runtime.state), 20_000),
        plan=runtime.state.request.plan or "(none)",
        steps="\n".join(steps) or "(none)",
        reply=truncate_middle(mask(reply), 10_000) or "(none)",
    )
    system = prompt("conversation/readiness")
    readiness = await runtime.ask_model("readiness", model, system, text, Readiness, quiet=quiet)
    return readiness or Readiness(state="ready")
