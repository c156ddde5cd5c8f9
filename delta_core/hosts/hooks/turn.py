"""Follows a hooked agent's turn as one step of the pending change, across many processes."""

import asyncio
from contextlib import suppress

from delta_core.changes.snapshots.limits import Oversized
from delta_core.changes.sources import WorkingTree
from delta_core.changes.tracker import Tracker
from delta_core.changes.tracker_state import Intent, TrackerState
from delta_core.conversation.journal.state import read_conversation
from delta_core.errors import UsageError
from delta_core.events import StageStarted, Usage, UserMessage
from delta_core.hosts.hooks import spool
from delta_core.hosts.hooks.calls import fold_spool, summarize_calls
from delta_core.hosts.hooks.command_filter import build_filter
from delta_core.hosts.hooks.open_session import OpenSession
from delta_core.hosts.hooks.session import list_sessions
from delta_core.review.project import load_standards
from delta_core.settings import Settings

_STEP = "hooked turn"
_UNSEEN_REQUEST = "(The agent's hooks did not report the request.)"


async def begin_request(opened: OpenSession, text: str) -> None:
    """Records the user's prompt, and starts or continues the pending change."""
    session, pending = opened.session, opened.pending
    if session.unfollowed:
        await join_turn(opened, has_worked=True)
    written = fold_spool(opened)[0]
    if (session.working or written) and (tracker := pending.tracker):
        # The turn was interrupted at an unknown time. So its step counts as crashed, and the
        # edits since its last snapshot are reviewed, but undone only on request.
        await tracker.end_step(_STEP, written)
    # An empty change pins nothing worth keeping, and the user may have edited the rules since.
    with suppress(Oversized):
        if (change := await pending.change()) and change.empty and not change.unseen:
            pending.end(change)
    _record_request(opened, text)
    await pending.adopt()
    await begin_work(opened)


async def join_turn(opened: OpenSession, *, has_worked: bool) -> None:
    """Makes sure that the turn is followed, although no prompt may have announced it.

    `has_worked` says that the agent may have changed files since it was last let stop.
    """
    session, pending = opened.session, opened.pending
    if session.working and pending.tracker:
        await _track(opened)
        return
    has_worked = has_worked or session.working or session.unfollowed
    if not opened.state.request.text:
        _record_request(opened, _UNSEEN_REQUEST)
    is_new = opened.last_tracked is None
    tracker = await _track(opened, opened.last_tracked if has_worked else None)
    if is_new:
        session.missed_start = True
        await _count_uncommitted_work(opened, tracker)
    elif has_worked:
        # Ending a step that was never begun makes the edits since the last snapshot uncertain.
        await tracker.end_step(_STEP)
    await begin_work(opened)


async def begin_work(opened: OpenSession) -> None:
    """Opens the turn's step, so that whatever changes from now on is the agent's."""
    tracker = await _track(opened)
    tracker.continue_step(_STEP)
    await tracker.begin_step(_STEP)
    opened.session.working = True
    attempt = opened.state.request.reviews + 1
    opened.log.emit(StageStarted(stage="execute", attempt=attempt))


async def end_work(opened: OpenSession) -> None:
    """Takes the turn's calls into the journal, and closes its step."""
    if not (tracker := opened.pending.tracker):
        return
    await _let_others_claim_edits(opened)
    written, commands = fold_spool(opened)
    tracker.continue_step(_STEP, written, commands)
    await tracker.end_step(_STEP, written)


async def end_interrupted_work(opened: OpenSession) -> None:
    """Closes a step that ended at an unknown time, so its last edits may be the user's."""
    written = fold_spool(opened)[0]
    if tracker := opened.pending.tracker:
        await tracker.end_step(_STEP, written)


async def follow_command(opened: OpenSession, command: str, cwd: str) -> None:
    """Starts to follow the other worktrees that a command names, before it can change them."""
    repository, tracker = opened.workspace.repository, opened.pending.tracker
    if not (tracker and repository and repository.other_worktrees()):
        return
    await _let_others_claim_edits(opened)
    written, commands = summarize_calls(opened.session, spool.read_events(opened.session.folder))
    tracker.continue_step(_STEP, written, commands)
    await tracker.update(Intent(command=command, cwd=cwd))


async def follow_jobs(opened: OpenSession) -> None:
    """Begins the next change at once, so that what a job of the agent's writes is part of it."""
    await _track(opened)


def _record_request(opened: OpenSession, text: str) -> None:
    opened.log.emit(UserMessage(text=text))
    opened.state.usage = Usage()
    opened.session.rounds, opened.session.feedback, opened.session.last_stop = {}, "", {}


async def _track(opened: OpenSession, after: TrackerState | None = None) -> Tracker:
    """Applies the settings to snapshots and commands, and begins a change if none is pending."""
    # This stays set if the rules can't be read or the first snapshot fails.
    opened.session.unfollowed = opened.pending.tracker is None
    standards = opened.state.pinned or await load_standards(opened.options, opened.workspace)
    settings = Settings()
    # Broken settings must not keep the work from being followed. A review reports them.
    with suppress(UsageError):
        project = await opened.read_project(standards)
        denied = project.make_policy().deny.edit
        opened.workspace.protected_files.protect(denied, standards.rulebook.files)
        settings = project.settings
    forbidden = filter(None, (check.forbid_command for check in settings.checks))
    opened.session.command_filter = build_filter(settings.permissions.publishing, forbidden)
    # `delta clean` may have deleted the snapshots.
    is_stored = after is not None and opened.workspace.store.has(after.details)
    tracker = await opened.pending.begin(standards, after if is_stored else None)
    opened.session.unfollowed = False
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
        await tracker.rewind({path: difference.old for path, difference in found.items()})
        opened.log.warn("Delta did not see this turn begin, so it reviews all uncommitted work.")


async def _let_others_claim_edits(opened: OpenSession) -> None:
    """Logs what other sessions' edit tools have written, so that it stays out of this change."""
    for other in list_sessions(opened.workspace.root):
        if not other.working or other.folder == opened.session.folder:
            continue
        written, commands = summarize_calls(other, spool.read_events(other.folder))
        with suppress(UsageError):
            state = await asyncio.to_thread(read_conversation, other.journal) if written else None
            if state and (saved := state.change.tracker_state):
                # That session's journal is its own to write, so the new state is not kept.
                tracker = Tracker(opened.workspace, saved, lambda _: None)
                tracker.continue_step(_STEP, written, commands)
                await tracker.update()
