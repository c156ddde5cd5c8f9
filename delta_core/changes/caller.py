"""Tells the user's own use of Delta from an agent's, and keeps it out of the agent's change."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.timeline import Edit, Row, Timeline
from delta_core.errors import UsageError


def may_be_run_by_agent(root: Path) -> bool:
    """Whether an agent, and not the user, may have started this `delta` command.

    Delta marks the environment of each process that it starts. An agent's command also runs within
    an open step, which shows even if the mark was removed or the agent only has Delta's hooks.
    """
    if any(name.startswith("DELTA_PROCESS_") for name in os.environ):
        return True
    changes = Timeline(root).read_open_changes().values()
    return any(change.list_live_steps() for change in changes)


def refuse_if_run_by_agent(root: Path, what: str) -> None:
    """Raises UsageError, which says that only the user may save `what`, if an agent may ask."""
    if may_be_run_by_agent(root):
        raise UsageError(
            f"Only the user may save {what}, and an agent may be running this command.",
            "Save it in the app, or from your own terminal while no agent is at work here.",
        )


@contextmanager
def edit_as_user(workspace: Workspace, path: str) -> Iterator[None]:
    """Records the block's edit of a file, given from the project's root, as the user's. Blocks."""
    timeline, read = Timeline(workspace.root), workspace.scanner.disk.entries
    with timeline.lock():
        old = read([path]).get(path)
        yield
        timeline.append(Row(edits=[Edit(path, old, read([path]).get(path), "user")]))
