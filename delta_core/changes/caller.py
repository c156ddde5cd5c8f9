"""Tells whether an agent, and not the user, may have started this `delta` command."""

import os
from pathlib import Path

from delta_core.base.storage import project_dir
from delta_core.changes.edit_log import EditLog
from delta_core.errors import UsageError


def may_be_run_by_agent(root: Path) -> bool:
    """Delta marks the environment of each process that it starts.

    An agent's command also runs within an open step, which shows even if the mark was removed or
    the agent only has Delta's hooks.
    """
    is_marked = any(name.startswith("DELTA_PROCESS_") for name in os.environ)
    return is_marked or EditLog(project_dir(root)).has_other_open_step(owner=0)


def refuse_if_run_by_agent(root: Path, what: str) -> None:
    """Raises UsageError, which says that only the user may save `what`, if an agent may ask."""
    if may_be_run_by_agent(root):
        raise UsageError(
            f"Only the user may save {what}, and an agent may be running this command.",
            "Save it in the app, or from your own terminal while no agent is at work here.",
        )
