"""Keeps work that the agent takes out of the user's stash from passing for the agent's own."""

from delta_core.changes.tracker_state import Refs, TrackerDetails
from delta_core.git import reflog
from delta_core.git.repository import Repository
from delta_core.workspace.trees import Trees

STASH = "refs/stash"


def list_stashes(repository: Repository | None, refs: Refs) -> list[str]:
    """The commit of each stash, newest first."""
    if not repository or STASH not in refs.tips:
        return []
    return [move.commit for move in reflog.read_moves(repository.git, STASH, reflog.MAX_MOVES)]


def follow(
    trees: Trees,
    repository: Repository | None,
    details: TrackerDetails,
    refs: Refs,
    *,
    by_user: bool,
) -> None:
    """Marks files as uncertain if they came from a stash of the user's that the agent took.

    `details.refs` is how things stood at the last update, and `refs` how they stand now.
    """
    known, top = details.stashes, refs.tips.get(STASH)
    if by_user and top and top != details.refs.tips.get(STASH):
        known = [top, *known]
    if not (repository and known):
        return
    left = list_stashes(repository, refs)
    details.stashes = [oid for oid in left if oid in known]
    if by_user:
        return
    for oid in (oid for oid in known if oid not in left):
        details.notes.append(f"A stash of the user's was popped or dropped. It was at {oid[:10]}.")
        if parent := repository.resolve(f"{oid}^"):
            details.uncertain.update(trees.compare(parent, oid))
        if untracked := repository.resolve(f"{oid}^3"):
            details.uncertain.update(trees.paths(untracked))
