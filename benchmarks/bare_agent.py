"""The baseline for a request: the same model, tools and rules, with no plan, review or snapshot."""

import time
from pathlib import Path

from benchmarks.driving import CountingFrontend, Run, warm_model
from benchmarks.timing import require
from delta_core.agent.tools.files import file_tools
from delta_core.agent.tools.shell import build_shell_tools
from delta_core.base.prompts import prompt
from delta_core.base.schema.tool_calls import Tool
from delta_core.events import Usage
from delta_core.model.base import Message, ModelRequest, make_result_block
from delta_core.model.meter import FixedLimit, Meter
from delta_core.settings import Models
from delta_core.shell.sessions.sessions import ShellSessions


async def request(root: Path, *texts: str) -> Run:
    """Carry out the requests in one conversation, and measure the last."""
    frontend, sessions = CountingFrontend(), ShellSessions(root, root.parent)
    meter = Meter(await warm_model(), frontend.show, {}, FixedLimit(None))
    listed = [*file_tools(root, root, lambda _: False), *build_shell_tools(sessions, 60)]
    tools = {tool.name: tool for tool in listed}
    definitions = [
        {"name": t.name, "description": t.description, "input_schema": t.input_schema}
        for t in listed
    ]
    system = f"{prompt('agent/agent')}\n\n{(root / 'AGENTS.md').read_text()}"
    history: list[Message] = []
    model_request = ModelRequest(
        "execute", Models().agent, system, history, definitions, growing=True
    )
    try:
        for text in texts:
            frontend.usage, frontend.requests, began = Usage(), 0, time.perf_counter()
            history.append({"role": "user", "content": text})
            await _run_calls(meter, model_request, history, tools)
        return Run(time.perf_counter() - began, frontend.usage, frontend.requests)
    finally:
        await sessions.close()
        await meter.close()


async def _run_calls(
    meter: Meter, model_request: ModelRequest, history: list[Message], tools: dict[str, Tool]
) -> None:
    """Run the model's calls until it makes none. `model_request` sends the list `history`."""
    while True:
        reply = await meter.complete(model_request)
        history.append({"role": "assistant", "content": reply.content})
        if not reply.tool_calls:
            return
        results = []
        for block in reply.tool_calls:
            call = await tools[block["name"]].prepare(block["input"])
            outcome = await call.run(lambda _: None)
            require(not outcome.failed, f"a scripted call failed: {outcome.text}")
            results.append(make_result_block(block["id"], outcome.text, failed=False))
        history.append({"role": "user", "content": results})
