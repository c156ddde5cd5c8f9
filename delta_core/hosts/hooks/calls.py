"""Turns the spooled tool calls into events of the journal, and evidence for the reviewer."""

import json
import os
from pathlib import Path

from delta_core.base.schema.activity import STEP_OUTPUT_CHARS, Step
from delta_core.base.schema.tool_calls import Action
from delta_core.conversation.journal.codec import validate
from delta_core.conversation.journal.entries import StepTaken
from delta_core.events import ToolFinished, ToolStarted
from delta_core.hosts.hooks import spool
from delta_core.hosts.hooks.open_session import OpenSession
from delta_core.hosts.hooks.session import Session

_NO_RESULT = "[The agent asked to run this. Its hooks did not say whether or how it ran.]"


def fold_spool(opened: OpenSession) -> tuple[list[str], str]:
    """Moves the spooled calls to the journal. Returns the files that they wrote, and commands."""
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
        return summarize_calls(opened.session, rows)


def _make_step(opened: OpenSession, action: Action, end: spool.Json | None) -> Step | None:
    """What the reviewer is told of a call. None means that the call did nothing."""
    if end and end["state"] == "refused":
        return None
    if action.command:
        output = end["output"][-STEP_OUTPUT_CHARS:] if end else _NO_RESULT
        return Step(
            command=action.command, exit_code=end["exit_code"] if end else None, output=output
        )
    if end and end["state"] == "failed":
        return None
    return Step(changed=[os.path.relpath(path, opened.workspace.root) for path in action.paths])


def summarize_calls(session: Session, rows: list[spool.Json]) -> tuple[list[str], str]:
    """The files that the calls' edit tools wrote, and their commands as one text."""
    failed = {row["call_id"] for row in rows if row.get("state") in ("failed", "refused")}
    actions = [row["action"] for row in rows if "action" in row and row["call_id"] not in failed]
    paths = [Path(path) for action in actions for path in action.get("paths", ())]
    # The agent's own plans and notes, such as those in ~/.claude, are no part of the project.
    notes = Path.home() / f".{session.agent}"
    written = [p for p in paths if p.is_relative_to(session.root) or not p.is_relative_to(notes)]
    return list(map(str, written)), "\n".join(action.get("command", "") for action in actions)
