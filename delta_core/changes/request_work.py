"""Tells one request's work apart from the rest of a change that spans several."""

from collections.abc import Collection, Mapping

from delta_core.base.record import Record
from delta_core.changes.baseline import Baseline
from delta_core.changes.details import IgnoredEdit, TrackerDetails
from delta_core.changes.ignored_files import IgnoredFiles
from delta_core.changes.lines import read_difference
from delta_core.changes.merging import Conflict, apply_edit
from delta_core.changes.rescue import list_proven_edits
from delta_core.changes.snapshots.trees import TreeEntry
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.timeline import Edit, Timeline
from delta_core.changes.tracker_state import TrackerState


class RequestWork(Record):
    """The part of a change that one request made."""

    request: str
    additions: list[str] = []
    """What the user typed or answered while the request ran."""
    start: TrackerState
    """The change just before the request's first step."""
    first_step: int = 0
    """How many steps the change had before the request."""
    edits: list[tuple[str, str]] = []
    """The trees before and after each stretch of time in which the agent changed files."""

    def add_edit(self, before: str, after: str) -> None:
        """Adds an edit between two trees, and joins it to the last one if it follows that."""
        if self.edits and self.edits[-1][1] == before:
            before = self.edits.pop()[0]
        self.edits.append((before, after))

    def rewind(self, tree: str, earlier: str) -> None:
        """If the last edit ends at `tree`, makes it end at `earlier`."""
        if not self.edits or self.edits[-1][1] != tree:
            return
        start, _ = self.edits.pop()
        if start != earlier:
            self.edits.append((start, earlier))


def narrow_to_request(workspace: Workspace, state: TrackerState, work: RequestWork) -> TrackerState:
    """The change `state`, as if the requests before `work` had been someone else's. Blocks."""
    trees, store, start = workspace.trees, workspace.store, work.start
    details = TrackerDetails.load(store, state)
    earlier = TrackerDetails.load(store, start)
    left_by_agent: dict[str, TreeEntry | None] = {}
    for edit in work.edits:
        for path, difference in trees.compare(*edit).items():
            left_by_agent[path] = difference.new
    doubted = earlier.uncertain & left_by_agent.keys()
    proven = list_proven_edits(Timeline(workspace.root), doubted, state.conversation)
    before: dict[str, TreeEntry | None] = {}
    for path, left in left_by_agent.items():
        base_then, then = trees.leaf(start.base.tree, path), trees.leaf(start.last.tree, path)
        base, now = trees.leaf(state.base.tree, path), trees.leaf(state.last.tree, path)
        try:
            # What others have edited since is what the baseline has gained.
            before[path] = apply_edit(store, base_then, base, then)
        except Conflict:
            before[path] = then
            details.uncertain.add(path)
            continue
        if now == base and now != left:
            # The user has taken all of the agent's work out of the file, and it stays out.
            before[path] = now
        elif path in earlier.uncertain and now in _list_later_versions(proven, path, then):
            # The doubt is about earlier edits, which stay.
            details.uncertain.discard(path)
    base_tree = trees.patch(state.last.tree, before)
    for path, first in earlier.ignored_edits.items():
        whole = details.ignored_edits.get(path)
        if whole and whole.old == first.old:
            whole.old = first.new
    made_before = {commit.id for commit in earlier.commits}
    details.commits = [commit for commit in details.commits if commit.id not in made_before]
    narrowed = state.base.model_copy(update={"tree": base_tree})
    return state.model_copy(update={"base": narrowed, "details": details.save(store)})


def _list_later_versions(
    edits: list[Edit], path: str, first: TreeEntry | None
) -> set[TreeEntry | None]:
    """The versions of a file that these edits alone lead to from `first`."""
    versions = {first}
    for edit in edits:
        old, new = read_difference(edit)
        if edit.path == path and old in versions:
            versions.add(new)
    return versions


def amend_state(
    workspace: Workspace,
    state: TrackerState,
    written: Mapping[str, TreeEntry | None],
    uncertain: Collection[str],
) -> TrackerState:
    """The change once undo or redo has written files, which is no edit of the user's. Blocks.

    The author of a written file is in doubt from now on only if `uncertain` names it.
    """
    details = TrackerDetails.load(workspace.store, state)
    details.uncertain -= written.keys()
    details.uncertain.update(path for path in written if path in uncertain)
    last = state.last.model_copy(update={"tree": workspace.trees.patch(state.last.tree, written)})
    return state.model_copy(update={"last": last, "details": details.save(workspace.store)})


def amend_ignored_files(
    workspace: Workspace,
    state: TrackerState,
    reverted: Mapping[str, IgnoredEdit],
    *,
    is_redo: bool,
) -> TrackerState:
    """The change once undo or redo has reverted these edits of ignored files. Blocks."""
    details, trees = TrackerDetails.load(workspace.store, state), workspace.trees
    for path, edit in reverted.items():
        if path in details.ignored_edits:
            details.ignored_edits[path].new = edit.old
        elif is_redo:
            details.ignored_edits[path] = edit.reverse()
    IgnoredFiles(workspace, details).accept(list(reverted))
    # The copies are private, so a file that an edit tool had brought into view leaves it again.
    details.written -= reverted.keys()
    update: dict[str, object] = {"details": details.save(workspace.store)}
    for name, snapshot in (("base", state.base), ("last", state.last)):
        tree = trees.patch(snapshot.tree, dict.fromkeys(reverted))
        update[name] = snapshot.model_copy(update={"tree": tree})
    return state.model_copy(update=update)


def reopen_edits(
    workspace: Workspace,
    state: TrackerState,
    ended: TrackerState,
    rest: str,
    written: Mapping[str, TreeEntry | None],
) -> TrackerState:
    """Adds to the change `state` what is left of the change `ended` after an undo. Blocks.

    `rest` is the tree without the undone request, and `written` is what undo wrote of it.
    """
    trees, store = workspace.trees, workspace.store
    details = TrackerDetails.load(store, state)
    was = TrackerDetails.load(store, ended)
    without = dict(written)
    found = trees.compare(ended.base.tree, rest)
    for path, (old, new) in found.items():
        current = without.get(path, trees.leaf(state.base.tree, path))
        try:
            without[path] = apply_edit(store, new, old, current)
        except Conflict:
            # A file that the user has since deleted holds nothing to review.
            without[path] = old if current else None
            details.uncertain.add(path)
    # Someone who has altered the reopened work since may have moved it to any file that changed.
    since = trees.compare(ended.last.tree, state.last.tree)
    later = {path: since[path] for path in since.keys() & found.keys()}
    if Baseline(trees, details, ended.base.tree, rest).loses_work(later):
        details.reworked = True
        for path in since.keys() - without.keys():
            without[path] = since[path].old
            details.uncertain.add(path)
    details.uncertain |= was.uncertain & found.keys()
    details.undeletable |= was.undeletable
    details.ignored_edits = was.ignored_edits | details.ignored_edits
    details.ignored_code |= was.ignored_code
    details.unrestorable |= was.unrestorable
    base = state.base.model_copy(update={"tree": trees.patch(state.base.tree, without)})
    return state.model_copy(update={"base": base, "details": details.save(store)})
