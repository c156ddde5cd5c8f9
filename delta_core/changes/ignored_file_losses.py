"""Notices when a command destroys ignored files, of which no snapshot has a copy."""

import os

from delta_core.base.folder_names import TOOL_FOLDERS
from delta_core.base.git import file_names
from delta_core.base.secrets import is_secret_file
from delta_core.changes.details import TrackerDetails
from delta_core.changes.snapshots import disk
from delta_core.changes.snapshots.workspace import Workspace


def fingerprint_secret_files(workspace: Workspace, ignored: list[str]) -> dict[str, str]:
    """The size and time of each ignored file of secrets, to tell later whether it changed."""
    found = disk.stat_paths(workspace.root, filter(is_secret_file, ignored))
    return {path: f"{status.st_size} {status.st_mtime_ns}" for path, status in found if status}


def note_losses(
    workspace: Workspace, details: TrackerDetails, ignored: list[str], last: str
) -> None:
    """Adds a note on the ignored files that a step destroyed.

    `ignored` is what git ignores after the step, and `last` is the tree before it.
    """
    unlisted = set(details.ignored).intersection(details.ignored_at_start).difference(ignored)
    lost = {
        path
        for path in unlisted
        if TOOL_FOLDERS.isdisjoint(path.split("/"))
        if not os.path.lexists(file_names.on_disk(workspace.root, path))
    }
    current = fingerprint_secret_files(workspace, list(details.secret_files))
    lost |= {path for path, was in details.secret_files.items() if current.get(path) != was}
    if lost := {path for path in lost if not workspace.trees.entry(last, path.rstrip("/"))}:
        details.notes.append(
            f"Ignored by git, and overwritten or removed beyond undo: "
            f"{file_names.format_names(lost)}."
        )
