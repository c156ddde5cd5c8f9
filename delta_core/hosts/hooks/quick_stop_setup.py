"""Leaves behind what `quick_stop` needs, which only the pipeline can work out."""

import asyncio
from contextlib import suppress

from delta_core.base.git import file_names
from delta_core.base.rule_sources import is_near_rules
from delta_core.base.storage import project_dir
from delta_core.changes.edit_log import EditLog
from delta_core.changes.tracker_state import TrackerDetails, TrackerState
from delta_core.conversation.pending import locate_pending_mark
from delta_core.errors import UsageError
from delta_core.hosts.hooks.open_session import OpenSession
from delta_core.hosts.hooks.quick_stop import stamp_files


async def prepare_quick_stop(opened: OpenSession, tracked: TrackerState) -> None:
    """Notes how the files stand at `tracked`, so that a stop can see that nothing has changed.

    Call it only while nothing awaits review, and after the last write to the journal.
    """
    guards_ignored = True
    with suppress(UsageError):
        guards_ignored = bool((await opened.read_project()).make_policy().deny.edit)
    watched = await asyncio.to_thread(_list_watched_paths, opened, tracked)
    path = opened.session.journal
    step_mark = EditLog(project_dir(opened.workspace.root)).locate_step_mark(tracked.owner)
    opened.session.unchanged = watched | {
        "stamp": await asyncio.to_thread(stamp_files, watched),
        "guards_ignored": guards_ignored,
        "journal_size": path.stat().st_size,
        "marks": [str(locate_pending_mark(path)), str(step_mark)],
    }


def _list_watched_paths(opened: OpenSession, tracked: TrackerState) -> dict[str, list[str]]:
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
