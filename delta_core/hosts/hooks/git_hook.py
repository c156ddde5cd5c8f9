"""`delta hook git`: the `pre-push` hook, which holds commits that no agent's hook saw leave."""

import asyncio
import re
from pathlib import Path

from delta_core.base.crash import to_user_error
from delta_core.base.git.repository import Repository
from delta_core.base.storage import project_root
from delta_core.hosts.hooks.session import note_fired
from delta_core.shell.sessions.push_guard import find_guard
from delta_core.shell.sessions.push_guard_client import ask_guard

_PUSHED_REF = re.compile(r"(?m)^.+ ([0-9a-f]{40,64}) \S+ [0-9a-f]{40,64}\r?$")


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


async def _find_hold(work_dir: Path, commits: list[str]) -> str | None:
    from delta_core.changes.repository_parts import hold_visitors_commits
    from delta_core.changes.snapshots.workspace import Workspace
    from delta_core.hosts.hooks.pushing import find_push_hold

    await hold_visitors_commits(await Workspace.open(work_dir))
    return await find_push_hold(work_dir, commits)
