"""How the well-known ACP agents are started, set to ask before they act where that is possible."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Mapping

from delta_core.base.environment import OWN_KEY_VARIABLE
from delta_core.base.secrets import child_environment
from delta_core.base.text import format_dollars
from delta_core.errors import UsageError
from delta_core.settings import AgentCommand, Options, Settings

# Its subagents' permission requests never reach an ACP client, so a `task` would wait for ever.
_OPENCODE_ASKS = dict.fromkeys(("edit", "bash", "read", "webfetch"), "ask") | {"task": "deny"}

# Claude Code prefers these to its own login, so Delta's key would change who pays for its work. The
# address goes with the key, or else that login would be sent to Delta's gateway.
_CLAUDE_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_CLAUDE_ENDPOINT = ("ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS")

# Installed programs only: `npx` would download code unasked, as the workspace's .npmrc directs.
PRESETS = {
    "claude": AgentCommand(command="claude-agent-acp"),
    "codex": AgentCommand(command="codex-acp", env={"INITIAL_AGENT_MODE": "read-only"}),
    "gemini": AgentCommand(command="gemini", args=["--acp"]),
    "opencode": AgentCommand(
        command="opencode", args=["acp"], env={"OPENCODE_PERMISSION": json.dumps(_OPENCODE_ASKS)}
    ),
    "vibe": AgentCommand(command="vibe-acp"),
}
# The prefixes of the variables that each program may log in with. opencode takes any provider's.
_LOGIN_PREFIXES = {
    "claude": ("ANTHROPIC_", "AWS_", "GOOGLE_"),
    "codex": ("OPENAI_", "CODEX_", "AWS_"),
    "gemini": ("GOOGLE_",),
    "vibe": (),
}
INSTALLERS = {
    "claude-agent-acp": "npm install -g @agentclientprotocol/claude-agent-acp",
    "codex-acp": "npm install -g @agentclientprotocol/codex-acp",
    "gemini": "npm install -g @google/gemini-cli",
    "opencode": "npm install -g opencode-ai",
    "vibe-acp": "uv tool install mistral-vibe",
}


def find_agent(name: str, configured: Mapping[str, AgentCommand]) -> AgentCommand | None:
    """Return the configured agent called `name`, or else the preset, or None if neither exists."""
    return configured.get(name) or PRESETS.get(name)


def refuse_outside_budget(settings: Settings, options: Options) -> None:
    """Raise `UsageError` if there is a budget, and the agent is another program.

    Such an agent calls its model by itself, so Delta can't stop it before a request.
    """
    is_named = options.agent is not None and find_agent(options.agent, settings.agents)
    if settings.max_cost is not None and (options.agent_command or is_named):
        raise UsageError(
            f"The budget of {format_dollars(settings.max_cost)} cannot be enforced, because an "
            "outside agent calls its model by itself.",
            "Use the built-in agent, or set no --max-cost, /budget or `max_cost` and limit the "
            "spending with that agent's provider.",
        )


def make_servers_ask(command: AgentCommand, servers: Iterable[str]) -> dict[str, str]:
    """Return the variables that make a preset ask before it calls a tool of these MCP servers.

    Only a call that asks can wait for the review. The other presets ask by default.
    """
    if command is not PRESETS["opencode"]:
        return {}
    permissions = dict(_OPENCODE_ASKS)
    for server in servers:
        prefix = re.sub(r"[^A-Za-z0-9_-]", "_", server)
        permissions[f"{prefix}_*"] = "ask"
    return {"OPENCODE_PERMISSION": json.dumps(permissions)}


def inherit_environment(command: AgentCommand) -> dict[str, str]:
    """Return the user's variables for an agent, less the secrets that it can't log in with.

    An agent that the user defines may need any of them, so it gets all but Delta's own key.
    """
    preset = next((name for name in _LOGIN_PREFIXES if command is PRESETS[name]), None)
    if preset is None:
        return {name: value for name, value in os.environ.items() if name != OWN_KEY_VARIABLE}
    ordinary, billing = child_environment(), list_billing_variables(command)
    inherited = {}
    for name, value in os.environ.items():
        may_inherit = name in ordinary or name.startswith(_LOGIN_PREFIXES[preset])
        if may_inherit and name not in billing:
            inherited[name] = value
    return inherited


def list_billing_variables(command: AgentCommand) -> list[str]:
    """Return the variables that would move an agent from its own login to Delta's key."""
    if command is not PRESETS["claude"] or not any(map(os.environ.get, _CLAUDE_KEYS)):
        return []
    return [name for name in (*_CLAUDE_KEYS, *_CLAUDE_ENDPOINT) if name in os.environ]


def parse_agent_command(text: str) -> AgentCommand:
    """Parse `--agent-command` as a shell would. Leading `NAME=value` words set the environment."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise UsageError(
            f"Cannot read the agent's command line: {str(error).lower()}.", "Check its quotes."
        ) from error
    env = {}
    while words and "=" in words[0] and words[0].partition("=")[0].isidentifier():
        name, _, env[name] = words.pop(0).partition("=")
    if not words or not words[0]:
        raise UsageError(
            "The agent's command line names no program.",
            "Write it like --agent-command 'opencode acp'.",
        )
    # The agent starts in the workspace, but the path was typed from here.
    typed_here = os.sep in words[0] and os.path.exists(words[0])
    program = os.path.abspath(words[0]) if typed_here else words[0]
    return AgentCommand(command=program, args=words[1:], env=env)
