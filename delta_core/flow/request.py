"""One request on its way through the stages."""

import platform
from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel

from delta_core.agents.base import Agent, Image, Turn
from delta_core.events import StageStarted
from delta_core.gate.gate import Gate
from delta_core.gate.host import TurnStage
from delta_core.gate.nested_rules import home_rules
from delta_core.model import structured
from delta_core.model.base import ModelError, ModelRequest
from delta_core.prompts import prompt
from delta_core.review.feedback import write_feedback
from delta_core.rules.render import render
from delta_core.runtime.runtime import Bench
from delta_core.schema.report import Report
from delta_core.schema.tokens import ModelStage

M = TypeVar("M", bound=BaseModel)


class RequestContext:
    def __init__(self, bench: Bench, agent: Agent, gate: Gate, images: Sequence[Image]) -> None:
        self.bench = bench
        self.gate = gate
        self.channel = bench.channel
        self.state = bench.memory.request
        self.cost_at_start = bench.model.usage.cost_usd
        self._agent = agent
        self._images = images
        self._introduced = False
        gate.begin_request()

    def has_waived_all(self, report: Report) -> bool:
        waivers = self.bench.memory.change.waivers
        return bool(report.failures) and all(rule.id in waivers for rule in report.failures)

    async def turn(
        self, stage: TurnStage, text: str, attempt: int = 1, limit: int | None = None
    ) -> str:
        """Lets the agent work until it stops, and returns its last message."""
        self.channel.emit(StageStarted(stage=stage, attempt=attempt, limit=limit))
        if not self._introduced:
            text = prompt("request", request=self.state.whole, task=text)
        turn = Turn(
            stage=stage,
            prompt=text,
            instructions=build_instructions(self.bench),
            preserve=context_to_preserve(self.bench),
            plan=self.state.plan,
            earlier=self.state.earlier,
            images=() if self._introduced else self._images,
            host=self.gate,
        )
        self._introduced = True
        self.gate.begin_turn(stage)
        reply = await self._agent.take_turn(turn)
        if self.gate.ending:
            raise self.gate.ending
        return reply

    async def ask_model(
        self, stage: ModelStage, model: str, text: str, schema: type[M]
    ) -> M | None:
        """A short structured answer, or None. Each caller has a safe way on without one."""
        self.channel.emit(StageStarted(stage=stage))
        request = ModelRequest(
            stage=stage,
            model=model,
            system=prompt(stage),
            messages=[{"role": "user", "content": text}],
            max_tokens=8000,
            effort="low",
        )
        try:
            return await structured.ask(self.bench.model, request, schema)
        except ModelError as error:
            self.channel.warn(f"Going on without {stage}. {error.cause}")
            return None


def build_instructions(bench: Bench) -> str:
    """Nothing in here varies between turns, since the prompt cache depends on that."""
    return prompt(
        "instructions",
        work_dir=bench.workspace.work_dir,
        root=bench.workspace.root,
        system=platform.system(),
        rules=render(home_rules(bench)),
    )


def context_to_preserve(bench: Bench) -> str:
    state = bench.memory.request
    parts = {
        "request": "\n\n".join(bench.memory.requests),
        "accepted_plan": state.plan,
        "open_feedback": write_feedback(state.report)
        if state.report and not state.report.passed
        else "",
    }
    return "\n\n".join(f"<{name}>\n{text}\n</{name}>" for name, text in parts.items() if text)
