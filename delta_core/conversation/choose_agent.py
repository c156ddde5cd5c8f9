"""Makes the agent that the options name."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from delta_core.agent.base import Agent
from delta_core.agent.builtin import BuiltinAgent, Profile, describe_unavailable_model
from delta_core.agent.presets import PRESETS, find_agent, parse_agent_command, refuse_outside_budget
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
    """Raises UsageError if the folder's prompt includes a file that the agent may not read.

    Those files reach the model with no tool call, so nothing else would ask or refuse.
    """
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
    refuse_outside_budget(project.settings, project.options)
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
    """Makes an agent on Delta's own loop. A `folder` replaces its prompt and its own tools."""
    if folder:
        own_tools = folder.tools(runtime.shells, runtime.project.settings.command_timeout)
    else:
        own_tools = _build_standard_tools(runtime, skills)
    own_names = {tool.name for tool in own_tools}

    async def list_tools() -> list[Tool]:
        shared = [build_progress_tool(gate.emit), build_question_tool(gate.ask)]
        shared += await servers.tools()
        return [*own_tools, *(tool for tool in shared if tool.name not in own_names)]

    if folder:
        for notice in folder.notices:
            runtime.log.warn(notice)
        profile = Profile(
            folder.name,
            folder.system_prompt,
            list_tools,
            servers.close,
            model=_choose_folder_model(runtime, folder),
            max_tokens=folder.max_tokens,
            max_steps=folder.max_iterations,
            drop_tools=servers.drop,
        )
    else:
        profile = Profile(
            "built-in",
            prompt("agent/agent"),
            list_tools,
            servers.close,
            drop_tools=servers.drop,
            list_skills=skills.describe_for_agent,
        )
    return BuiltinAgent(runtime.log, runtime.project, runtime.model, profile)


def _build_standard_tools(runtime: Runtime, skills: SkillLibrary) -> list[Tool]:
    workspace, project = runtime.workspace, runtime.project
    # The lambdas look the policy up at each call, since it changes between requests.
    tools = [
        *file_tools(workspace.work_dir, workspace.root, lambda p: project.policy.denies_entry(p)),
        *build_shell_tools(runtime.shells, project.settings.command_timeout),
        skills.make_tool(),
    ]
    # A user who cuts the shell off from the network doesn't want another way out.
    if not project.sandbox or project.sandbox.network:
        fetch = build_web_fetch_tool(lambda *at: project.policy.find_address_refusal(*at), fence)
        tools.append(fetch)
    return tools


def _choose_folder_model(runtime: Runtime, folder: AgentFolder) -> str | None:
    """The model that an agent folder asks for. None means that the configured one is used."""
    project = runtime.project
    if not folder.model or _can_run(folder.model, project.settings):
        return folder.model
    if not project.options.agent_model:
        runtime.log.warn(describe_unavailable_model(folder.model, project.settings))
    return None


def _can_run(model: str, settings: Settings) -> bool:
    """Whether an agent folder's model is one that the user's provider for the agent can run."""
    provider, _ = split_model_name(model)
    if provider is not split_model_name(settings.models.agent)[0]:
        return False
    return (
        provider is not DEFAULT_PROVIDER or model.startswith("claude") or model in settings.prices
    )
