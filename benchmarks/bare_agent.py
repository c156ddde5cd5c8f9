"""The baseline for a request: the same model, tools and rules, with no plan, review or snapshot."""

import time
from pathlib import Path

from benchmarks.driving import Nobody, Run, warm_model
from benchmarks.timing import require
from delta_core.model.base import Message, ModelRequest, result_block
from delta_core.model.meter import Meter
from delta_core.prompts import prompt
from delta_core.settings import Models
from delta_core.shell.sessions import ShellSessions
from delta_core.tools.files import file_tools
from delta_core.tools.shell import shell_tools


async def request(root: Path, text: str) -> Run:
    nobody, sessions = Nobody(), ShellSessions(root, root.parent)
    meter = Meter(await warm_model(), nobody.show, {})
    listed = [*file_tools(root, root, lambda _: False), *shell_tools(sessions, 60)]
    tools = {tool.name: tool for tool in listed}
    definitions = [
        {"name": t.name, "description": t.description, "input_schema": t.input_schema}
        for t in listed
    ]
    system = f"{prompt('agent')}\n\n{(root / 'AGENTS.md').read_text()}"
    history: list[Message] = [{"role": "user", "content": text}]
    began = time.perf_counter()
    try:
        while True:
            reply = await meter.complete(
                ModelRequest("execute", Models().agent, system, history, definitions, growing=True)
            )
            if not reply.tool_calls:
                return Run(time.perf_counter() - began, nobody.usage)
            results = []
            for block in reply.tool_calls:
                call = await tools[block["name"]].prepare(block["input"])
                outcome = await call.run(lambda _: None)
                require(not outcome.failed, f"a scripted call failed: {outcome.text}")
                results.append(result_block(block["id"], outcome.text, failed=False))
            history.append({"role": "assistant", "content": reply.content})
            history.append({"role": "user", "content": results})
    finally:
        await sessions.close()
        await meter.close()
