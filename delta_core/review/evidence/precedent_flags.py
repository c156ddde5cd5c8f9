"""Blocks an agent's change that adds a precedent, which would hold for its next change."""

import asyncio
from collections.abc import Sequence

from delta_core.base.filenames import PROJECT_FILE
from delta_core.base.schema.changes import ChangeSet, FileChange, Snapshot
from delta_core.base.schema.report import Flag
from delta_core.base.text import decode
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.errors import UsageError
from delta_core.review.checks.additions import find_committed_versions
from delta_core.settings import Precedent
from delta_core.settings.config import parse_settings

_ADDED = (
    "Adds or alters a precedent, which only the user may do. "
    "Take that back, in any commit of this change too."
)
_MAYBE_ADDED = "Adds or alters a precedent. Delta cannot tell whether the user did."


async def flag_added_precedents(change: ChangeSet, workspace: Workspace) -> list[Flag]:
    """Returns a flag for each file of settings that gains a precedent, if only in a commit."""
    target = (workspace.root / PROJECT_FILE).resolve()

    def holds_settings(file: FileChange) -> bool:
        return file.project_path == PROJECT_FILE or workspace.root / file.project_path == target

    async def gains_precedent(path: str, versions: Sequence[Snapshot]) -> bool:
        before = await _read_precedents(workspace, change.before, path)
        later = [await _read_precedents(workspace, version, path) for version in versions]
        return any(one not in before for precedents in later for one in precedents)

    flags = {}
    for file in filter(holds_settings, change.files):
        if await gains_precedent(file.path, [change.after]):
            # The agent must not be sent to remove what may be the user's own edit.
            flags[file.path] = _make_flag(file.path, is_sure=not file.uncertain)
    for file in filter(holds_settings, change.transient):
        if file.earlier or file.path in flags:
            continue
        versions = await asyncio.to_thread(find_committed_versions, file.path, change, workspace)
        if await gains_precedent(file.path, versions):
            flags[file.path] = _make_flag(file.path, is_sure=True)
    return list(flags.values())


async def _read_precedents(workspace: Workspace, snapshot: Snapshot, path: str) -> list[Precedent]:
    """A file that is missing or broken has none."""
    text = decode(await workspace.read(snapshot, path) or b"")
    try:
        return parse_settings(text, path).precedents
    except UsageError:
        return []


def _make_flag(path: str, *, is_sure: bool) -> Flag:
    text = _ADDED if is_sure else _MAYBE_ADDED
    return Flag(kind="precedent_added", text=text, path=path, blocking=is_sure)
