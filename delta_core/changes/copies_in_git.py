"""Finds the versions of the agent's files that stashes, indexes and others' commits hold."""

from collections.abc import Mapping
from functools import cached_property

from delta_core.base.git import reflog
from delta_core.base.git.repository import Repository
from delta_core.base.schema.changes import Snapshot
from delta_core.changes.baseline import Baseline
from delta_core.changes.commits import StoredCommit, copy_contents, read_commits
from delta_core.changes.details import Refs, TrackerDetails
from delta_core.changes.lines import AgentLines, read_lines
from delta_core.changes.ref_changes import STASH, live_tips
from delta_core.changes.snapshots import limits
from delta_core.changes.snapshots.scanner import InnerHead
from delta_core.changes.snapshots.trees import Difference
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker_state import TrackerState


def list_stashes(repository: Repository, refs: Refs) -> list[str]:
    """The commit of each stash, newest first."""
    if STASH not in refs.tips:
        return []
    return [move.commit for move in reflog.read_moves(repository.git, STASH, reflog.MAX_MOVES)]


class CopyRecorder:
    """Keeps `details.copies_in_git` up to date. `details.refs` is still from the last snapshot."""

    def __init__(
        self,
        workspace: Workspace,
        state: TrackerState,
        details: TrackerDetails,
        base: Baseline,
        lines: AgentLines,
        *,
        by_user: bool,
    ) -> None:
        """`by_user` says that the agent has done nothing since the last snapshot."""
        self._workspace, self._trees = workspace, workspace.trees
        self._state, self._details, self._base = state, details, base
        self._lines, self._by_user = lines, by_user
        self._agents_paths_in_git = set(details.list_staged_edits())
        for commit in details.list_work_in_git():
            self._agents_paths_in_git.update(commit.paths)

    def select(self, found: Mapping[str, Difference]) -> dict[str, Difference]:
        """The part of a new stash or index that may be the agent's, as edits of the baseline."""
        if self._by_user:
            return self._select_in_agents_files(found)
        edits = {}
        for path, (_, new) in found.items():
            before = self._trees.leaf(self._state.base.tree, path)
            if new != before:
                edits[path] = Difference(before, new)
        return edits

    @cached_property
    def _agents_paths(self) -> set[str]:
        pending = self._trees.compare(self._state.base.tree, self._state.last.tree)
        return self._agents_paths_in_git | pending.keys()

    def _select_in_agents_files(self, found: Mapping[str, Difference]) -> dict[str, Difference]:
        """Someone else's versions of the agent's files, where the baseline does not explain them.

        Once the agent's work has been reworked, it can be in any file.
        """
        versions = {}
        for path, edit in found.items():
            if self._details.reworked or path in self._agents_paths:
                versions[path] = Difference(self._base.leaf(path), edit.new)
        originals = [found[path] for path in versions]
        lines = read_lines(self._trees.store, [*versions.values(), *originals])
        selected = {}
        for path, (before, new) in versions.items():
            is_as_agent_left_it = new == self._trees.leaf(self._state.last.tree, path)
            adds_lines = lines.find_added(*found[path]) - lines.get(before)
            if new != before and (is_as_agent_left_it or adds_lines):
                selected[path] = versions[path]
        return selected

    def follow_commits(self, repository: Repository, refs: Refs, now: Snapshot) -> None:
        """Adds others' new commits that have the agent's work, and drops those that are gone."""
        details = self._details
        tips, known = live_tips(refs, now), live_tips(details.refs, self._state.last)
        for ref, oid in refs.tips.items():
            if ref.startswith("refs/remotes/"):
                known.append(oid)
        recorded = {commit.id for commit in details.list_work_in_git()}
        new = repository.revisions(tips, known, f"-{limits.MAX_COMMITS}")
        ids = [oid for oid in reversed(new) if oid not in recorded]
        made_here = {reflog.parse_row(row).commit for row in refs.reflog}
        for commit in read_commits(self._trees, repository, ids, copy=False):
            self._follow_commit(commit, is_from_here=commit.id in made_here)
        copy_ids = [copy.id for copy in details.copies_in_git if not copy.is_stash]
        gone = set(repository.revisions(copy_ids, tips))
        remaining = []
        for copy in details.copies_in_git:
            if copy.is_stash or copy.id not in gone:
                remaining.append(copy)
        details.copies_in_git = remaining
        heads = [now.head] if now.head else []
        elsewhere = repository.revisions(copy_ids, heads)
        for copy in details.copies_in_git:
            copy.revised = []
            if now.head and not copy.is_stash and copy.id not in elsewhere:
                copy.revised = self._find_revised(repository, copy, now.head)

    def _follow_commit(self, commit: StoredCommit, *, is_from_here: bool) -> None:
        details, found = self._details, self._trees.compare(commit.before, commit.after)
        edits = self._select_in_agents_files(found) if is_from_here else {}
        must_wait = bool(edits) and not details.reworked
        # A commit of the user's own is not held only because it follows their rework.
        if not must_wait:
            for path in self._lines.find_in(found):
                if found[path].new != self._base.leaf(path):
                    edits.setdefault(path, found[path])
                    must_wait = True
        if edits:
            details.copies_in_git.append(self._make_copy(commit.id, edits))
        if must_wait:
            details.unreviewed.add(commit.id)

    def _find_revised(self, repository: Repository, copy: StoredCommit, head: str) -> list[str]:
        """The files of `copy` whose added lines are gone from `head` and every branch with it."""
        if revised := self._find_replaced(copy, head):
            listing = ("for-each-ref", "--format=%(objectname)", "--contains", copy.id)
            for tip in set(repository.git.text(*listing, "refs/heads").split()) - {head}:
                revised &= self._find_replaced(copy, tip)
        return sorted(revised)

    def _find_replaced(self, copy: StoredCommit, tip: str) -> set[str]:
        """The files of `copy` whose added lines are all gone at `tip`, even from renamed files."""
        later = self._trees.compare(copy.id, tip)
        found = self._trees.compare(copy.before, copy.after)
        changed = {path: edit for path, edit in found.items() if path in later}
        if not changed:
            return set()
        lines = read_lines(self._trees.store, [*changed.values(), *later.values()])
        added_later: set[str] = set()
        for edit in later.values():
            added_later |= lines.find_added(edit.old, edit.new)
        replaced = set()
        for path, edit in changed.items():
            if lines.find_added(*edit).isdisjoint(added_later | lines.get(later[path].new)):
                replaced.add(path)
        return replaced

    def follow_stashes(
        self, repository: Repository, refs: Refs, *, by_agent: bool
    ) -> dict[str, Difference]:
        """Records new stashes. Returns the edits in the user's stashes that the agent removed."""
        details = self._details
        stashes = list_stashes(repository, refs)
        known = set(details.stashes)
        known.update(copy.id for copy in details.copies_in_git)
        new = [oid for oid in stashes if oid not in known]
        for oid in reversed(new):
            files = self._read_stash(repository, oid)
            details.copies_in_git.append(self._make_copy(oid, self.select(files), is_stash=True))
            if staged := self.select(self._read_stashed_index(repository, oid)):
                details.copies_in_git.append(self._make_copy(oid, staged, is_stash=True))
        for copy in list(details.copies_in_git):
            if copy.is_stash and copy.id not in stashes:
                details.copies_in_git.remove(copy)
        taken: dict[str, Difference] = {}
        for oid in details.stashes:
            if oid not in stashes and not self._by_user:
                note = f"A stash of the user's was popped or dropped. It was at {oid[:10]}."
                details.notes.append(note)
                taken |= self._read_stash(repository, oid)
        users = set(details.stashes)
        if not by_agent:
            users.update(new)
        details.stashes = [oid for oid in stashes if oid in users]
        return taken

    def follow_nested(self, heads: Mapping[str, InnerHead]) -> None:
        """Adds what was stashed, or left on a branch, in submodules and nested repositories."""
        details, copies = self._details, []
        known = {copy.id: copy for copy in details.nested_copies}
        for folder, (inner, head, _) in heads.items():
            for oid in self._list_left_behind(inner, head):
                if oid not in known:
                    commit = read_commits(self._trees, inner, [oid], copy=False)[0]
                    edits = self._trees.compare(commit.before, commit.after)
                    found = {f"{folder}/{path}": edit for path, edit in edits.items()}
                    known[oid] = self._make_copy(oid, self.select(found))
                copies.append(known[oid])
        details.nested_copies = copies

    def _list_left_behind(self, inner: Repository, head: str) -> list[str]:
        """The commits made in `inner` during this change that neither HEAD nor a remote has."""
        outer, began = self._workspace.repository, self._state.began_ns // 10**9 - 1
        log = inner.git_dir / "logs/HEAD"
        # A worktree shares the project's commits.
        if outer and outer.common_dir == inner.common_dir:
            return []
        # Committing, switching and stashing all write to the log, and looking at it is cheap.
        if not log.exists() or log.stat().st_mtime < began:
            return []
        stashes = [move.commit for move in reflog.read_moves(inner.git, STASH)]
        listing = ("rev-list", f"--max-age={began}", "--branches", *stashes)
        return inner.git.text(*listing, "--not", head, "--remotes", "--").split()

    def _read_stash(self, repository: Repository, oid: str) -> dict[str, Difference]:
        """What a stash holds, untracked files included. Nothing if git has removed it for good."""
        parent = repository.resolve(f"{oid}^1")
        untracked = repository.resolve(f"{oid}^3")
        found = self._trees.compare(parent, oid) if parent else {}
        empty = self._trees.store.empty_tree
        return found | self._trees.compare(empty, untracked or empty)

    def _read_stashed_index(self, repository: Repository, oid: str) -> dict[str, Difference]:
        """The staged versions that a stash holds besides its files, less the user's own."""
        trees, staged = self._trees, self._details.staged
        parent = repository.resolve(f"{oid}^1")
        index = repository.resolve(f"{oid}^2")
        if not (parent and index):
            return {}
        edits = {}
        for path, edit in trees.compare(parent, index).items():
            differs_from_file = edit.new and edit.new != trees.leaf(trees.peel(oid), path)
            is_users = path not in staged.held and edit.new == staged.files.get(path)
            if differs_from_file and not is_users:
                edits[path] = edit
        return edits

    def _make_copy(
        self, oid: str, held: Mapping[str, Difference], *, is_stash: bool = False
    ) -> StoredCommit:
        copy_contents(self._trees, held.values())
        before, after = self._trees.build_sides(held)
        return StoredCommit(
            id=oid, message="", paths=list(held), before=before, after=after, is_stash=is_stash
        )
