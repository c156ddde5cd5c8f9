"""Records what happened to the repository: commits, merges, submodules and hooks."""

import re
from contextlib import suppress
from typing import Literal

from delta_core.base.delta_hooks import fingerprint_settings
from delta_core.base.git import file_names, reflog
from delta_core.base.git.repository import Repository
from delta_core.changes.baseline import Baseline, revert_commits
from delta_core.changes.checkout_events import CheckoutRecorder
from delta_core.changes.commits import StoredCommit, read_commits
from delta_core.changes.copies_in_git import CopyRecorder, list_stashes
from delta_core.changes.details import CheckoutState, Refs, TrackerDetails
from delta_core.changes.lines import AgentLines
from delta_core.changes.ref_changes import HistoryChange, live_tips, read_refs
from delta_core.changes.snapshots import disk
from delta_core.changes.snapshots.conversions import resolve_tree
from delta_core.changes.snapshots.scanner import InnerHead, Scan
from delta_core.changes.snapshots.trees import Difference
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker_state import TrackerState

Author = Literal["agent", "user", "unknown"]


def note_start(workspace: Workspace, scan: Scan, details: TrackerDetails) -> None:
    """Records in `details` how the repository stands when a change begins."""
    repository = workspace.repository
    details.refs, details.hooks = read_refs(repository), _fingerprint_hooks(repository, details)
    note_new_checkouts(workspace, scan, details)
    if repository:
        details.worktrees = list(repository.other_worktrees())
        details.stashes = list_stashes(repository, details.refs)
        CheckoutRecorder(workspace.trees, repository, scan.snapshot.head, details).note_start()


def note_new_checkouts(workspace: Workspace, scan: Scan, details: TrackerDetails) -> None:
    """Records how the inner checkouts stand that `scan` has and `details` lacks."""
    for path, (inner, commit, _) in scan.heads.items():
        if path not in details.inner_heads:
            details.inner_heads[path] = commit
            state = details.inner_checkouts[path] = CheckoutState()
            state.last_move = "".join(reflog.read_head_log(inner.git_dir)[-1:])
            CheckoutRecorder(workspace.trees, inner, commit, state, f"{path}/").note_start()


class RepoEventRecorder:
    """Records the events of one update. `base` gains what git brought of other people's work."""

    def __init__(
        self,
        workspace: Workspace,
        state: TrackerState,
        details: TrackerDetails,
        scan: Scan,
        base: Baseline,
        lines: AgentLines,
        author: Author,
    ) -> None:
        self._workspace, self._trees = workspace, workspace.trees
        self._state, self._details, self._base = state, details, base
        self._now, self._heads = scan.snapshot, scan.heads
        self._author, self._by_user = author, author == "user"
        self._is_absorbed = self._by_user and not details.reworked
        """The baseline has taken in every edit of the files already."""
        self._copies = CopyRecorder(workspace, state, details, base, lines, by_user=self._by_user)
        self.has_moved = False
        """Whether `follow` found that HEAD or any reference had moved."""

    def follow(self, lapsed_ns: int | None) -> dict[str, Difference]:
        """Updates the details and the baseline. No commit after `lapsed_ns` is the agent's.

        Returns the edits in the stashes of the user's that the agent popped or dropped.
        """
        details, last, now, copies = self._details, self._state.last, self._now, self._copies
        repository, earlier = self._workspace.repository, self._list_own_commits()
        notes = list(details.notes)
        refs, hooks = read_refs(repository), _fingerprint_hooks(repository, details)
        self.has_moved = refs != details.refs or (now.head, now.branch) != (last.head, last.branch)
        copies.follow_nested(self._heads)
        taken, history = {}, None
        if repository:
            if self.has_moved:
                history = self._record_history(repository, refs, lapsed_ns)
                copies.follow_commits(repository, refs, now)
            taken = copies.follow_stashes(repository, refs, by_agent=self._author == "agent")
            if history:
                self._absorb_history(history, earlier)
            self._follow_checkout(CheckoutRecorder(self._trees, repository, now.head, details))
        elif self.has_moved:
            details.notes.append("The git repository was removed.")
        self._follow_inner_checkouts(earlier)
        if not self._by_user:
            for name, fingerprint in details.hooks.items():
                if hooks.get(name) != fingerprint:
                    details.hooks_changed.add(name)
        elif repository:
            # The reviewer would take a note for something that the agent did.
            details.notes = notes
        details.refs, details.hooks = refs, hooks
        return taken

    def _follow_checkout(self, checkout: CheckoutRecorder) -> None:
        base, own = self._base, self._list_own_commits()
        self._details.notes += checkout.follow_merge(base, own, is_absorbed=self._is_absorbed)
        checkout.follow_sparse_view(base, own, is_absorbed=self._is_absorbed)
        checkout.follow_index(base, self._copies)

    def _follow_inner_checkouts(self, earlier: list[StoredCommit]) -> None:
        details, states = self._details, {}
        for path, head in self._heads.items():
            if not self._is_absorbed and head.commit != details.inner_heads.get(path):
                self._absorb_inner_head(path, head, earlier)
            state = states[path] = details.inner_checkouts.get(path, CheckoutState())
            inner = CheckoutRecorder(self._trees, head.repository, head.commit, state, f"{path}/")
            if path in details.followed_worktrees.values():
                self._follow_checkout(inner)
            else:
                self._record_inner_commits(path, head.repository, state)
                # What an unfinished merge brings there could be the agent's own.
                inner.follow_index(self._base, self._copies)
        details.inner_heads = {path: head.commit for path, head in self._heads.items()}
        details.inner_checkouts = states

    def _record_inner_commits(self, path: str, inner: Repository, state: CheckoutState) -> None:
        """Notes the commits that the agent has made in another repository, on whichever branch."""
        own, log = self._workspace.repository, reflog.read_head_log(inner.git_dir)
        made = reflog.list_commits_made(log, state.last_move, self._state.began_ns // 10**9 - 1)
        state.last_move = "".join(log[-1:])
        if made and not self._by_user and not (own and own.common_dir == inner.common_dir):
            self._details.inner_commits.setdefault(path, []).extend(made)

    def _list_own_commits(self) -> list[StoredCommit]:
        """The commits that hold the agent's lines, which no checkout may pass off as others'."""
        return [*self._details.commits, *self._details.copies_in_git]

    def _record_history(
        self, repository: Repository, refs: Refs, lapsed_ns: int | None
    ) -> HistoryChange | None:
        """Updates the agent's commits. Returns None if the baseline needs nothing from git."""
        details, state, now = self._details, self._state, self._now
        earlier = details.commits
        earlier_ids = [commit.id for commit in earlier]
        gone = set(repository.revisions(earlier_ids, live_tips(refs, now)))
        history = None
        if not self._is_absorbed:
            history = HistoryChange(repository, state.last, now, refs, state.began_ns, details)
        details.commits = [commit for commit in earlier if commit.id not in gone]
        if self._by_user or not history:
            return history
        made, elsewhere = history.made, history.in_other_worktrees
        if lapsed_ns is not None:
            known = live_tips(details.refs, state.last)
            early = repository.revisions(
                [*made, *elsewhere], known, f"--min-age={lapsed_ns // 10**9}"
            )
            made = [oid for oid in made if oid in early]
            elsewhere = elsewhere.intersection(early)
        details.commits += read_commits(self._trees, repository, made, copy=True)
        details.other_worktree_commits = details.other_worktree_commits - set(made) | elsewhere
        details.unreviewed.update(made, elsewhere, history.abandoned)
        details.notes += history.describe()
        dropped = dict(history.abandoned)
        if not made:
            for commit in earlier:
                if commit.id in gone:
                    dropped[commit.id] = commit.subject
        if dropped:
            labels = [f"{oid[:10]} ({subject})" for oid, subject in dropped.items()]
            ids = file_names.format_names(labels)
            details.notes.append(f"Commits of the agent's that are on no branch any more: {ids}.")
        if self._author == "unknown" and made:
            ids = file_names.format_names(oid[:10] for oid in made)
            details.notes.append(f"Commits that may be the user's or the agent's: {ids}.")
        return history

    def _absorb_history(self, history: HistoryChange, earlier: list[StoredCommit]) -> None:
        """Leaves out what a pull, a merge or a switch brought. `earlier` are the commits before."""
        repository, start, end = history.repository, history.before.head, history.after.head
        if not end or not (history.arrived or history.dropped or history.rebased):
            return
        fork = repository.merge_base(start, end) if start else None
        if not (fork or history.arrived):
            # An orphan branch of the agent's own brings nothing and takes nothing away.
            return
        if history.dropped and not (history.switched or self._by_user):
            # Throwing commits away is the agent's own doing.
            start = fork
        old = revert_commits(self._trees, repository, start, earlier)
        new = revert_commits(self._trees, repository, end, self._list_own_commits())
        self._base.absorb_checkout(repository, old, new)

    def _absorb_inner_head(self, path: str, head: InnerHead, earlier: list[StoredCommit]) -> None:
        """Leaves out what git checked out in a worktree, a submodule or a nested repository."""
        inner, new, is_submodule = head
        trees, details = self._trees, self._details
        old = details.inner_heads.get(path)
        if path in details.followed_worktrees.values():
            known = {commit.id for commit in earlier}
            made = [commit for commit in self._list_own_commits() if commit.id not in known]
        else:
            kind = "submodule" if is_submodule else "repository"
            known_tips = [old] if old else []
            gained = set(inner.revisions([new], known_tips))
            moves = reflog.read_moves(inner.git, "HEAD", reflog.MAX_MOVES)[::-1]
            own = []
            for move in moves:
                if move.makes_commit and move.commit in gained:
                    own.append(move.commit)
                    details.notes.append(f"In the {kind} {path}: {move.action}")
            # A clone that joins the project's files stays in the change, as do files with no
            # record of how they got there.
            is_view = is_submodule or path in details.other_repositories
            if not (old or is_view) or not any(move.commit == new for move in moves):
                return
            made = read_commits(trees, inner, own, copy=False)
            if not own and path not in details.other_repositories:
                note = f"The {kind} {path} was checked out at {new[:10]}, left out of this change."
                details.notes.append(note)
        before, after = resolve_tree(trees, inner, old), revert_commits(trees, inner, new, made)
        self._base.absorb_checkout(inner, before, after, f"{path}/")


def _fingerprint_hooks(repository: Repository | None, details: TrackerDetails) -> dict[str, str]:
    """A fingerprint of each hook. Even a git hook that was moved away and back gets a new one."""
    if not repository:
        return {}
    listed = disk.list_children(repository.common_dir, "hooks/")
    paths = [path for path in listed if "." not in path.removesuffix(".legacy")]
    hooks = {}
    for path, status in disk.stat_paths(repository.common_dir, paths):
        if status:
            hooks[path] = str(disk.fingerprint(status))
    with suppress(OSError):
        config = (repository.common_dir / "config").read_bytes()
        hooks["setting core.hooksPath"] = repr(re.findall(rb"(?i)hookspath.*", config))
    ignored = {*details.ignored}
    return hooks | fingerprint_settings(
        repository.root, lambda path: file_names.is_covered(path, ignored)
    )
