"""Marks what Delta writes for the user, so that no pending change takes it for the agent's."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from delta_core.base.storage import project_dir
from delta_core.changes.baseline import Baseline
from delta_core.changes.edit_log import EditLog, LoggedEdit
from delta_core.changes.snapshots.trees import Difference
from delta_core.changes.snapshots.workspace import Workspace

_USER = 0
"""Stands for the user in `LoggedEdit.owner`."""


@contextmanager
def edit_as_user(workspace: Workspace, path: str) -> Iterator[None]:
    """Blocks. Logs the `with` block's edit of a file, given from the project's root."""
    read = workspace.scanner.disk.entries
    old = read([path]).get(path)
    yield
    edit = LoggedEdit(time.time_ns(), _USER, path, old, read([path]).get(path), "none")
    EditLog(project_dir(workspace.root)).append([edit])


def absorb_logged_user_edits(
    found: dict[str, Difference], base: Baseline, log: Sequence[LoggedEdit], since_ns: int
) -> None:
    """Moves the edits that `edit_as_user` logged out of `found`, and into the baseline."""
    for edit in log:
        path, seen = edit.path, found.get(edit.path)
        if edit.owner != _USER or edit.at_ns < since_ns or not seen:
            continue
        if seen.old == edit.old or seen.new == edit.new:
            before = base.leaf(path)
            base.absorb_edit(path, edit.old, edit.new)
            if seen.old == edit.old and base.leaf(path) != before:
                found[path] = seen._replace(old=edit.new)
                if seen.new == edit.new:
                    del found[path]
