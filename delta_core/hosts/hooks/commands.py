"""Decides on a command that may be forbidden or may publish, or a tool that writes to a forge."""

import asyncio
from collections.abc import Sequence

from delta_core.base.prompts import prompt
from delta_core.conversation.gate.publish_review import Hold, find_hold
from delta_core.conversation.gate.published_checkouts import (
    find_published_checkouts,
    list_unreviewed_commits,
    select_sent_files,
)
from delta_core.conversation.unreviewed_work import find_unreviewed_work
from delta_core.errors import DeltaError, UsageError
from delta_core.hosts.hooks import turn
from delta_core.hosts.hooks.claude_mod import MOD_MODEL
from delta_core.hosts.hooks.dialect import Answer, HookEvent
from delta_core.hosts.hooks.open_session import OpenSession, explain_error
from delta_core.hosts.hooks.session import Session
from delta_core.model.access import find_missing_access
from delta_core.review.checks.static import find_matching_commands
from delta_core.review.project import Project
from delta_core.shell.parse.publishing import PublishingCommands
from delta_core.shell.parse.syntax import read_script
from delta_core.shell.permissions.decision import Decision

_HOW_TO_OVERRIDE = "To publish anyway, send the prompt `delta: override`."
_MOST_UNSEEN_COMMITS = 20
_MATCHING_SECONDS = 1


def needs_judging(session: Session, command: str, decision: Decision) -> bool:
    """Whether `judge_command` could object to a command. This needs no journal."""
    if decision.publishes or decision.unclear:
        return True
    try:
        for pattern in session.forbidden_commands:
            if command and find_matching_commands(pattern, [command], _MATCHING_SECONDS):
                return True
    except TimeoutError:
        return True
    return False


def plainly_publishes(command: str, extra_publishers: Sequence[str]) -> bool:
    """Whether a command's text alone shows that it publishes. This reads no settings or state."""
    publishers = PublishingCommands(extra_publishers)
    if publishers.is_mentioned(command):
        return True
    return any(map(publishers.find_sent, read_script(command).commands))


async def judge_command(
    opened: OpenSession, event: HookEvent, decision: Decision, deadline: float
) -> Answer:
    """Refuses a forbidden command, and holds one that publishes until its review has passed."""
    command, project = event.call.command or event.call.tool, await _read_project(opened)
    if refusal := project.suite.find_refusal(command):
        return Answer(objection=refusal)
    if decision.publishes and decision.verdict == "deny":
        return Answer(objection=decision.reason)
    if not (decision.publishes or decision.unclear):
        return Answer()
    await turn.end_work(opened)
    await turn.begin_work(opened)
    if await _use_override(opened):
        return Answer(message="Delta: publishing without a passing review, as you allowed.")
    if hold := await _find_hold(opened, project, command, decision, deadline):
        summary = f"Delta held this command. {hold.summary.rstrip('.')}. {_HOW_TO_OVERRIDE}"
        return Answer(objection=opened.fit_objection(hold.reason), message=summary)
    return Answer()


async def _read_project(opened: OpenSession) -> Project:
    """The project, without its settings if they are broken, so that an override still works."""
    try:
        return await opened.read_project()
    except UsageError:
        if not (pinned := opened.state.pinned):
            raise
        return await opened.read_project(pinned.model_copy(update={"project_settings": ""}))


async def _use_override(opened: OpenSession) -> bool:
    """Whether the user's override holds for the files as they are. If so, it is marked as used."""
    session = opened.session
    if session.override and session.override != (await opened.workspace.snapshot()).tree:
        session.override = ""
        opened.log.warn("The files have changed since your override, so it has ended.")
    session.override_used = bool(session.override)
    return session.override_used


async def _find_hold(
    opened: OpenSession, project: Project, command: str, decision: Decision, deadline: float
) -> Hold | None:
    """Reviews what the command would publish. None means that it may run.

    If none of it awaits review, only a rule against the command itself can hold it.
    """
    awaits_review = await _awaits_review(opened, command, decision)
    reviewer = project.settings.models.reviewer
    has_reviewer = reviewer == MOD_MODEL or not find_missing_access(reviewer)
    if not (awaits_review or (decision.publishes and has_reviewer)):
        return None
    try:
        async with opened.open_runtime(deadline) as runtime:
            reviews = opened.state.request.reviews
            hold = await find_hold(runtime, command, decision.publications)
        report = opened.state.request.report if opened.state.request.reviews > reviews else None
        if not (hold and report and report.status == "unreviewed"):
            return hold
        cause = " ".join([f"{report.summary}.", *report.notes])
    except DeltaError as error:
        cause = explain_error(error)
    hold = Hold(f"The work is unreviewed. {cause}", prompt("hosts/hook_unreviewed", cause=cause))
    return hold if awaits_review else None


async def _awaits_review(opened: OpenSession, command: str, decision: Decision) -> bool:
    """Whether the command may send any agent's work that has not passed review."""
    workspace, tracker = opened.workspace, opened.pending.tracker
    checkouts = await asyncio.to_thread(
        find_published_checkouts, workspace, command, decision.publications
    )
    if checkouts is None or tracker is None:
        return True
    if opened.session.missed_start:
        opened.session.missed_start = False
        # The agent may have made these before its first hook. A long run of them is history.
        if len(unpushed := await workspace.list_unpushed()) <= _MOST_UNSEEN_COMMITS:
            await asyncio.to_thread(workspace.unreviewed_commits.add, unpushed)
    commits = await list_unreviewed_commits(workspace, tracker, command, checkouts)
    files = select_sent_files(workspace, checkouts)
    others = await find_unreviewed_work(workspace, files, opened.session.conversation_id)
    return any(commits.values()) or bool(others.changes) or await tracker.holds_work()
