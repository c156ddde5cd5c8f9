"""Records what happened to the repository: commits, merges, submodules and hooks."""

from delta_core.changes import holders
from delta_core.changes.baseline import Baseline, revert_commits
from delta_core.changes.commits import StoredCommit, read_commits
from delta_core.changes.index_lines import follow_staged, read_staged
from delta_core.changes.lines import AgentLines, FileEdit
from delta_core.changes.ref_changes import Movement, live_tips, read_refs
from delta_core.changes.tracker_state import Refs, TrackerDetails, TrackerState
from delta_core.git import file_names, reflog
from delta_core.git.repository import Repository
from delta_core.workspace import disk
from delta_core.workspace.conversions import resolve_tree
from delta_core.workspace.scanner import InnerHead, Scan
from delta_core.workspace.workspace import Workspace


def note_start(workspace: Workspace, scan: Scan, details: TrackerDetails) -> None:
    """Records in `details` how the repository stands when a change begins."""
    repository = workspace.repository
    details.refs, details.hooks = read_refs(repository), _fingerprint_hooks(repository)
    details.submodules = {path: head.commit for path, head in scan.heads.items()}
    if repository:
        details.worktrees = list(repository.other_worktrees())
        details.stashes = holders.list_stashes(repository, details.refs)
        details.sparse = _store_sparse_files(workspace, repository)
        details.staged = read_staged(
            workspace.trees, repository, scan.snapshot.head, details.staged
        )


class RepoEventRecorder:
    """Records the events of one update. `base` gains what git brought of other people's work."""

    def __init__(
        self,
        workspace: Workspace,
        state: TrackerState,
        details: TrackerDetails,
        scan: Scan,
        base: Baseline,
    ) -> None:
        self._workspace, self._trees = workspace, workspace.trees
        self._state, self._details, self._base = state, details, base
        self._now, self._heads = scan.snapshot, scan.heads

    def follow(self, lines: AgentLines, *, by_user: bool, sure: bool) -> dict[str, FileEdit]:
        """Updates the details and the baseline. `sure` is false when the author is unknown.

        Returns the edits in the stashes of the user's that the agent popped or dropped.
        """
        details, last, now = self._details, self._state.last, self._now
        repository, earlier = self._workspace.repository, self._list_own_commits()
        refs, hooks = read_refs(repository), _fingerprint_hooks(repository)
        has_moved = refs != details.refs or (now.head, now.branch) != (last.head, last.branch)
        recorder, taken = holders.HolderRecorder(self._workspace, self._state, details), {}
        recorder.follow_nested(self._heads, lines, by_user=by_user)
        if repository:
            movement = self._record_history(repository, refs, by_user, sure) if has_moved else None
            if has_moved:
                recorder.follow_commits(repository, refs, now, lines)
            taken = recorder.follow_stashes(repository, refs, lines, by_user=by_user, sure=sure)
            if movement:
                self._absorb_movement(movement, earlier)
            self._record_merge(repository, refs, by_user)
            self._record_sparse_checkout(repository, by_user)
            carried = lines if by_user else None
            details.staged = follow_staged(
                self._trees, repository, now.head, details.staged, self._base, carried
            )
        elif has_moved:
            details.notes.append("The git repository was removed.")
        if not by_user:
            details.hooks_changed |= {n for n, was in details.hooks.items() if hooks.get(n) != was}
            for path, head in self._heads.items():
                if head.commit != details.submodules.get(path):
                    self._record_nested_head(path, head, details.submodules.get(path), earlier)
        details.refs, details.hooks = refs, hooks
        return taken

    def _list_own_commits(self) -> list[StoredCommit]:
        """The commits that hold the agent's lines, which no checkout may pass off as others'."""
        return [*self._details.commits, *self._details.holders]

    def _record_history(
        self, repository: Repository, refs: Refs, by_user: bool, sure: bool
    ) -> Movement | None:
        """Updates the agent's commits. Returns None if the user made the moves."""
        details, state, now = self._details, self._state, self._now
        earlier = details.commits
        gone = set(repository.revisions([commit.id for commit in earlier], live_tips(refs, now)))
        kept = [commit for commit in earlier if commit.id not in gone]
        if by_user:
            details.commits = kept
            return None
        movement = Movement(repository, state.last, now, refs, state.began_ns, details)
        details.commits = kept + read_commits(self._trees, repository, movement.made, copy=True)
        details.other_worktree_commits = (
            details.other_worktree_commits - set(movement.made) | movement.in_other_worktrees
        )
        unreviewed = self._workspace.unreviewed_commits
        known = unreviewed.ids() if movement.copies else set()
        unreviewed.add(copy for copy, original in movement.copies.items() if original in known)
        unreviewed.add([*movement.made, *movement.in_other_worktrees, *movement.abandoned])
        details.notes += movement.notes()
        dropped = dict(movement.abandoned)
        if not movement.made:
            dropped |= {commit.id: commit.subject for commit in earlier if commit.id in gone}
        if dropped:
            ids = file_names.format_names(
                f"{oid[:10]} ({subject})" for oid, subject in dropped.items()
            )
            details.notes.append(f"Commits of the agent's that are on no branch any more: {ids}.")
        if not sure and movement.made:
            ids = file_names.format_names(oid[:10] for oid in movement.made)
            details.notes.append(f"Commits that may be the user's or the agent's: {ids}.")
        return movement

    def _absorb_movement(self, movement: Movement, earlier: list[StoredCommit]) -> None:
        """Leaves out what a pull, a merge or a switch brought. `earlier` are the commits before."""
        repository, start, end = movement.repository, movement.before.head, movement.after.head
        if not end or not (movement.arrived or movement.dropped or movement.rebased):
            return
        fork = repository.merge_base(start, end) if start else None
        if not (fork or movement.arrived):
            # An orphan branch of the agent's own brings nothing and takes nothing away.
            return
        if movement.dropped and not movement.switched:
            # Throwing commits away is the agent's own doing.
            start = fork
        old = revert_commits(self._trees, repository, start, earlier)
        new = revert_commits(self._trees, repository, end, self._list_own_commits())
        self._base.absorb_checkout(repository, old, new)

    def _record_merge(self, repository: Repository, refs: Refs, by_user: bool) -> None:
        """An unfinished merge brings other people's files before it brings their commits."""
        details, head = self._details, self._now.head
        if refs.merging == details.refs.merging or not head:
            return
        brought, details.merge_edit = details.merge_edit, None
        if by_user:
            return
        if brought and repository.revisions([details.refs.merging], [head]):
            self._base.absorb_checkout(repository, brought[1], brought[0])
        if refs.merging:
            old, new = (
                revert_commits(self._trees, repository, commit, self._list_own_commits())
                for commit in (repository.merge_base(head, refs.merging), refs.merging)
            )
            self._base.absorb_checkout(repository, old, new)
            details.merge_edit = old, new
            details.notes.append(
                f"A merge of {refs.merging[:10]} was begun. What it brought cleanly is left out."
            )

    def _record_sparse_checkout(self, repository: Repository, by_user: bool) -> None:
        """Files that a sparse checkout shows or hides are nobody's work."""
        trees, details = self._trees, self._details
        before, details.sparse = details.sparse, _store_sparse_files(self._workspace, repository)
        if by_user or before == details.sparse:
            return
        was, now = (
            set(file_names.split(trees.store.read(oid) if oid else b""))
            for oid in (before, details.sparse)
        )
        head = revert_commits(trees, repository, self._now.head, self._list_own_commits())
        hidden, shown = (
            trees.build({path: trees.leaf(head, path) for path in paths})
            for paths in (now - was, was - now)
        )
        self._base.absorb_checkout(repository, hidden, shown)

    def _record_nested_head(
        self, path: str, head: InnerHead, old: str | None, earlier: list[StoredCommit]
    ) -> None:
        """Leaves out what git checked out in a worktree, a submodule or a nested repository."""
        inner, new, is_submodule = head
        trees, details = self._trees, self._details
        if path in details.followed_worktrees.values():
            made = [commit for commit in details.commits if commit not in earlier]
        else:
            kind = "submodule" if is_submodule else "repository"
            gained = set(inner.revisions([new], [old] if old else []))
            moves = reflog.read_moves(inner.git, "HEAD", reflog.MAX_MOVES)[::-1]
            own = [move for move in moves if move.makes_commit and move.commit in gained]
            details.notes += [f"In the {kind} {path}: {move.action}" for move in own]
            # A new clone stays in the change, as do files with no record of how they got there.
            if not (old or is_submodule) or not any(move.commit == new for move in moves):
                return
            made = read_commits(trees, inner, [move.commit for move in own], copy=False)
            if not own:
                note = f"The {kind} {path} was checked out at {new[:10]}, left out of this change."
                details.notes.append(note)
        before, after = resolve_tree(trees, inner, old), revert_commits(trees, inner, new, made)
        self._base.absorb_checkout(inner, before, after, f"{path}/")


def _store_sparse_files(workspace: Workspace, repository: Repository) -> str:
    """The id of the stored list of files that are out of view, or nothing if none is."""
    paths = repository.list_sparse_files()
    return workspace.store.write(file_names.join(paths)) if paths else ""


def _fingerprint_hooks(repository: Repository | None) -> dict[str, str]:
    """A fingerprint of each hook. Even one that was moved away and back gets a new one."""
    if not repository:
        return {}
    paths = (p for p in disk.list_children(repository.common_dir, "hooks/") if "." not in p)
    found = disk.stat_paths(repository.common_dir, paths)
    return {path: str(disk.fingerprint(status)) for path, status in found if status}
