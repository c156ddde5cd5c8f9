"""`delta hook git`: the `pre-push` hook, which holds commits that no agent's hook saw leave."""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path

from delta_core.base.crash import to_user_error
from delta_core.base.git.repository import Repository
from delta_core.base.storage import project_root
from delta_core.base.text import pluralize
from delta_core.changes.outgoing import find_sent_by_push
from delta_core.changes.repository_parts import hold_visitors_commits
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.conversation.unreviewed_work import find_unreviewed_work, is_on_trial
from delta_core.hosts.hooks.session import list_sessions, note_fired
from delta_core.shell.sessions.push_guard import find_guard
from delta_core.shell.sessions.push_guard_client import ask_guard

_PUSHED_REF = re.compile(r"(?m)^.+ ([0-9a-f]{40,64}) \S+ [0-9a-f]{40,64}\r?$")
_MOST_NAMED = 5


def find_objection(work_dir: Path, refs: str) -> str | None:
    """Why the push that git describes in `refs` must wait. None lets it go. Never raises."""
    # A branch that is being deleted has a commit id of all zeros.
    commits = [commit for commit in _PUSHED_REF.findall(refs) if commit.strip("0")]
    try:
        note_fired(project_root(work_dir), "git", "push")
        if not commits:
            return None
        # In the shell of an agent that Delta runs, that Delta can review the commits at once.
        repository = Repository.at(project_root(work_dir))
        if repository and (guard := find_guard(repository)):
            return ask_guard(guard, commits, "")
        return asyncio.run(_find_hold(work_dir, commits))
    except Exception as error:
        return (
            f"Delta cannot tell whether these commits were reviewed. {to_user_error(error)}\n"
            "`git push --no-verify` pushes them anyway."
        )


async def _find_hold(work_dir: Path, commits: Sequence[str]) -> str | None:
    """Says why these commits and their history may not be pushed yet. None means that they may.

    It asks no model. It holds only commits of an agent's that have passed no review.
    """
    workspace = await Workspace.open(work_dir)
    await hold_visitors_commits(workspace)
    sent = await asyncio.to_thread(find_sent_by_push, workspace, commits)
    if not (held := (await find_unreviewed_work(workspace, sent)).commits):
        return None
    if await is_on_trial(workspace) or await _is_overridden(workspace):
        return None
    names = ", ".join(commit[:10] for commit in held[:_MOST_NAMED])
    return (
        f"This push holds {pluralize(len(held), 'commit')} of an agent's with no passing review "
        f"({names}). Let the agent finish its turn and whatever is owed, "
        f"or run `delta review --base {held[0][:10]}~`. "
        "Only the user may decide to push without a review."
    )


async def _is_overridden(workspace: Workspace) -> bool:
    """Whether the user has allowed the files, as they are now, to be published unreviewed."""
    allowed_trees = set()
    for session in list_sessions(workspace.root):
        # An override ends with the turn that uses it.
        if session.override and (session.working or not session.override_used):
            allowed_trees.add(session.override)
    return bool(allowed_trees) and (await workspace.snapshot()).tree in allowed_trees
