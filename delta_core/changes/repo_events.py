"""Records what happened to the repository: commits, merges, submodules and hooks."""

from delta_core.changes import baseline, stashes
from delta_core.changes.commits import read_commits
from delta_core.changes.ref_changes import Movement, live_tips, read_refs
from delta_core.changes.tracker_state import Refs, TrackerDetails, TrackerState
from delta_core.git import file_names, reflog
from delta_core.git.repository import Repository
from delta_core.schema.changes import Snapshot
from delta_core.workspace import disk
from delta_core.workspace.conversions import resolve_tree
from delta_core.workspace.scanner import InnerHead, Scan
from delta_core.workspace.trees import FOLDER, TreeEntry
from delta_core.workspace.workspace import Workspace


def note_start(workspace: Workspace, scan: Scan, details: TrackerDetails) -> None:
    """Records in `details` how the repository stands when a change begins."""
    repository = workspace.repository
    details.refs, details.hooks = read_refs(repository), _fingerprint_hooks(repository)
    details.submodules = {path: head.commit for path, head in scan.heads.items()}
    details.worktrees = repository.other_worktrees() if repository else []
    details.stashes = stashes.list_stashes(repository, details.refs)


class RepoEventRecorder:
    """Records the events of one update. `base` is the baseline, which gains what others wrote."""

    def __init__(
        self,
        workspace: Workspace,
        state: TrackerState,
        details: TrackerDetails,
        now: Snapshot,
        base: str,
    ) -> None:
        self._workspace, self._trees = workspace, workspace.trees
        self._state, self._details, self._now = state, details, now
        self.base = base

    def follow(self, scan: Scan, *, by_user: bool, sure: bool) -> None:
        """Updates the details and `base`. `sure` is false when the author is unknown."""
        details, last, now = self._details, self._state.last, self._now
        repository = self._workspace.repository
        refs, hooks = read_refs(repository), _fingerprint_hooks(repository)
        if refs != details.refs or (now.head, now.branch) != (last.head, last.branch):
            if repository:
                self._record_history(repository, refs, by_user, sure)
                self._record_merge(repository, refs, by_user)
            else:
                details.notes.append("The git repository was removed.")
        stashes.follow(self._trees, repository, details, refs, by_user=by_user)
        if not by_user:
            details.hooks_changed |= {n for n, was in details.hooks.items() if hooks.get(n) != was}
            for path, head in scan.heads.items():
                if head.commit != details.submodules.get(path):
                    self._record_nested_head(path, head, details.submodules.get(path))
        details.refs, details.hooks = refs, hooks
        details.submodules = {path: head.commit for path, head in scan.heads.items()}

    def _record_history(
        self, repository: Repository, refs: Refs, by_user: bool, sure: bool
    ) -> None:
        details, state, now = self._details, self._state, self._now
        earlier = details.commits
        gone = set(repository.revisions([commit.id for commit in earlier], live_tips(refs, now)))
        kept = [commit for commit in earlier if commit.id not in gone]
        if by_user:
            details.commits = kept
            return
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
        self.base = baseline.apply_incoming_commits(
            self._trees, self.base, movement, earlier, details
        )

    def _record_merge(self, repository: Repository, refs: Refs, by_user: bool) -> None:
        """An unfinished merge brings other people's files before it brings their commits."""
        details, head = self._details, self._now.head
        if refs.merging == details.refs.merging or not head:
            return
        brought, details.merge_edit = details.merge_edit, None
        if by_user:
            return
        if brought and repository.revisions([details.refs.merging], [head]):
            self._apply_to_baseline(brought[1], brought[0])
        if refs.merging:
            old, new = (
                baseline.revert_commits(self._trees, repository, commit, details.commits)
                for commit in (repository.merge_base(head, refs.merging), refs.merging)
            )
            self._apply_to_baseline(old, new)
            details.merge_edit = old, new
            details.notes.append(
                f"A merge of {refs.merging[:10]} was begun. What it brought cleanly is left out."
            )

    def _record_nested_head(self, path: str, head: InnerHead, old: str | None) -> None:
        inner, new, is_submodule = head
        kind = "submodule" if is_submodule else "repository"
        gained = set(inner.revisions([new], [old] if old else []))
        moves = reflog.read_moves(inner.git, "HEAD", reflog.MAX_MOVES)
        made = [move for move in moves if move.makes_commit and move.commit in gained]
        self._details.notes += [f"In the {kind} {path}: {move.action}" for move in made[::-1]]
        # A new clone stays in the change, as do files with no record of how they got there.
        if not made and (old or is_submodule) and any(move.commit == new for move in moves):
            sides = (TreeEntry(FOLDER, resolve_tree(self._trees, inner, oid)) for oid in (old, new))
            self._apply_to_baseline(*(self._trees.build({path: side}) for side in sides))
            note = f"The {kind} {path} was checked out at {new[:10]}, left out of this change."
            self._details.notes.append(note)

    def _apply_to_baseline(self, old: str, new: str) -> None:
        self.base = baseline.apply_others_edits(
            self._trees, self.base, old, new, self._now.tree, self._details
        )


def _fingerprint_hooks(repository: Repository | None) -> dict[str, str]:
    """A fingerprint of each hook. Even one that was moved away and back gets a new one."""
    if not repository:
        return {}
    paths = (p for p in disk.list_children(repository.common_dir, "hooks/") if "." not in p)
    found = disk.stat_paths(repository.common_dir, paths)
    return {path: str(disk.fingerprint(status)) for path, status in found if status}
