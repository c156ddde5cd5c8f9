"""Moves other people's edits into the baseline, so that they are not in the agent's change."""

from collections.abc import Mapping, Sequence

from delta_core.changes.commits import StoredCommit
from delta_core.changes.merging import Conflict, apply_edit
from delta_core.changes.ref_changes import Movement
from delta_core.changes.tracker_state import TrackerDetails
from delta_core.git.repository import Repository
from delta_core.workspace.content import could_check_out_as
from delta_core.workspace.conversions import resolve_tree
from delta_core.workspace.store import Store
from delta_core.workspace.trees import SUBMODULE, Difference, TreeEntry, Trees


def apply_user_edits(
    trees: Trees, base: str, found: Mapping[str, Difference], details: TrackerDetails
) -> str:
    """The baseline with the user's edits in it. A file where they conflict is marked uncertain."""
    edits = {}
    for path, (old, new, _) in found.items():
        if details.agent_versions_set_aside.get(path) == (new.oid if new else ""):
            # The agent's version is back, as after `git stash` and `git stash pop`.
            del details.agent_versions_set_aside[path]
            continue
        current = trees.leaf(base, path)
        try:
            edits[path] = apply_edit(trees.store, old, new, current)
        except Conflict:
            details.uncertain.add(path)
        if old != current and edits.get(path, current) == new:
            details.agent_versions_set_aside[path] = old.oid if old else ""
    return trees.patch(base, edits)


def apply_incoming_commits(
    trees: Trees,
    base: str,
    movement: Movement,
    earlier: Sequence[StoredCommit],
    details: TrackerDetails,
) -> str:
    """The baseline after a pull, a merge or a switch. `earlier` are the commits before it."""
    repository, start, end = movement.repository, movement.before.head, movement.after.head
    if not end or not (movement.arrived or movement.dropped or movement.rebased):
        return base
    fork = repository.merge_base(start, end) if start else None
    if not (fork or movement.arrived):
        # An orphan branch of the agent's own brings nothing and takes nothing away.
        return base
    if movement.dropped and not movement.switched:
        # Throwing commits away is the agent's own doing.
        start = fork
    old = revert_commits(trees, repository, start, earlier)
    new = revert_commits(trees, repository, end, details.commits)
    return apply_others_edits(trees, base, old, new, movement.after.tree, details)


def apply_others_edits(
    trees: Trees, base: str, old: str, new: str, now: str, details: TrackerDetails
) -> str:
    """The baseline with the edit from the tree `old` to `new`, which git made in the files."""
    edits = {}
    for path, difference in trees.compare(old, new).items():
        current, working = trees.leaf(base, path), trees.leaf(now, path)
        is_submodule = any(s and s.mode == SUBMODULE for s in (difference.old, difference.new))
        # A file that is still there was not removed by the move, and undo must not delete it.
        if current == working or is_submodule or (working and not difference.new):
            continue
        try:
            edits[path] = _merge_incoming(trees.store, difference, current, working)
        except Conflict:
            details.uncertain.add(path)
    return trees.patch(base, edits)


def _merge_incoming(
    store: Store, difference: Difference, current: TreeEntry | None, working: TreeEntry | None
) -> TreeEntry | None:
    old, new, _ = difference
    result = new if _checks_out_as(store, old, current) else apply_edit(store, old, new, current)
    if _checks_out_as(store, result, working):
        return working
    # The blob is the repository's, and the baseline must outlive it.
    return TreeEntry(result.mode, store.write(store.read(result.oid))) if result else None


def _checks_out_as(store: Store, committed: TreeEntry | None, working: TreeEntry | None) -> bool:
    if committed == working:
        return True
    if not (committed and working and committed.mode == working.mode):
        return False
    blobs = store.read_all([committed.oid, working.oid])
    return could_check_out_as(blobs[committed.oid], blobs[working.oid])


def revert_commits(
    trees: Trees, repository: Repository, head: str | None, commits: Sequence[StoredCommit]
) -> str:
    """The tree of `head` with the agent's commits taken back out."""
    tree = resolve_tree(trees, repository, head)
    if not head:
        return tree
    elsewhere = set(repository.revisions([commit.id for commit in commits], [head]))
    for commit in reversed([commit for commit in commits if commit.id not in elsewhere]):
        edits = {}
        for path, (old, new, _) in trees.compare(commit.before, commit.after).items():
            try:
                edits[path] = apply_edit(trees.store, new, old, trees.leaf(tree, path))
            except Conflict:
                # Better to review someone else's lines than to miss the agent's.
                edits[path] = old
        tree = trees.patch(tree, edits)
    return tree
