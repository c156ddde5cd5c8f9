"""Follows a hooked agent's turn as one step of the pending change, across many processes."""

import asyncio
import json
import os
from contextlib import suppress
from pathlib import Path

from delta_core.base.rule_sources import is_near_rules
from delta_core.base.storage import project_dir
from delta_core.changes.edit_log import EditLog
from delta_core.changes.sources import WorkingTree
from delta_core.changes.tracker import Tracker
from delta_core.changes.tracker_state import TrackerDetails, TrackerState
from delta_core.errors import UsageError
from delta_core.events import StageStarted, ToolFinished, ToolStarted, Usage, UserMessage
from delta_core.git import file_names
from delta_core.hooks import spool
from delta_core.hooks.command_filter import build_filter
from delta_core.hooks.open_session import OpenSession
from delta_core.hooks.quick_stop import stamp_files
from delta_core.hooks.session import Session, list_sessions
from delta_core.journal import journal
from delta_core.journal.entries import StepTaken
from delta_core.project import load_standards
from delta_core.runtime.other_changes import read_state
from delta_core.runtime.pending import locate_pending_mark
from delta_core.schema.activity import Step
from delta_core.schema.tool_calls import Action
from delta_core.settings import Settings

_STEP = "hooked turn"
_OUTPUT_KEPT = 1500
_NO_RESULT = "[The agent asked to run this. Its hooks did not say whether or how it ran.]"
_UNSEEN_REQUEST = "(The agent's hooks did not report the request.)"


async def begin_request(opened: OpenSession, text: str) -> None:
    """Records the user's prompt, and starts or continues the pending change."""
    session, pending = opened.session, opened.pending
    written = _fold_spool(opened)[0]
    if session.working and (tracker := pending.tracker):
        # The turn was interrupted at an unknown time. So its step counts as crashed, and the
        # edits since its last snapshot are reviewed, but undone only on request.
        await tracker.end_step(_STEP, written)
    # An empty change pins nothing worth keeping, and the user may have edited the rules since.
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
    if not opened.state.request.text:
        _record_request(opened, _UNSEEN_REQUEST)
    is_new = opened.last_tracked is None
    tracker = await _track(opened, opened.last_tracked if has_worked or session.working else None)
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
    opened.session.working, opened.session.unchanged = True, {}
    attempt = opened.state.request.reviews + 1
    opened.log.emit(StageStarted(stage="execute", attempt=attempt))


async def end_work(opened: OpenSession) -> None:
    """Takes the turn's calls into the journal, and closes its step."""
    if not (tracker := opened.pending.tracker):
        return
    await _let_others_claim_edits(opened)
    written, commands = _fold_spool(opened)
    tracker.continue_step(_STEP, written, commands)
    await tracker.end_step(_STEP, written)


async def follow_jobs(opened: OpenSession) -> None:
    """Begins the next change at once, so that what a job of the agent's writes is part of it."""
    await _track(opened)


async def prepare_quick_stop(opened: OpenSession, tracked: TrackerState) -> None:
    """Notes how the files stand at `tracked`, so that a stop can see that nothing has changed.

    Call it only while nothing awaits review, and after the last write to the journal.
    """
    guards_ignored = True
    with suppress(UsageError):
        guards_ignored = bool((await opened.read_project()).make_policy().deny.edit)
    places = await asyncio.to_thread(_list_places, opened, tracked)
    path = opened.session.journal
    step_mark = EditLog(project_dir(opened.workspace.root)).locate_step_mark(tracked.began_ns)
    opened.session.unchanged = places | {
        "stamp": await asyncio.to_thread(stamp_files, places),
        "guards_ignored": guards_ignored,
        "journal_size": path.stat().st_size,
        "marks": [str(locate_pending_mark(path)), str(step_mark)],
    }


def _list_places(opened: OpenSession, tracked: TrackerState) -> dict[str, list[str]]:
    """The folders and files that a snapshot or a commit would show a change in."""
    workspace = opened.workspace
    root, repository = workspace.root, workspace.repository
    ignored = TrackerDetails.load(workspace.store, tracked).ignored
    # Git also lists a folder that only happens to hold nothing but ignored files, along with them.
    parents = {folder for path in ignored for folder in file_names.list_parents(path)}
    skipped = {path for path in ignored if path.endswith("/") and not is_near_rules(path)}
    skipped -= parents
    hidden = [
        path
        for path in workspace.trees.paths(tracked.last.tree)
        if path.startswith("../") or file_names.is_covered(path, skipped)
    ]
    git_folders = [repository.common_dir] if repository else []
    return {
        "folders": [str(root), *(str(path) for path in git_folders if path != root / ".git")],
        "skipped": [
            *(file_names.on_disk(root, path.rstrip("/")) for path in skipped),
            *(str(path / "objects") for path in git_folders),
            str(project_dir(root).parents[1]),
        ],
        "files": [file_names.on_disk(root, path) for path in hidden],
    }


def _record_request(opened: OpenSession, text: str) -> None:
    opened.log.emit(UserMessage(text=text))
    opened.state.usage = Usage()
    opened.session.rounds, opened.session.feedback, opened.session.last_stop = {}, "", {}


async def _track(opened: OpenSession, after: TrackerState | None = None) -> Tracker:
    """Applies the settings to snapshots and commands, and begins a change if none is pending."""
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
    return await opened.pending.begin(standards, after if is_stored else None)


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


def _fold_spool(opened: OpenSession) -> tuple[list[str], str]:
    """Moves the spooled calls to the journal. Returns the files that they wrote, and commands."""
    started: dict[str, Action] = {}
    with spool.drain(opened.session.folder) as rows:
        for row in spool.close_unfinished(rows):
            event = journal.parse(json.dumps(row).encode())
            if isinstance(event, ToolStarted):
                started[event.call_id] = event.action
                opened.log.emit(event)
            elif isinstance(event, ToolFinished):
                opened.log.emit(event)
        ends = {row["call_id"]: row for row in rows if row["type"] == "tool_finished"}
        for call_id, action in started.items():
            if opened.pending.tracker and (step := _make_step(opened, action, ends.get(call_id))):
                opened.log.record(StepTaken(step=step, acted=False))
        return _list_calls(opened.session, rows)


def _make_step(opened: OpenSession, action: Action, end: spool.Json | None) -> Step | None:
    """What the reviewer is told of a call. None means that the call did nothing."""
    if end and end["state"] == "refused":
        return None
    if action.command:
        output = end["output"][-_OUTPUT_KEPT:] if end else _NO_RESULT
        return Step(
            command=action.command, exit_code=end["exit_code"] if end else None, output=output
        )
    if end and end["state"] == "failed":
        return None
    return Step(changed=[os.path.relpath(path, opened.workspace.root) for path in action.paths])


def _list_calls(session: Session, rows: list[spool.Json]) -> tuple[list[str], str]:
    """The files that the calls' edit tools wrote, and their commands as one text."""
    failed = {row["call_id"] for row in rows if row.get("state") in ("failed", "refused")}
    actions = [row["action"] for row in rows if "action" in row and row["call_id"] not in failed]
    paths = [Path(path) for action in actions for path in action.get("paths", ())]
    # The agent's own plans and notes, such as those in ~/.claude, are no part of the project.
    notes = Path.home() / f".{session.agent}"
    written = [p for p in paths if p.is_relative_to(session.root) or not p.is_relative_to(notes)]
    return list(map(str, written)), "\n".join(action.get("command", "") for action in actions)


async def _let_others_claim_edits(opened: OpenSession) -> None:
    """Logs what other sessions' edit tools have written, so that it stays out of this change."""
    for other in list_sessions(opened.workspace.root):
        if not other.working or other.folder == opened.session.folder:
            continue
        written, commands = _list_calls(other, spool.read_events(other.folder))
        with suppress(UsageError):
            state = await asyncio.to_thread(read_state, other.journal) if written else None
            if state and (saved := state.change.tracker_state):
                # That session's journal is its own to write, so the new state is not kept.
                tracker = Tracker(opened.workspace, saved, lambda _: None)
                tracker.continue_step(_STEP, written, commands)
                await tracker.update()
