"""Turns a hooked agent's tool calls into steps of its change, events, and evidence."""

import asyncio
import hashlib
import json
import os
from pathlib import Path

from delta_core.base.schema.activity import STEP_OUTPUT_CHARS, Step
from delta_core.base.schema.tool_calls import Action
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.timeline import Timeline
from delta_core.changes.tracker import Tracker, choose_step_kind
from delta_core.changes.tracker_state import Intent, TrackerState
from delta_core.conversation.journal.codec import validate
from delta_core.conversation.journal.entries import StepTaken
from delta_core.events import ToolFinished, ToolStarted
from delta_core.hosts.hooks import spool
from delta_core.hosts.hooks.dialect import HookEvent
from delta_core.hosts.hooks.installing.agents import AGENTS
from delta_core.hosts.hooks.open_session import OpenSession
from delta_core.hosts.hooks.session import Session
from delta_core.settings import Permissions
from delta_core.shell.permissions.decision import Decision
from delta_core.shell.permissions.policy import Policy

TURN_STEP = "hooked turn"
_NO_RESULT = "[The agent asked to run this. Its hooks did not say whether or how it ran.]"


def find_open_turn(session: Session) -> TrackerState | None:
    """The session's change as the timeline has it. None means that no turn is open there."""
    change = Timeline(session.root).read_open_changes().get(session.conversation_id)
    state = change.state if change else None
    if state and any(step.name == TURN_STEP for step in state.steps):
        return state
    return None


def classify_call(session: Session, event: HookEvent) -> Decision:
    """Says whether a call changes files, and what it publishes. It blocks.

    Allow and deny rules are left to the agent's own permissions.
    """
    call = event.call
    if call.command:
        command, cwd = call.command, os.path.join(event.cwd, call.cwd)
        action = Action(tool="shell", kind="execute", title=command, command=command, cwd=cwd)
    elif call.writes_to_forge:
        sent = json.dumps(call.arguments)
        action = Action(tool=call.tool, kind="execute", title=call.tool, stdin=sent, publishes=True)
    else:
        return Decision("allow", changes=bool(call.paths))
    permissions = Permissions(publishing=session.publishing)
    return Policy(session.root, session.root, permissions).decide(action)


async def snapshot_call(
    session: Session, state: TrackerState, event: HookEvent, decision: Decision
) -> None:
    """Begins or ends the step of a call that can change files.

    `state` is from `find_open_turn`, and `decision` from `classify_call`.
    Only the timeline is written, and the journal catches up when it is next opened.
    """
    call = event.call
    cwd = os.path.join(event.cwd, call.cwd)
    paths = event.list_edited()
    intent = Intent(_drop_own_notes(session, paths), call.command, cwd)
    name = hashlib.sha256(ascii(call.id or (call.command, paths)).encode()).hexdigest()[:12]
    is_open = any(step.name == name for step in state.steps)
    changes_files = decision.changes if call.command else bool(intent.writes)
    if not (is_open or changes_files):
        return
    tracker = Tracker(await Workspace.open(session.root), state, lambda _: None)
    tracker.resume_steps()
    kind = await asyncio.to_thread(choose_step_kind, intent)
    intent = intent._replace(command=_hide_scratch_folder(session, intent.command))
    if event.moment == "before":
        await tracker.begin_step(name, kind, intent)
    elif is_open:
        await tracker.end_step(name)
    else:
        await tracker.end_unannounced_step(kind, intent)


def fold_spool(opened: OpenSession) -> list[str]:
    """Moves the spooled calls to the journal. Returns the files that their edit tools wrote."""
    started: dict[str, Action] = {}
    with spool.drain(opened.session.folder) as rows:
        for row in spool.close_unfinished(rows):
            event = validate(json.dumps(row).encode())
            if isinstance(event, ToolStarted):
                started[event.call_id] = event.action
                opened.log.emit(event)
            elif isinstance(event, ToolFinished):
                opened.log.emit(event)
        ends = {row["call_id"]: row for row in rows if row["type"] == "tool_finished"}
        for call_id, action in started.items():
            if opened.pending.tracker and (step := _make_step(opened, action, ends.get(call_id))):
                opened.log.record(StepTaken(step=step, acted=False))
        return _list_written(opened.session, rows)


def _make_step(opened: OpenSession, action: Action, end: spool.Json | None) -> Step | None:
    """What the reviewer is told of a call. None means that the call did nothing."""
    if end and end["state"] == "refused":
        return None
    if action.command and not end:
        return Step(command=action.command, exit_code=None, output=_NO_RESULT)
    if action.command and end:
        output = end["output"][-STEP_OUTPUT_CHARS:]
        return Step(command=action.command, exit_code=end["exit_code"], output=output)
    if end and end["state"] == "failed":
        return None
    return Step(changed=[os.path.relpath(path, opened.workspace.root) for path in action.paths])


def _list_written(session: Session, rows: list[spool.Json]) -> list[str]:
    failed = {row["call_id"] for row in rows if row.get("state") in ("failed", "refused")}
    paths: list[str] = []
    for row in rows:
        if "action" in row and row["call_id"] not in failed:
            paths += row["action"].get("paths", ())
    return _drop_own_notes(session, paths)


def _drop_own_notes(session: Session, paths: list[str]) -> list[str]:
    """Leaves out the agent's own plans, notes and throwaway scripts, such as those in ~/.claude."""
    agent = AGENTS[session.agent]
    folders = [folder.resolve() for folder in agent.list_own_folders()]
    return [path for path in paths if not _is_own_note(path, folders, session.root)]


def _is_own_note(path: str, own_folders: list[Path], root: Path) -> bool:
    real = Path(os.path.realpath(path))
    if real.is_relative_to(root):
        return False
    for parent in real.parents:
        if parent in own_folders:
            return True
        # Some agents keep worktrees in their own folder, and what is written there is work.
        if os.path.exists(parent / ".git"):
            return False
    return False


def _hide_scratch_folder(session: Session, command: str) -> str:
    """Puts a variable in place of the agent's scratch folder, so that no file there is followed."""
    locate = AGENTS[session.agent].locate_scratch_folder
    if not locate or session.root.is_relative_to(locate().resolve()):
        return command
    for spelling in (locate().resolve(), locate()):
        command = command.replace(f"{spelling}/", "$SCRATCH/")
    return command
