"""Follows what git keeps for each checkout: its index, an unfinished merge and a sparse view."""

from collections.abc import Sequence

from delta_core.base.git import file_names
from delta_core.base.git.repository import Repository
from delta_core.changes.baseline import Baseline, revert_commits
from delta_core.changes.commits import StoredCommit, copy_contents
from delta_core.changes.copies_in_git import CopyRecorder
from delta_core.changes.details import CheckoutState, StagedFiles
from delta_core.changes.lines import read_lines
from delta_core.changes.snapshots import disk
from delta_core.changes.snapshots.conversions import find_converted
from delta_core.changes.snapshots.trees import Difference, Trees, parse_differences


class CheckoutRecorder:
    """Keeps `state` up to date for the project, another worktree or a nested repository."""

    def __init__(
        self,
        trees: Trees,
        repository: Repository,
        head: str | None,
        state: CheckoutState,
        folder: str = "",
    ) -> None:
        """`folder` is the checkout's path from the project's root, with a final slash."""
        self._trees, self._repository, self._head = trees, repository, head
        self._state, self._folder = state, folder

    def note_start(self) -> None:
        """Records how the checkout stands before the agent has worked in it."""
        self._state.refs.merging = self._repository.merging
        self._state.sparse = self._store_sparse_files()
        self._state.staged = self._read_staged()

    def follow_merge(
        self, base: Baseline, own: Sequence[StoredCommit], *, is_absorbed: bool
    ) -> list[str]:
        """Leaves out what an unfinished merge brings, except the agent's `own` commits.

        `is_absorbed` says that the baseline has the files as they are already. Returns notes for
        the reviewer.
        """
        repository, state, head = self._repository, self._state, self._head
        was, merging = state.refs.merging, repository.merging
        if merging == was or not head:
            return []
        brought, state.merge_edit, state.refs.merging = state.merge_edit, None, merging
        if is_absorbed:
            return []
        if brought and repository.revisions([was], [head]):
            # The merge was aborted, so what it brought leaves the baseline again.
            base.absorb_checkout(repository, brought[1], brought[0], self._folder)
        if not merging:
            return []
        old = revert_commits(self._trees, repository, repository.merge_base(head, merging), own)
        new = revert_commits(self._trees, repository, merging, own)
        base.absorb_checkout(repository, old, new, self._folder)
        state.merge_edit = old, new
        return [f"A merge of {merging[:10]} was begun. What it brought cleanly is left out."]

    def follow_sparse_view(
        self, base: Baseline, own: Sequence[StoredCommit], *, is_absorbed: bool
    ) -> None:
        """Leaves out the files that a sparse checkout shows or hides, which are nobody's work."""
        trees, state = self._trees, self._state
        before, state.sparse = state.sparse, self._store_sparse_files()
        if is_absorbed or before == state.sparse:
            return
        was, now = self._read_sparse_files(before), self._read_sparse_files(state.sparse)
        head = revert_commits(trees, self._repository, self._head, own)
        hidden = trees.build({path: trees.leaf(head, path) for path in now - was})
        shown = trees.build({path: trees.leaf(head, path) for path in was - now})
        base.absorb_checkout(self._repository, hidden, shown, self._folder)

    def follow_index(self, base: Baseline, copies: CopyRecorder) -> None:
        """Notes which staged files may hold the agent's lines, which can outlast the files."""
        last, now = self._state.staged, self._read_staged()
        if now is last:
            return
        newly_staged = {}
        for path, entry in now.files.items():
            if entry not in (last.files.get(path), base.leaf(path)):
                newly_staged[path] = Difference(base.leaf(path), entry)
        # What a filter stages, such as a pointer to a large file, is not the agent's text.
        names = [path.removeprefix(self._folder) for path in newly_staged]
        for name in find_converted(self._repository, names):
            del newly_staged[self._folder + name]
        lines = read_lines(self._trees.store, newly_staged.values())
        adding = {}
        for path, edit in newly_staged.items():
            if lines.find_added(edit.old, edit.new):
                adding[path] = edit
        fresh = copies.select(adding)
        copy_contents(self._trees, fresh.values())
        still_staged = {}
        for path, edit in last.held.items():
            if now.files.get(path) == edit.new:
                still_staged[path] = edit
        now.held = still_staged | fresh
        self._state.staged = now

    def _read_staged(self) -> StagedFiles:
        """What the index has that HEAD lacks. Returns the last reading if neither has changed."""
        stamp_parts: list[object] = [self._head]
        for _, status in disk.stat_paths(self._repository.git_dir, ["index"]):
            if status:
                stamp_parts.append(disk.fingerprint(status))
        stamp = str(stamp_parts)
        if stamp == self._state.staged.stamp:
            return self._state.staged
        options = ("--no-renames", "--ita-invisible-in-index", "--diff-filter=AMT")
        head = self._head or self._trees.store.empty_tree
        raw = self._repository.git.run("diff-index", "--cached", "-z", *options, head, "--")
        files = {}
        for name, difference in parse_differences(raw).items():
            if difference.new and difference.new.is_file:
                files[self._folder + name] = difference.new
        return StagedFiles(stamp=stamp, files=files)

    def _read_sparse_files(self, oid: str) -> set[str]:
        return set(file_names.split(self._trees.store.read(oid))) if oid else set()

    def _store_sparse_files(self) -> str:
        """The id of the stored list of files that are out of view, or nothing if none is."""
        paths = self._repository.list_sparse_files()
        return self._trees.store.write(file_names.join(paths)) if paths else ""
