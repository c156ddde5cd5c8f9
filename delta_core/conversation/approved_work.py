"""Recognises a change that only commits or publishes work which has already passed review."""

import asyncio
from collections import Counter
from collections.abc import Sequence

from delta_core.base.schema.activity import ApprovedWork
from delta_core.base.schema.changes import ChangeSet, ChangeSource
from delta_core.changes.snapshots.conversions import resolve_tree
from delta_core.changes.snapshots.trees import TreeEntry, Trees
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.conversation.journal.state import ConversationState
from delta_core.conversation.journal.undo_points import EndedChange


async def find_approved_work(
    workspace: Workspace, state: ConversationState, source: ChangeSource
) -> ApprovedWork | None:
    """Returns the approved work that the change commits, or that HEAD holds if it has no commits.

    None means that the change holds anything else, or that only part of that work is committed.
    """
    passed = [ended for ended in state.ended if ended.approval]
    if not passed or any(step.changed for step in state.change.steps):
        return None
    return await asyncio.to_thread(_match_approvals, workspace, passed, await source.change())


def _match_approvals(
    workspace: Workspace, passed: Sequence[EndedChange], change: ChangeSet
) -> ApprovedWork | None:
    touched: Counter[str] = Counter()
    for commit in change.commits:
        touched.update(commit.paths)
    # A file that is in two commits had a version between them, which no review has seen.
    if change.files or any(count > 1 for count in touched.values()):
        return None
    start = change.before.head if change.commits else passed[-1].tracker_state.base.head
    trees = workspace.trees
    old = resolve_tree(trees, workspace.repository, start)
    new = resolve_tree(trees, workspace.repository, change.after.head)
    paths = set(touched if change.commits else trees.compare(old, new))
    if not (found := _trace_edits(trees, passed, paths, old, new)):
        return None
    requests, steps = [], []
    for ended in found:
        requests += ended.requests
        steps += ended.steps
    approvals = [ended.approval for ended in found if ended.approval]
    files: set[str] = set()
    waived: set[str] = set()
    for approval in approvals:
        files.update(approval.files)
        waived.update(approval.waived)
    differences = trees.compare(approvals[0].snapshot.tree, change.after.tree)
    return ApprovedWork(
        request="\n\n".join(requests),
        files=sorted(files),
        steps=steps,
        waived=sorted(waived),
        changed_since=sorted(differences.keys() - files),
    )


def _trace_edits(
    trees: Trees, passed: Sequence[EndedChange], paths: set[str], old: str, new: str
) -> list[EndedChange]:
    """Returns the approved changes, oldest first, that take `paths` from tree `old` to tree `new`.

    The list is empty if any edit on the way belongs to none of them, such as one of the user's.
    """
    found: list[EndedChange] = []
    unexplained = set(paths)
    reached: dict[str, TreeEntry | None] = {}  # Each file as it was before the changes found.
    for ended in reversed(passed):
        if not ended.approval or unexplained.isdisjoint(ended.approval.files):
            continue
        before, after = ended.tracker_state.base.tree, ended.approval.snapshot.tree
        # The snapshots may have been deleted to reclaim their space.
        if not (trees.store.has(before) and trees.store.has(after)):
            return []
        for path in ended.approval.files:
            wanted = reached[path] if path in reached else trees.leaf(new, path)
            if not _is_same(trees, trees.leaf(after, path), wanted):
                return []
            reached[path] = trees.leaf(before, path)
            if _is_same(trees, reached[path], trees.leaf(old, path)):
                unexplained.discard(path)
        found.insert(0, ended)
    return [] if unexplained else found


def _is_same(trees: Trees, one: TreeEntry | None, other: TreeEntry | None) -> bool:
    """Whether two files are equal but for line endings, which git may convert as it commits."""
    if one == other or not (one and other and one.is_file and one.mode == other.mode):
        return one == other
    first, second = (trees.store.read(e.oid).replace(b"\r\n", b"\n") for e in (one, other))
    return first == second
