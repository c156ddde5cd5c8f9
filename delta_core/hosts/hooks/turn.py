"""Follows a hooked agent's turn across many processes.

The turn is a step that claims no edit, and each changing call within it is a step of its own. So
what changes between the calls is uncertain.
"""

import asyncio
from contextlib import suppress

from delta_core.changes import gaps
from delta_core.changes.snapshots.limits import Oversized
from delta_core.changes.sources import WorkingTree
from delta_core.changes.timeline import Timeline
from delta_core.changes.tracker import Tracker
from delta_core.changes.tracker_state import TrackerState
from delta_core.errors import UsageError
from delta_core.events import StageStarted, Usage, UserMessage
from delta_core.hosts.hooks.calls import TURN_STEP, find_open_turn, fold_spool
from delta_core.hosts.hooks.open_session import OpenSession
from delta_core.review.project import load_standards
from delta_core.settings import Settings

_UNSEEN_REQUEST = "(The agent's hooks did not report the request.)"


async def begin_request(opened: OpenSession, text: str) -> None:
    """Records the user's prompt, and starts or continues the pending change."""
    session, pending = opened.session, opened.pending
    if session.unfollowed or gaps.find_gap(session.root):
        await _cover_gap(opened)
    await end_interrupted_work(opened)
    # An empty change pins nothing worth keeping, and the user may have edited the rules since.
    with suppress(Oversized):
        if pending.tracker:
            change = await pending.tracker.describe_recorded()
            if change.empty and not change.unseen:
                pending.end(change)
    _record_request(opened, text)
    await pending.adopt()
    earlier_work = pending.tracker
    session.work_at_prompt = ""
    await begin_work(opened)
    if earlier_work:
        session.work_at_prompt = await pending.digest(await earlier_work.describe_recorded())


async def join_turn(opened: OpenSession, *, has_worked: bool) -> None:
    """Makes sure that the turn is followed, although no prompt may have announced it.

    `has_worked` says that the agent may have changed files since it was last let stop.
    """
    session = opened.session
    open_turn = await asyncio.to_thread(find_open_turn, session)
    if session.working and opened.pending.tracker and open_turn:
        await _track(opened)
        # What a failed hook missed has happened between calls, so it is uncertain already.
        gaps.close_gap(session.root)
        return
    has_worked = has_worked or session.working or session.unfollowed
    if has_worked or opened.last_tracked is None or gaps.find_gap(session.root):
        await _cover_gap(opened)
    await begin_work(opened)


async def _cover_gap(opened: OpenSession) -> None:
    """Makes all that the agent may have done unseen part of the change, as uncertain."""
    session, workspace = opened.session, opened.workspace
    if not opened.state.request.text:
        _record_request(opened, _UNSEEN_REQUEST)
    tracker = await _track(opened, opened.last_tracked)
    if opened.last_tracked and tracker.state.began_ns == opened.last_tracked.began_ns:
        await tracker.note_gap()
    else:
        session.missed_start = True
        await _count_uncommitted_work(opened, tracker)
        if (gap := gaps.find_gap(session.root)) and workspace.repository:
            commits = await asyncio.to_thread(gap.list_commits, workspace.repository)
            await asyncio.to_thread(workspace.unreviewed_commits.add, commits)
    gaps.close_gap(session.root)


async def begin_work(opened: OpenSession) -> None:
    """Opens the turn's step, so that no edit from now on is taken for the user's."""
    tracker = await _track(opened)
    await tracker.begin_step(TURN_STEP, "reading")
    opened.session.working = True
    attempt = opened.state.request.reviews + 1
    opened.log.emit(StageStarted(stage="execute", attempt=attempt))


async def end_work(opened: OpenSession) -> None:
    """Takes the turn's calls into the journal, and closes its steps."""
    if tracker := opened.pending.tracker:
        tracker.resume_steps()
        await tracker.end_all_steps(fold_spool(opened))


async def end_interrupted_work(opened: OpenSession) -> None:
    """Closes steps that ended at an unknown time, so their last edits may be the user's."""
    written = fold_spool(opened)
    if tracker := opened.pending.tracker:
        await tracker.end_all_steps(written)


async def follow_jobs(opened: OpenSession) -> None:
    """Begins the next change at once, so that what a job of the agent's writes is part of it."""
    await _track(opened)


def _record_request(opened: OpenSession, text: str) -> None:
    opened.log.emit(UserMessage(text=text))
    opened.state.usage = Usage()
    opened.session.rounds, opened.session.feedback, opened.session.last_stop = {}, "", {}


async def _track(opened: OpenSession, after: TrackerState | None = None) -> Tracker:
    """Applies the settings to snapshots and commands, and begins a change if none is pending."""
    session = opened.session
    # This stays set if the rules can't be read or the first snapshot fails.
    session.unfollowed = opened.pending.tracker is None
    standards = opened.state.pinned or await load_standards(opened.options, opened.workspace)
    settings = Settings()
    session.checks_edits = False
    # Broken settings must not keep the work from being followed. A review reports them.
    with suppress(UsageError):
        project = await opened.read_project(standards)
        denied = project.make_policy().deny.edit
        opened.workspace.protected_files.protect(denied, standards.rulebook.files)
        settings = project.settings
        session.checks_edits = project.suite.has_file_patterns
    session.publishing = list(settings.permissions.publishing)
    session.forbidden_commands = [c.forbid_command for c in settings.checks if c.forbid_command]
    session.knows_settings = True
    # `delta clean` may have deleted the snapshots.
    is_stored = after is not None and opened.workspace.store.has(after.details)
    tracker = await opened.pending.begin(standards, after if is_stored else None)
    session.unfollowed = session.ended = False
    timeline = Timeline(opened.workspace.root)
    await asyncio.to_thread(timeline.set_status, session.conversation_id, "hooked")
    return tracker


async def _count_uncommitted_work(opened: OpenSession, tracker: Tracker) -> None:
    """Makes all that differs from HEAD part of the change, since the agent may have written it."""
    workspace = opened.workspace
    if not await workspace.head():
        opened.log.warn(
            "Delta did not see this turn begin, and there is no commit to compare with. "
            "What the agent has written so far is unreviewed."
        )
        return
    change = await WorkingTree(workspace).change()
    found = await asyncio.to_thread(workspace.trees.compare, change.before.tree, change.after.tree)
    if found:
        await tracker.note_gap({path: difference.old for path, difference in found.items()})
        opened.log.warn("Delta did not see this turn begin, so it reviews all uncommitted work.")
