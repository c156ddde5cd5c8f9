"""What a user can ask for beside a request, such as a review, a shell command or an export."""

import os
import secrets
from pathlib import Path

from delta_core.agent.base import Agent, Turn
from delta_core.agent.builtin import BuiltinAgent
from delta_core.agent.compaction import FULL
from delta_core.agent.tools.mcp.servers import McpServers
from delta_core.base.prompts import prompt
from delta_core.base.schema.command_result import list_pipe_failures
from delta_core.base.schema.tool_calls import Action
from delta_core.base.secrets import redact
from delta_core.base.storage import private_dir, project_dir
from delta_core.base.text import pluralize, replace_surrogates
from delta_core.changes.sources import WorkingTree
from delta_core.conversation.flow.request import build_instructions, context_to_preserve
from delta_core.conversation.gate.gate import Gate
from delta_core.conversation.journal import history
from delta_core.conversation.journal.export import export_markdown
from delta_core.conversation.runtime import Runtime
from delta_core.conversation.work_review import make_result, review_pending_change
from delta_core.errors import UsageError
from delta_core.events import Result, StageStarted, ToolFinished, ToolOutput, ToolStarted
from delta_core.review.reviewers import review_existing_change


async def review(runtime: Runtime) -> Result:
    """Reviews the pending change once, or else the working tree."""
    if runtime.pending.tracker:
        return make_result(await review_pending_change(runtime), "")
    runtime.log.emit(StageStarted(stage="work-review"))
    waivers = dict(runtime.state.change.waivers)
    project, source = runtime.project.current, WorkingTree(runtime.workspace)
    report = await review_existing_change(
        project,
        runtime.model,
        runtime.log.emit,
        source,
        waivers,
        fresh=runtime.project.options.fresh,
    )
    return make_result(report, "")


async def shell(runtime: Runtime, gate: Gate, command: str) -> None:
    """Runs the user's own command, which needs no permission and is not the agent's work."""
    finished = ToolFinished(call_id=f"user_{secrets.token_hex(4)}", state="interrupted")
    action = Action(tool="shell", kind="execute", title=command, command=command)
    runtime.log.emit(ToolStarted(call_id=finished.call_id, action=action))
    try:
        result = await runtime.shells.execute(
            command,
            timeout=runtime.project.settings.command_timeout,
            on_output=lambda text: runtime.log.emit(
                ToolOutput(call_id=finished.call_id, text=redact(text))
            ),
        )
        finished = ToolFinished(
            call_id=finished.call_id,
            state="failed" if result.exit_code else "done",
            output=redact(result.for_model()),
            exit_code=result.exit_code,
            pipe_failures=list_pipe_failures(result.piped),
            duration_ms=result.duration_ms,
        )
        gate.queue_agent_note(
            prompt("conversation/user_command", command=command, output=finished.output)
        )
    finally:
        runtime.log.emit_anyway(finished)


async def compact(runtime: Runtime, gate: Gate, agent: Agent) -> None:
    """Summarises the built-in agent's history."""
    if not isinstance(agent, BuiltinAgent):
        runtime.log.inform(f"{agent.name} keeps its own history, and compacts it by itself.")
        return
    await agent.compact(_make_idle_turn(runtime, gate))


def _make_idle_turn(runtime: Runtime, gate: Gate) -> Turn:
    """Returns a turn with no prompt, for work on the agent's history between its turns."""
    return Turn(
        stage="answer",
        prompt="",
        instructions=build_instructions(runtime.project),
        preserve=context_to_preserve(runtime.state),
        host=gate,
    )


async def suggest_checks(runtime: Runtime) -> None:
    """Drafts checks, asks about each, and puts the accepted ones in force."""
    from delta_core.review.checks.suggest import draft_checks, review_drafts

    await runtime.project.refresh()
    project = runtime.project
    runtime.log.emit(StageStarted(stage="suggest"))
    drafts = await draft_checks(
        runtime.model,
        runtime.project.settings.models.reviewer,
        project.rulebook,
        project.suite,
        runtime.workspace,
    )
    written = await review_drafts(drafts, runtime.workspace.root, runtime.log.ask)
    runtime.log.inform(f"Added {written} of {pluralize(len(drafts), 'drafted check')}.")
    await runtime.project.refresh()


async def describe_context(runtime: Runtime, gate: Gate, agent: Agent) -> str:
    """Returns a table of what fills the agent's context window."""
    if not isinstance(agent, BuiltinAgent):
        return f"{agent.name} keeps its own history, so Delta cannot say what is in it."
    parts, window = await agent.measure_context(_make_idle_turn(runtime, gate))
    used = sum(parts.values())
    rows = {name: tokens for name, tokens in parts.items() if tokens}
    rows["Free"] = max(window - used, 0)
    lines = [f"Context: about {used:,} of {window:,} tokens"]
    for name, tokens in rows.items():
        lines.append(f"{name:<22}{tokens:>10,}{tokens / window:>8.1%}")
    lines.append(f"Delta compacts at {FULL:.0%}. /compact does it now.")
    return "\n".join(lines)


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
