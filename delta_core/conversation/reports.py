"""What `/context`, `/mcp` and `/export` tell the user about a conversation."""

import os
from pathlib import Path

from delta_core.agent.base import Agent
from delta_core.agent.builtin import BuiltinAgent
from delta_core.agent.compaction import FULL
from delta_core.agent.tools.mcp.servers import McpServers
from delta_core.base.secrets import redact
from delta_core.base.storage import private_dir, project_dir
from delta_core.base.text import replace_surrogates
from delta_core.conversation.actions import make_idle_turn
from delta_core.conversation.gate.gate import Gate
from delta_core.conversation.journal import history
from delta_core.conversation.journal.export import export_markdown
from delta_core.conversation.runtime import Runtime
from delta_core.errors import UsageError


async def describe_context(runtime: Runtime, gate: Gate, agent: Agent) -> str:
    """Returns a table of what fills the agent's context window."""
    if not isinstance(agent, BuiltinAgent):
        return f"{agent.name} keeps its own history, so Delta cannot say what is in it."
    parts, window = await agent.measure_context(make_idle_turn(runtime, gate))
    used = sum(parts.values())
    rows = {name: tokens for name, tokens in parts.items() if tokens}
    rows["Free"] = max(window - used, 0)
    return "\n".join(
        [
            f"Context: about {used:,} of {window:,} tokens",
            *(f"{name:<22}{tokens:>10,}{tokens / window:>8.1%}" for name, tokens in rows.items()),
            f"Delta compacts at {FULL:.0%}. /compact does it now.",
        ]
    )


async def describe_servers(servers: McpServers, agent: Agent) -> str:
    """Returns the state and tools of each MCP server, after starting those that Delta runs."""
    if not servers.names:
        return "There are no MCP servers. Add them under `mcp` in the settings."
    if not isinstance(agent, BuiltinAgent):
        return f"{agent.name} is given these MCP servers to run: {', '.join(servers.names)}."
    return redact("\n".join(["MCP servers", *await servers.describe()]))


def export_conversation(runtime: Runtime, wanted: str) -> Path:
    """Writes the conversation as Markdown, and returns the file's path. Blocks.

    With no path `wanted`, it goes to the state folder, which keeps it out of `git status`.
    """
    root, name = runtime.workspace.root, runtime.log.journal.id
    if not runtime.state.request.number:
        raise UsageError("There is nothing to export yet.", "Send a request first.")
    markdown = export_markdown(name, history.events(root, name))
    text = replace_surrogates(runtime.workspace.secret_lines.mask(markdown))
    if wanted:
        path = runtime.workspace.work_dir / os.path.expanduser(wanted.strip("\"'"))
    else:
        path = private_dir(project_dir(root) / "exports")
    if os.path.isdir(path):
        path /= f"{name}.md"
    try:
        with path.open("x" if wanted else "w", encoding="utf-8") as file:
            file.write(f"{text}\n")
    except FileExistsError as error:
        raise UsageError(f"{path} already exists.", "Give /export another name.") from error
    except OSError as error:
        raise UsageError(
            f"Cannot write {path}: {error.strerror}.", "Give /export another path."
        ) from error
    return path
