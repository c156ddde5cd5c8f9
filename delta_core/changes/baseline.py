"""Moves other people's edits into the baseline, so that they are not in the agent's change."""

from collections.abc import Mapping, Sequence

from delta_core.base.git.repository import Repository
from delta_core.changes.commits import StoredCommit
from delta_core.changes.details import TrackerDetails
from delta_core.changes.lines import read_lines
from delta_core.changes.merging import Conflict, apply_edit
from delta_core.changes.snapshots.content import could_check_out_as, with_lf
from delta_core.changes.snapshots.conversions import find_converted, find_untouched, resolve_tree
from delta_core.changes.snapshots.trees import SUBMODULE, Difference, Edits, TreeEntry, Trees


class Baseline:
    """The files as they would be without the agent. `now` is the tree of the files as they are."""

    def __init__(self, trees: Trees, details: TrackerDetails, tree: str, now: str) -> None:
        self._tree = tree
        self._edits: dict[str, TreeEntry | None] = {}
        """Files that are not in `_tree` yet, since storing a tree for each would be slow."""
        self._trees, self._store = trees, trees.store
        self._details, self._now = details, now

    @property
    def tree(self) -> str:
        """The baseline as a stored tree."""
        self._tree, self._edits = self._trees.patch(self._tree, self._edits), {}
        return self._tree

    def leaf(self, path: str) -> TreeEntry | None:
        """The baseline's version of a file, or None if it has none."""
        if path in self._edits:
            return self._edits[path]
        return self._trees.leaf(self._tree, path)

    def differs(self, path: str) -> bool:
        """Whether the file is part of the change."""
        return self.leaf(path) != self._trees.leaf(self._now, path)

    def patch(self, edits: Edits) -> None:
        """Replaces these files in the baseline."""
        self._tree = self._trees.patch(self.tree, edits)

    def drop_folder(self, path: str) -> None:
        """Forgets a worktree that is gone, since its files were only a view of the repository."""
        self.patch({path: self._trees.entry(self._now, path)})

    def absorb_edit(self, path: str, edit: Difference) -> bool:
        """Merges in someone else's edit. Returns False if it conflicts with the agent's."""
        try:
            self._edits[path] = apply_edit(self._store, edit.old, edit.new, self.leaf(path))
        except Conflict:
            return False
        return True

    def loses_work(self, edits: Mapping[str, Difference]) -> bool:
        """Whether these edits alter or remove anything that the agent wrote."""
        changed = {path: edit for path, edit in edits.items() if edit.old != self.leaf(path)}
        lines = read_lines(self._store, [*changed.values(), map(self.leaf, changed)])
        for path, (old, new) in changed.items():
            if new in (None, self.leaf(path)):
                return True
            if not lines.find_added(self.leaf(path), old) <= lines.get(new):
                return True
        return False

    def absorb_checkout(self, repository: Repository, old: str, new: str, folder: str = "") -> None:
        """Takes in the edit from the tree `old` to `new`, which git made in the files.

        `folder` is where `repository` lies in the project, with a final slash.
        """
        found = {}
        for name, difference in self._trees.compare(old, new).items():
            is_submodule = any(side and side.mode == SUBMODULE for side in difference)
            if is_submodule or not self.differs(folder + name):
                continue
            # A file that is still there was not removed by git, and undo must not delete it.
            if difference.new or not self._trees.leaf(self._now, folder + name):
                found[name] = difference
        converted = find_converted(repository, list(found))
        incoming = {}
        for name in converted:
            if entry := found[name].new:
                incoming[name] = entry.oid
        as_checked_out = find_untouched(repository, incoming) | (converted - incoming.keys())
        edits = {}
        for name, difference in found.items():
            path = folder + name
            working = self._trees.leaf(self._now, path)
            if name in as_checked_out:
                edits[path] = working
                continue
            try:
                edits[path] = self._merge_incoming(difference, self.leaf(path), working)
            except Conflict:
                self._details.uncertain.add(path)
            if name in converted and edits.get(path, working) != working:
                self._details.unrestorable.add(path)
        self.patch(edits)

    def _merge_incoming(
        self, difference: Difference, current: TreeEntry | None, working: TreeEntry | None
    ) -> TreeEntry | None:
        old, new = difference
        is_clean = self._checks_out_as(old, current)
        result = new if is_clean else apply_edit(self._store, old, new, current)
        if self._checks_out_as(result, working):
            return working
        if not result:
            return None
        data = self._store.read(result.oid)
        if working and b"\0" not in data and _uses_crlf(self._store.read(working.oid)):
            data = with_lf(data).replace(b"\n", b"\r\n")
        # The blob is the repository's, and the baseline must outlive it.
        return TreeEntry(result.mode, self._store.write(data))

    def _checks_out_as(self, committed: TreeEntry | None, working: TreeEntry | None) -> bool:
        if committed == working:
            return True
        if not (committed and working and committed.mode == working.mode):
            return False
        blobs = self._store.read_all([committed.oid, working.oid])
        return could_check_out_as(blobs[committed.oid], blobs[working.oid])


def _uses_crlf(data: bytes) -> bool:
    """Whether most lines end in CRLF, as they do where git converts them on checkout."""
    return 2 * data.count(b"\r\n") >= data.count(b"\n") > 0


def revert_commits(
    trees: Trees, repository: Repository, head: str | None, commits: Sequence[StoredCommit]
) -> str:
    """The tree of `head` with the agent's commits taken back out."""
    tree = resolve_tree(trees, repository, head)
    if not head:
        return tree
    commit_ids = [commit.id for commit in commits]
    not_in_head = set(repository.revisions(commit_ids, [head]))
    for commit in reversed(commits):
        if commit.id in not_in_head:
            continue
        edits = {}
        for path, (old, new) in trees.compare(commit.before, commit.after).items():
            try:
                edits[path] = apply_edit(trees.store, new, old, trees.leaf(tree, path))
            except Conflict:
                # Better to review someone else's lines than to miss the agent's.
                edits[path] = old
        tree = trees.patch(tree, edits)
    return tree
