"""Makes the agent that the options name."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from delta_core.agent.base import Agent
from delta_core.agent.builtin import BuiltinAgent, Profile, describe_unavailable_model
from delta_core.agent.presets import PRESETS, find_agent, parse_agent_command
from delta_core.agent.tools.files import file_tools
from delta_core.agent.tools.mcp.servers import McpServers
from delta_core.agent.tools.shell import build_shell_tools
from delta_core.agent.tools.user_tools import build_progress_tool, build_question_tool
from delta_core.agent.tools.web.tool import build_web_fetch_tool
from delta_core.base.prompts import prompt
from delta_core.base.providers import DEFAULT_PROVIDER, split_model_name
from delta_core.base.schema.tool_calls import Action, Tool
from delta_core.base.secrets import is_secret_file
from delta_core.conversation.active_project import ActiveProject
from delta_core.conversation.gate.gate import Gate
from delta_core.conversation.runtime import Runtime
from delta_core.conversation.skills.library import SkillLibrary
from delta_core.errors import UsageError
from delta_core.review.untrusted_text import fence
from delta_core.settings import AgentCommand, Settings

if TYPE_CHECKING:
    from delta_core.agent.folder import AgentFolder


async def choose_agent(
    runtime: Runtime, gate: Gate, servers: McpServers, skills: SkillLibrary
) -> Agent:
    """Returns the built-in agent, an agent folder's, or an outside ACP agent."""
    options, workspace = runtime.project.options, runtime.workspace
    if options.agent_command is not None:
        command = parse_agent_command(options.agent_command)
        return _make_outside_agent(runtime, command.command.rpartition("/")[2], command)
    if options.agent is None:
        return _make_builtin_agent(runtime, gate, servers, skills, None)
    # A name wins over a folder of that name, which a cloned repository could plant.
    if named := find_agent(options.agent, runtime.project.settings.agents):
        return _make_outside_agent(runtime, options.agent, named)
    from delta_core.agent.folder import load_folder

    if folder := await asyncio.to_thread(
        load_folder, options.agent, workspace.work_dir, workspace.root
    ):
        _require_readable(runtime.project, folder)
        return _make_builtin_agent(runtime, gate, servers, skills, folder)
    names = ", ".join(sorted({*PRESETS, *runtime.project.settings.agents}))
    raise UsageError(
        f"There is no agent or agent folder called {options.agent!r}.",
        f"Give a folder that holds agent.yaml, or one of: {names}.",
    )


def _require_readable(project: ActiveProject, folder: AgentFolder) -> None:
    """The prompt's files reach the model with no call that could ask or be refused."""
    for path in folder.prompt_files:
        # The user chose the agent's own files, which may even lie in Delta's folder.
        if path.is_relative_to(folder.home) and not path.is_relative_to(project.workspace.root):
            continue
        decision = project.policy.decide(Action(tool="", kind="read", title="", paths=[str(path)]))
        if decision.verdict == "deny" or (decision.verdict == "ask" and is_secret_file(path)):
            allow = "".join(f", or allow {rule}" for rule in decision.always)
            raise UsageError(
                f"The agent {folder.name} would send {path} to the model. {decision.reason}",
                f"Take it out of the agent's context.yaml{allow}.",
            )


def _make_outside_agent(runtime: Runtime, name: str, command: AgentCommand) -> Agent:
    from delta_core.agent.outside import OutsideAgent

    project = runtime.project
    if project.sandbox:
        raise UsageError(
            f"The sandbox cannot hold {name}, which runs its commands by itself.",
            "Turn the sandbox off and use that agent's own, or use the built-in agent.",
        )
    return OutsideAgent(
        name,
        command,
        project.workspace.work_dir,
        project.settings.mcp,
        runtime.shells.find_guard_variables,
    )


def _make_builtin_agent(
    runtime: Runtime,
    gate: Gate,
    servers: McpServers,
    skills: SkillLibrary,
    folder: AgentFolder | None,
) -> Agent:
    workspace, timeout = runtime.workspace, runtime.project.settings.command_timeout
    if folder:
        own = folder.tools(runtime.shells, timeout)
    else:
        files = file_tools(
            workspace.work_dir, workspace.root, lambda p: runtime.project.policy.denies_read(p)
        )
        own = [*files, *build_shell_tools(runtime.shells, timeout), skills.make_tool()]
        # A user who cuts the shell off from the network doesn't want another way out.
        if not (sandbox := runtime.project.sandbox) or sandbox.network:
            own.append(
                build_web_fetch_tool(
                    lambda *at: runtime.project.policy.find_address_refusal(*at), fence
                )
            )

    async def tools() -> list[Tool]:
        shared = [
            build_progress_tool(gate.emit),
            build_question_tool(gate.ask),
            *await servers.tools(),
        ]
        return [*own, *(tool for tool in shared if all(tool.name != o.name for o in own))]

    if folder is None:
        return BuiltinAgent(
            runtime.log,
            runtime.project,
            runtime.model,
            Profile(
                "built-in",
                prompt("agent/agent"),
                tools,
                servers.close,
                drop_tools=servers.drop,
                list_skills=skills.describe_for_agent,
            ),
        )
    model, notices = folder.model, list(folder.notices)
    if model and not _can_run(model, runtime.project.settings):
        notices += (
            []
            if runtime.project.options.agent_model
            else [describe_unavailable_model(model, runtime.project.settings)]
        )
        model = None
    for notice in notices:
        runtime.log.warn(notice)
    limits = (folder.max_tokens, folder.max_iterations)
    return BuiltinAgent(
        runtime.log,
        runtime.project,
        runtime.model,
        Profile(
            folder.name, folder.system_prompt, tools, servers.close, model, *limits, servers.drop
        ),
    )


def _can_run(model: str, settings: Settings) -> bool:
    """Whether an agent folder's model is one that the user's provider for the agent can run."""
    provider, _ = split_model_name(model)
    if provider is not split_model_name(settings.models.agent)[0]:
        return False
    return (
        provider is not DEFAULT_PROVIDER or model.startswith("claude") or model in settings.prices
    )
