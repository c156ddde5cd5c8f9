"""Tells one request's work apart from the rest of a change that spans several."""

from collections.abc import Collection, Mapping

from delta_core.base.record import Record
from delta_core.base.storage import project_dir
from delta_core.changes.edit_log import EditLog, LoggedEdit
from delta_core.changes.lines import AgentLines
from delta_core.changes.merging import Conflict, apply_edit
from delta_core.changes.snapshots.trees import Difference, TreeEntry
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker_state import TrackerDetails, TrackerState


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
        if self.edits and self.edits[-1][1] == before:
            before = self.edits.pop()[0]
        self.edits.append((before, after))

    def rewind(self, tree: str, earlier: str) -> None:
        """If the last edit ends at `tree`, makes it end at `earlier`."""
        if self.edits and self.edits[-1][1] == tree and (start := self.edits.pop()[0]) != earlier:
            self.edits.append((start, earlier))


def narrow_to_request(workspace: Workspace, state: TrackerState, work: RequestWork) -> TrackerState:
    """The change `state`, as if the requests before `work` had been someone else's. Blocks."""
    trees, store, start = workspace.trees, workspace.store, work.start
    details = TrackerDetails.load(store, state)
    earlier = TrackerDetails.load(store, start)
    log = EditLog(project_dir(workspace.root)).read()
    proven = [edit for edit in log if state.owns(edit) and edit.proof != "none"]
    before: dict[str, TreeEntry | None] = {}
    for path in {path for edit in work.edits for path in trees.compare(*edit)}:
        base_then, then, base, now = (
            trees.leaf(snapshot.tree, path)
            for snapshot in (start.base, start.last, state.base, state.last)
        )
        try:
            # What others have edited since is what the baseline has gained.
            before[path] = apply_edit(store, base_then, base, then)
        except Conflict:
            before[path] = then
            details.uncertain.add(path)
            continue
        set_aside = details.agent_versions_set_aside.get(path)
        if now == base and set_aside != earlier.agent_versions_set_aside.get(path):
            # The user has taken all of the agent's work out of the file, and it stays out.
            before[path] = now
        elif path in earlier.uncertain and now in _list_later_versions(proven, path, then):
            # The doubt is about earlier edits, which stay.
            details.uncertain.discard(path)
    base_tree = trees.patch(state.last.tree, before)
    made_before = {commit.id for commit in earlier.commits}
    details.commits = [commit for commit in details.commits if commit.id not in made_before]
    narrowed = state.base.model_copy(update={"tree": base_tree})
    return state.model_copy(update={"base": narrowed, "details": details.save(store)})


def _list_later_versions(
    edits: list[LoggedEdit], path: str, first: TreeEntry | None
) -> set[TreeEntry | None]:
    """The versions of a file that these edits alone lead to from `first`."""
    versions = {first}
    for edit in edits:
        if edit.path == path and edit.old in versions:
            versions.add(edit.new)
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
    # The user may have moved the agent's lines since, so other edited files are reviewed too.
    since = trees.compare(ended.last.tree, state.last.tree)
    left = [Difference(d.old, trees.leaf(state.last.tree, path)) for path, d in found.items()]
    others = {path: d for path, d in since.items() if path not in without}
    for path in AgentLines(store, lambda: (list(found.values()), left)).find_carriers(others):
        without[path] = since[path].old
        details.uncertain.add(path)
    details.uncertain |= was.uncertain & found.keys()
    details.undeletable |= was.undeletable
    details.unrestorable |= was.unrestorable
    base = state.base.model_copy(update={"tree": trees.patch(state.base.tree, without)})
    return state.model_copy(update={"base": base, "details": details.save(store)})
