"""What happens when the agent wants to stop: a review, then a block or a word to the user."""

import asyncio
import time
from contextlib import suppress

from delta_core.base.prompts import prompt
from delta_core.base.providers import split_model_name
from delta_core.base.schema.changes import Snapshot
from delta_core.base.schema.report import Report
from delta_core.base.secrets import redact
from delta_core.base.text import escape_controls
from delta_core.changes.gaps import find_gap
from delta_core.conversation.flow.failed_rounds import FailedRounds
from delta_core.conversation.flow.readiness import check_readiness
from delta_core.conversation.owed import list_failures
from delta_core.conversation.runner import end_request
from delta_core.conversation.runtime import Runtime
from delta_core.conversation.work_review import make_result, review_pending_change
from delta_core.errors import DeltaError
from delta_core.events import AgentMessage, Result
from delta_core.hosts.hooks import turn
from delta_core.hosts.hooks.authorship import digest_text
from delta_core.hosts.hooks.claude_mod import MOD_MODEL
from delta_core.hosts.hooks.dialect import Answer, Dialect, HookEvent
from delta_core.hosts.hooks.open_session import OpenSession, explain_error
from delta_core.review.report.feedback import write_feedback

_NOTHING_CHANGED = "Answered: nothing changed"
_TURN_CHANGED_NOTHING = "This turn changed nothing."
_REPEAT_SECONDS = 10
_STILL_PENDING = (
    "The change stays pending, and publishing stays held. "
    "To publish it anyway, send the prompt `delta: override`."
)
_HOW_TO_SET_ASIDE = (
    "To put these rules off until publishing, send the prompt `delta: later`. "
    "To waive a rule, send the prompt `delta: waive ID REASON`."
)
_HOW_TO_PAY = (
    "The change stays pending, and publishing waits until the agent has done this, "
    "or you send the prompt `delta: waive ID REASON`."
)


async def handle_stop(
    opened: OpenSession, dialect: Dialect, event: HookEvent, deadline: float
) -> Answer:
    """Reviews the pending change, if there is one. The model must answer by `deadline`."""
    if _follows_users_command(opened, event):
        return Answer()
    await turn.join_turn(opened, has_worked=True)
    if event.awaits_subagents:
        return Answer(message="Delta: the review waits until the subagents have finished.")
    await turn.end_work(opened)
    opened.session.working = False
    # From here on, a job that outlives the turn makes later edits uncertain, not the user's.
    opened.pending.outside_agent_has_jobs = (lambda: True) if event.has_jobs else None
    if event.text:
        opened.log.emit(AgentMessage(text=event.text))
    try:
        return await _judge_change(opened, dialect, event, deadline)
    except asyncio.CancelledError:
        await _conclude(opened, Result(status="unreviewed", summary="Unreviewed: out of time"))
        raise
    except Exception as error:
        cause = redact(explain_error(error))
        await _conclude(opened, Result(status="unreviewed", summary="Unreviewed", text=cause))
        return Answer(message=f"Delta: the agent's work is unreviewed. {cause} {_STILL_PENDING}")


async def _judge_change(
    opened: OpenSession, dialect: Dialect, event: HookEvent, deadline: float
) -> Answer:
    """Answers a stop whose turn has been closed. It asks a model only if there is new work."""
    session, pending, reply = opened.session, opened.pending, event.text
    change = await pending.change()
    if not change or (change.empty and not change.unseen):
        await _conclude(opened, Result(status="answered", summary=_NOTHING_CHANGED, text=reply))
        return Answer()
    if event.aborted:
        await _conclude(opened, Result(status="cancelled", summary="Interrupted"))
        return Answer(message=f"Delta: the interrupted work is unreviewed. {_STILL_PENDING}")
    if _is_second_firing(opened, event, change.after):
        await turn.begin_work(opened)
        session.last_stop["repeated"] = True
        return Answer(*session.last_stop["answer"])
    session.last_stop = {}

    digest = await pending.digest(change)
    turn_changed_nothing = digest == session.work_at_prompt
    has_failed_as_it_is = opened.state.change.failing and opened.state.change.judged == change.after
    if turn_changed_nothing and has_failed_as_it_is:
        result = Result(status="answered", summary=_NOTHING_CHANGED, text=reply)
        await end_request(opened.log, pending, result)
        return Answer(message=_describe_debt(opened, _TURN_CHANGED_NOTHING))

    async with opened.open_runtime(deadline) as runtime:
        runtime.packer.start()
        report = await review_pending_change(runtime)
        pause_cost = runtime.project.settings.pause_cost
        would_block = report.status == "rejected" and not turn_changed_nothing
        question = await _find_question(runtime, reply) if would_block else ""
    if question:
        # The agent's program may wake it before the user has answered.
        session.work_at_prompt = digest
    elif would_block:
        return await _reject(opened, dialect, report, pause_cost)
    return await _let_stop(opened, report, reply, question)


async def _let_stop(opened: OpenSession, report: Report, reply: str, question: str) -> Answer:
    """Ends the request, and tells the user how its review came out.

    Rejected work gets here if the agent has a `question` for the user, or changed nothing.
    """
    if report.status == "rejected":
        questions = [question] if question else []
        result = Result(status="needs_input", summary="Not approved", questions=questions)
        await _conclude(opened, result)
        why = "The agent needs your answer." if question else _TURN_CHANGED_NOTHING
        flags = [f"Blocking: {flag.text}" for flag in report.flags if flag.blocking]
        return Answer(message=_describe_debt(opened, " ".join([why, *flags])))
    result = make_result(report, reply)
    await _conclude(opened, result)
    if result.status == "deferred":
        return Answer(message=_describe_debt(opened, f"{result.summary}."))
    if result.status != "unreviewed":
        return Answer(message="\n".join([f"Delta: {result.summary}.", *report.caveats]))
    check_faults = [rule.reason for rule in report.unsettled if rule.by == "check"]
    causes = [*report.notes, *dict.fromkeys(check_faults)]
    parts = [f"Delta: the agent's work is unreviewed. {report.summary}.", *causes, _STILL_PENDING]
    return Answer(message=" ".join(parts))


async def handle_end(opened: OpenSession, event: HookEvent) -> None:
    """Closes a turn that the agent's exit cut short, so that later edits are the user's.

    A turn that changed something, or whose jobs still run, stays pending.
    """
    await turn.end_interrupted_work(opened)
    change = await opened.pending.change()
    if change and change.empty and not change.unseen and not event.has_jobs:
        await _conclude(opened, Result(status="answered", summary=_NOTHING_CHANGED))


def _follows_users_command(opened: OpenSession, event: HookEvent) -> bool:
    """Whether the agent only commented on a command that the user ran, as with `!ls`.

    Such a turn has an id of its own, but no prompt and no tool call.
    """
    session = opened.session
    if session.working or session.unfollowed or find_gap(session.root):
        return False
    return bool(session.prompt_id and event.prompt_id) and event.prompt_id != session.prompt_id


async def _find_question(runtime: Runtime, reply: str) -> str:
    """What the agent must hear from the user before it can go on. "" if there is nothing."""
    if not reply:
        return ""
    models = runtime.project.settings.models
    # A hook may reach only the reviewer's provider, and the work must go to no other.
    is_beside_reviewer = split_model_name(models.fast)[0] is split_model_name(models.reviewer)[0]
    model = models.fast if is_beside_reviewer and models.reviewer != MOD_MODEL else models.reviewer
    # The rejection stands whatever goes wrong here, such as a budget that has run out.
    with suppress(DeltaError):
        readiness = await check_readiness(runtime, model, reply, quiet=True)
        if readiness.state == "needs_user":
            return readiness.reason.strip() or "How should the agent go on?"
    return ""


def _describe_debt(opened: OpenSession, lead: str) -> str:
    """Tells the user all that the change still fails, when the agent is not sent back for it."""
    failing = opened.state.change.failing
    if not failing:
        return f"Delta: {lead} {_STILL_PENDING}"
    return f"Delta: {lead} Owed before publishing:\n{list_failures(failing)}\n{_HOW_TO_PAY}"


def _is_second_firing(opened: OpenSession, event: HookEvent, now: Snapshot) -> bool:
    """Whether a second copy of the hook is asking about the stop that was just blocked."""
    last, report = opened.session.last_stop, opened.state.request.report
    if not last or last.get("repeated") or event.continued:
        return False
    is_recent = time.time() - last["at"] < _REPEAT_SECONDS
    was_blocked = bool(Answer(*last["answer"]).objection)
    return is_recent and was_blocked and report is not None and report.snapshot == now


async def _reject(
    opened: OpenSession, dialect: Dialect, report: Report, pause_cost: float
) -> Answer:
    """Sends the agent back to work, unless that has stopped helping."""
    session = opened.session
    rounds = FailedRounds.model_validate(session.rounds)
    cause = rounds.count(report, opened.state.usage.cost_usd, pause_cost)
    session.rounds = rounds.model_dump(mode="json")
    if not cause and dialect.max_blocks and rounds.total > dialect.max_blocks:
        cause = f"{dialect.title} allows only {dialect.max_blocks} revisions in a row."
    failing = ", ".join(rule.id for rule in report.due_failures)
    summary = f"{report.summary} (failing: {failing})" if failing else report.summary
    if cause:
        result = Result(status="needs_input", summary="Not approved", questions=[cause])
        await _conclude(opened, result)
        rules = f" Failing rules: {failing}." if failing else ""
        verdict = f"Delta: the change is not approved. {cause}{rules}"
        return Answer(message=f"{verdict} {_HOW_TO_SET_ASIDE} {_STILL_PENDING}")
    # A hooked agent knows of no stages, and must learn who is speaking.
    task = prompt("conversation/revise", lead="Delta:", feedback=write_feedback(report))
    feedback = opened.fit_objection(task)
    session.feedback = digest_text(escape_controls(redact(feedback)))
    await turn.begin_work(opened)
    message = f"Delta: {summary}. The agent is revising."
    if failing and rounds.total == 1:
        message += "\nIf this is only a draft, send the prompt `delta: later`."
    return Answer(objection=feedback, message=message)


async def _conclude(opened: OpenSession, result: Result) -> None:
    """Ends the request, and the change with it if it has passed or is empty."""
    pending, tracker = opened.pending, opened.pending.tracker
    if tracker and result.status == "answered":
        pending.end(await tracker.describe_recorded())
    await end_request(opened.log, pending, result)
    if tracker and not result.pending and pending.has_jobs():
        await turn.follow_jobs(opened)
