"""Flags a change that would loosen later reviews: by a precedent, a level or Delta's hooks."""

import asyncio
from collections.abc import Sequence

from delta_core.base.delta_hooks import HookSetup, may_hold_hooks, read_hook_setup
from delta_core.base.rule_sources import PROJECT_FILE
from delta_core.base.schema.changes import ChangeSet, FileChange, Snapshot
from delta_core.base.schema.report import Flag
from delta_core.base.text import decode
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.errors import UsageError
from delta_core.review.checks.additions import find_committed_versions
from delta_core.settings import Settings
from delta_core.settings.config import parse_settings

_ADDED = (
    "Adds or alters a precedent or a level, which only the user may do. "
    "Take that back, in any commit of this change too."
)
_MAYBE_ADDED = "Adds or alters a precedent or a level. Delta cannot tell whether the user did."
_WEAKENED = "Removes, alters or switches off Delta's hooks"


async def flag_weakened_hooks(
    change: ChangeSet, workspace: Workspace, by_agent: bool
) -> list[Flag]:
    """Returns a flag for each file that runs Delta less than it did. An agent's edit blocks."""

    async def read(snapshot: Snapshot, path: str) -> HookSetup:
        return read_hook_setup(path, decode(await workspace.read(snapshot, path) or b""))

    flags = []
    for file in change.files:
        for path in filter(may_hold_hooks, {file.path, file.old_path or file.path}):
            before, after = await read(change.before, path), await read(change.after, path)
            blocking = False
            if after.is_weaker_than(before):
                blocking = by_agent and not file.uncertain
                advice = ", which only the user may do. Put them back." if blocking else "."
                text = _WEAKENED + advice
            elif before.calls and before.entries is None:
                text = "Edits a script that runs Delta as a hook."
            else:
                continue
            flags.append(Flag(kind="hooks_weakened", text=text, path=path, blocking=blocking))
    return flags


async def flag_added_precedents(change: ChangeSet, workspace: Workspace) -> list[Flag]:
    """Returns a flag for each file of settings that may be more lenient, if only in a commit."""
    target = (workspace.root / PROJECT_FILE).resolve()

    def holds_settings(file: FileChange) -> bool:
        return file.project_path == PROJECT_FILE or workspace.root / file.project_path == target

    async def is_loosened(path: str, versions: Sequence[Snapshot]) -> bool:
        before = await _read_settings(workspace, change.before, path)
        later = [await _read_settings(workspace, version, path) for version in versions]
        return any(_may_be_more_lenient(settings, before) for settings in later)

    flags = {}
    for file in filter(holds_settings, change.files):
        if await is_loosened(file.path, [change.after]):
            # The agent must not be sent to remove what may be the user's own edit.
            flags[file.path] = _make_flag(file.path, is_sure=not file.uncertain)
    for file in filter(holds_settings, change.only_in_commits):
        if file.earlier or file.path in flags:
            continue
        versions = await asyncio.to_thread(find_committed_versions, file.path, change, workspace)
        if await is_loosened(file.path, versions):
            flags[file.path] = _make_flag(file.path, is_sure=True)
    return list(flags.values())


def _may_be_more_lenient(after: Settings, before: Settings) -> bool:
    if any(precedent not in before.precedents for precedent in after.precedents):
        return True
    # Removing or moving an entry can loosen a rule too, since later entries win.
    loosens = any(one.level in ("warn", "off") or one.due == "publish" for one in after.levels)
    return loosens and after.levels != before.levels


async def _read_settings(workspace: Workspace, snapshot: Snapshot, path: str) -> Settings:
    """A file that is missing or broken gives the defaults."""
    text = decode(await workspace.read(snapshot, path) or b"")
    try:
        return parse_settings(text, path)
    except UsageError:
        return Settings()


def _make_flag(path: str, *, is_sure: bool) -> Flag:
    text = _ADDED if is_sure else _MAYBE_ADDED
    return Flag(kind="precedent_added", text=text, path=path, blocking=is_sure)
