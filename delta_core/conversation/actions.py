"""What a user can ask for beside a request: a review, a command, a compaction, drafts of checks."""

import secrets

from delta_core.agents.base import Agent, Turn
from delta_core.agents.builtin import BuiltinAgent
from delta_core.base.secrets import redact
from delta_core.base.text import pluralize
from delta_core.changes.sources import WorkingTree
from delta_core.events import Result, StageStarted, ToolFinished, ToolOutput, ToolStarted
from delta_core.flow.request import build_instructions, context_to_preserve
from delta_core.gate.gate import Gate
from delta_core.prompts import prompt
from delta_core.runtime.runtime import Bench
from delta_core.runtime.work_review import result_from_report, review_pending_change
from delta_core.schema.tool_calls import Action


async def review(bench: Bench) -> Result:
    """One review and no revision: of the pending change, or else of the working tree."""
    if bench.pending.tracker:
        return result_from_report(await review_pending_change(bench), "")
    bench.channel.emit(StageStarted(stage="work-review"))
    waivers = dict(bench.memory.change.waivers)
    source = WorkingTree(bench.workspace)
    return result_from_report(
        await bench.reviewer().review_work(source, None, waivers=waivers, round=1), ""
    )


async def shell(bench: Bench, gate: Gate, command: str) -> None:
    """The user's own command, so it needs no permission and is no part of the agent's change."""
    finished = ToolFinished(call_id=f"user_{secrets.token_hex(4)}", state="interrupted")
    action = Action(tool="shell", kind="execute", title=command, command=command)
    bench.channel.emit(ToolStarted(call_id=finished.call_id, action=action))
    try:
        result = await bench.sessions.execute(
            command,
            timeout=bench.settings.command_timeout,
            on_output=lambda text: bench.channel.emit(
                ToolOutput(call_id=finished.call_id, text=redact(text))
            ),
        )
        finished = ToolFinished(
            call_id=finished.call_id,
            state="failed" if result.exit_code else "done",
            output=redact(result.for_model()),
            exit_code=result.exit_code,
            duration_ms=result.duration_ms,
        )
        gate.queue_agent_note(prompt("user_command", command=command, output=finished.output))
    finally:
        bench.channel.emit_anyway(finished)


async def compact(bench: Bench, gate: Gate, agent: Agent) -> None:
    if not isinstance(agent, BuiltinAgent):
        bench.channel.inform(f"{agent.name} keeps its own history, and compacts it by itself.")
        return
    keep = context_to_preserve(bench)
    turn = Turn(
        stage="answer", prompt="", instructions=build_instructions(bench), preserve=keep, host=gate
    )
    await agent.compact(turn)


async def suggest_checks(bench: Bench) -> None:
    from delta_core.checks.suggest import draft_checks, review_drafts

    await bench.refresh()
    project = bench.project
    bench.channel.emit(StageStarted(stage="suggest"))
    drafts = await draft_checks(
        bench.model,
        bench.settings.models.reviewer,
        project.rulebook,
        project.suite,
        bench.workspace,
    )
    written = await review_drafts(drafts, bench.workspace.root, bench.channel.ask)
    bench.channel.inform(f"Added {written} of {pluralize(len(drafts), 'drafted check')}.")
    await bench.refresh()
