"""Whether an action may go ahead: the rules, the user's answer and the publish gate."""

import asyncio

from delta_core.events import Choice, PermissionAsked, QuestionAsked, StageStarted
from delta_core.gate.foreign_repo import publishes_elsewhere
from delta_core.permissions.decision import Decision
from delta_core.prompts import prompt
from delta_core.review.feedback import write_feedback
from delta_core.runtime.runtime import Bench
from delta_core.runtime.work_review import review_pending_change
from delta_core.schema.tool_calls import Action

NOBODY_TO_ASK = (
    "This needs the user's permission, and there is no terminal to ask on. Do not look for another "
    "way to do the same thing. Say what you need, and stop."
)


async def hard_denial(bench: Bench, action: Action, decision: Decision) -> str | None:
    """A refusal that no permission mode or answer lifts."""
    if decision.verdict == "deny":
        return decision.reason or "A deny rule forbids this."
    for text in filter(None, (action.command, action.command and action.stdin)):
        if reason := bench.project.suite.forbidden(text):
            return reason
    if decision.amends and not await _head_is_amendable(bench):
        return "You may amend only your own unpushed commits, and this is not one. Make a new one."
    return None


async def ask_user(bench: Bench, call_id: str, action: Action, decision: Decision) -> str | None:
    answer = await bench.channel.permit(
        PermissionAsked(
            call_id=call_id, action=action, reason=decision.reason, always=list(decision.always)
        )
    )
    if answer is None:
        return NOBODY_TO_ASK
    if answer.choice == "reject":
        reason = f" Their reason: {answer.reason}" if answer.reason else ""
        return f"The user refused this call.{reason}\nDo not do the same thing by another route."
    if answer.choice == "always" and decision.always:
        bench.policy.saved.add(decision.always)
    return None


async def review_before_publish(bench: Bench, action: Action) -> str | None:
    """Reviews the work now, since what is published cannot be revised afterwards."""
    command = action.script
    if await asyncio.to_thread(publishes_elsewhere, bench.workspace, action):
        why = "It may run in another repository, which Delta cannot review."
        return None if await _overridden(bench, command, why) else prompt("publish_elsewhere")
    stage = bench.memory.request.stage
    report = await review_pending_change(bench, publishing=command)
    if stage:
        bench.channel.emit(
            StageStarted(stage=stage.stage, attempt=stage.attempt, limit=stage.limit)
        )
    if report.passed or await _overridden(bench, command, report.summary):
        return None
    return prompt("publish_refused", summary=report.summary, feedback=write_feedback(report))


async def _overridden(bench: Bench, command: str, summary: str) -> bool:
    if bench.policy.mode == "auto":
        return False
    question = QuestionAsked(
        kind="publish",
        text=f"This command would publish work that has not passed review. {summary}",
        detail=command,
        choices=[
            Choice(id="revise", label="Send the agent back to fix it"),
            Choice(id="override", label="Publish anyway"),
        ],
    )
    answer = await bench.channel.ask(question)
    return answer is not None and answer.choice == "override"


async def _head_is_amendable(bench: Bench) -> bool:
    change = await bench.pending.change()
    own = bench.memory.own_commits | {commit.id for commit in (change.commits if change else ())}
    head = await bench.workspace.head()
    return head in own and head in await bench.workspace.unpushed()
