"""Decides whether git may push commits, for pushes that no agent's hook has seen."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from delta_core.base.text import pluralize
from delta_core.changes.outgoing import find_sent_by_push
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.conversation.unreviewed_work import find_unreviewed_work, is_on_trial
from delta_core.hosts.hooks.session import list_sessions

_MOST_NAMED = 5


async def find_push_hold(work_dir: Path, commits: Sequence[str]) -> str | None:
    """Says why these commits and their history may not be pushed yet. None means that they may.

    It asks no model. It holds only commits of an agent's that have passed no review.
    """
    workspace = await Workspace.open(work_dir)
    sent = await asyncio.to_thread(find_sent_by_push, workspace, commits)
    if not (held := (await find_unreviewed_work(workspace, sent)).commits):
        return None
    if await is_on_trial(workspace):
        return None
    # An override ends with the turn that uses it.
    sessions = [s for s in list_sessions(workspace.root) if s.working or not s.override_used]
    overrides = {session.override for session in sessions} - {""}
    if overrides and (await workspace.snapshot()).tree in overrides:
        return None
    names = ", ".join(commit[:10] for commit in held[:_MOST_NAMED])
    return (
        f"This push holds {pluralize(len(held), 'commit')} of an agent's with no passing review "
        f"({names}). Let the agent finish its turn and whatever is owed, "
        f"or run `delta review --base {held[0][:10]}~`. "
        "Only the user may decide to push without a review."
    )
