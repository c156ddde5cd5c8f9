"""Makes the agent that the options name."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from delta_core.agents.base import Agent
from delta_core.agents.builtin import BuiltinAgent, Profile, unavailable_model
from delta_core.agents.presets import PRESETS, find_agent, from_command_line
from delta_core.base.secrets import is_secret_file
from delta_core.errors import UsageError
from delta_core.gate.gate import Gate
from delta_core.prompts import prompt
from delta_core.runtime.runtime import Bench
from delta_core.schema.tool_calls import Action, Tool
from delta_core.settings import AgentCommand
from delta_core.tools.files import file_tools
from delta_core.tools.mcp.servers import McpServers
from delta_core.tools.progress import progress_tool
from delta_core.tools.question import question_tool
from delta_core.tools.shell import shell_tools

if TYPE_CHECKING:
    from delta_core.agents.folder import AgentFolder


async def choose_agent(bench: Bench, gate: Gate) -> Agent:
    options, workspace = bench.options, bench.workspace
    if options.agent_command is not None:
        command = from_command_line(options.agent_command)
        return _outside(bench, command.command.rpartition("/")[2], command)
    if options.agent is None:
        return _builtin(bench, gate, None)
    # A name wins over a folder of that name, which a cloned repository could plant.
    if named := find_agent(options.agent, bench.settings.agents):
        return _outside(bench, options.agent, named)
    from delta_core.agents.folder import load_folder

    if folder := await asyncio.to_thread(
        load_folder, options.agent, workspace.work_dir, workspace.root
    ):
        _require_readable(bench, folder)
        return _builtin(bench, gate, folder)
    names = ", ".join(sorted({*PRESETS, *bench.settings.agents}))
    raise UsageError(
        f"There is no agent or agent folder called {options.agent!r}.",
        f"Give a folder that holds agent.yaml, or one of: {names}.",
    )


def _require_readable(bench: Bench, folder: AgentFolder) -> None:
    """The prompt's files reach the model with no call that could ask or be refused."""
    for path in folder.prompt_files:
        # The user chose the agent's own files, which may even lie in Delta's folder.
        if path.is_relative_to(folder.home) and not path.is_relative_to(bench.workspace.root):
            continue
        decision = bench.policy.decide(Action(tool="", kind="read", title="", paths=[str(path)]))
        if decision.verdict == "deny" or (decision.verdict == "ask" and is_secret_file(path)):
            allow = "".join(f", or allow {rule}" for rule in decision.always)
            raise UsageError(
                f"The agent {folder.name} would send {path} to the model. {decision.reason}",
                f"Take it out of the agent's context.yaml{allow}.",
            )


def _outside(bench: Bench, name: str, command: AgentCommand) -> Agent:
    from delta_core.agents.outside import OutsideAgent

    if bench.sandbox:
        raise UsageError(
            f"The sandbox cannot hold {name}, which runs its commands by itself.",
            "Turn the sandbox off and use that agent's own, or use the built-in agent.",
        )
    return OutsideAgent(name, command, bench.workspace.work_dir, bench.settings.mcp)


def _builtin(bench: Bench, gate: Gate, folder: AgentFolder | None) -> Agent:
    workspace, timeout = bench.workspace, bench.settings.command_timeout
    servers = McpServers(bench.settings.mcp, workspace.work_dir, bench.channel.emit)
    if folder:
        own = folder.tools(bench.sessions, timeout)
    else:
        files = file_tools(
            workspace.work_dir, workspace.root, lambda p: bench.policy.denies_read(p)
        )
        own = [*files, *shell_tools(bench.sessions, timeout)]

    async def tools() -> list[Tool]:
        shared = [progress_tool(gate.emit), question_tool(gate.ask), *await servers.tools()]
        return [*own, *(tool for tool in shared if all(tool.name != o.name for o in own))]

    if folder is None:
        return BuiltinAgent(bench, Profile("built-in", prompt("agent"), tools, servers.close))
    model, notices = folder.model, list(folder.notices)
    if model and not model.startswith("claude") and model not in bench.settings.prices:
        notices += [] if bench.options.agent_model else [unavailable_model(model, bench)]
        model = None
    for notice in notices:
        bench.channel.warn(notice)
    limits = (folder.max_tokens, folder.max_iterations)
    return BuiltinAgent(
        bench, Profile(folder.name, folder.system_prompt, tools, servers.close, model, *limits)
    )
