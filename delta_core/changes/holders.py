"""Follows the agent's unreviewed lines into stashes and into other people's commits."""

from collections.abc import Mapping
from contextlib import suppress

from delta_core.base.git import reflog
from delta_core.base.git.repository import Repository
from delta_core.base.schema.changes import Snapshot
from delta_core.changes.baseline import Baseline
from delta_core.changes.commits import StoredCommit, copy_contents, read_commits
from delta_core.changes.lines import AgentLines, read_lines
from delta_core.changes.ref_changes import STASH, live_tips
from delta_core.changes.snapshots import limits
from delta_core.changes.snapshots.scanner import InnerHead
from delta_core.changes.snapshots.trees import Difference
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker_state import Refs, TrackerDetails, TrackerState
from delta_core.errors import DeltaError


def list_stashes(repository: Repository, refs: Refs) -> list[str]:
    """The commit of each stash, newest first."""
    if STASH not in refs.tips:
        return []
    return [move.commit for move in reflog.read_moves(repository.git, STASH, reflog.MAX_MOVES)]


class HolderRecorder:
    """Keeps `details.holders` up to date. `state` and `details.refs` are from the last update."""

    def __init__(
        self,
        workspace: Workspace,
        state: TrackerState,
        details: TrackerDetails,
        base: Baseline,
        lines: AgentLines,
        by_user: bool,
    ) -> None:
        """`by_user` says that the agent has done nothing since the last update."""
        self._workspace, self._trees = workspace, workspace.trees
        self._state, self._details, self._base = state, details, base
        self._lines, self._by_user = lines, by_user
        self._select = self._select_agents if by_user else self._select_unknown

    def follow_commits(self, repository: Repository, refs: Refs, now: Snapshot) -> None:
        """Adds the new commits of others that hold the agent's lines, and drops those now gone."""
        details = self._details
        tips, known = live_tips(refs, now), live_tips(details.refs, self._state.last)
        # A fetch can bring many commits, and those from before the change have none of its lines.
        # A commit that no remote has is read whatever its date, since the user can set that.
        most, since = f"-{limits.MAX_COMMITS}", f"--max-age={self._state.began_ns // 10**9 - 1}"
        fetched = [oid for ref, oid in refs.tips.items() if ref.startswith("refs/remotes/")]
        new = repository.revisions(tips, known, most, since)
        new += repository.revisions(tips, known + fetched, most)
        own = {commit.id for commit in (*details.commits, *details.holders)}
        ids = [oid for oid in dict.fromkeys(new) if oid not in own][: limits.MAX_COMMITS][::-1]
        for commit in read_commits(self._trees, repository, ids, copy=False):
            found = self._trees.compare(commit.before, commit.after)
            # A partial clone lacks the contents of commits that it has only fetched.
            with suppress(DeltaError):
                if held := self._select_agents(found):
                    details.holders.append(self._make_holder(commit.id, held))
        held_in = [holder.id for holder in details.holders if not holder.is_stash]
        self._workspace.unreviewed_commits.add(set(ids).intersection(held_in))
        gone = set(repository.revisions(held_in, tips))
        details.holders = [h for h in details.holders if h.is_stash or h.id not in gone]
        elsewhere = repository.revisions(held_in, [now.head] if now.head else [])
        for holder in details.holders:
            is_on_head = not holder.is_stash and holder.id not in elsewhere
            head = now.head if is_on_head else None
            holder.revised = self._find_revised(repository, holder, head) if head else []

    def _find_revised(self, repository: Repository, holder: StoredCommit, head: str) -> list[str]:
        """The holder's files whose lines are gone from `head` and from each branch that has it."""
        if revised := self._find_replaced(holder, head):
            listing = ("for-each-ref", "--format=%(objectname)", "--contains", holder.id)
            for tip in set(repository.git.text(*listing, "refs/heads").split()) - {head}:
                revised &= self._find_replaced(holder, tip)
        return sorted(revised)

    def _find_replaced(self, holder: StoredCommit, tip: str) -> set[str]:
        """The holder's files of whose added lines `tip` has none, there or moved elsewhere."""
        later = self._trees.compare(holder.id, tip)
        found = self._trees.compare(holder.before, holder.after)
        if not (changed := {path: edit for path, edit in found.items() if path in later}):
            return set()
        lines = read_lines(self._trees.store, [*changed.values(), *later.values()])
        moved = {line for edit in later.values() for line in lines.find_added(*edit)}
        return {
            path
            for path, edit in changed.items()
            if lines.find_added(*edit).isdisjoint(moved | lines.get(later[path].new))
        }

    def follow_stashes(
        self, repository: Repository, refs: Refs, *, by_agent: bool
    ) -> dict[str, Difference]:
        """Adds the new stashes, and returns the edits in the user's that the agent removed."""
        details = self._details
        stashes = list_stashes(repository, refs)
        known = {*details.stashes, *(holder.id for holder in details.holders)}
        new = [oid for oid in stashes if oid not in known]
        for oid in reversed(new):
            files = self._read_stash(repository, oid)
            details.holders.append(self._make_holder(oid, self._select(files), is_stash=True))
            if staged := self._select(self._read_stashed_index(repository, oid)):
                details.holders.append(self._make_holder(oid, staged, is_stash=True))
        details.holders = [h for h in details.holders if not h.is_stash or h.id in stashes]
        taken: dict[str, Difference] = {}
        for oid in details.stashes:
            if oid not in stashes and not self._by_user:
                note = f"A stash of the user's was popped or dropped. It was at {oid[:10]}."
                details.notes.append(note)
                taken |= self._read_stash(repository, oid)
        users = {*details.stashes, *(() if by_agent else new)}
        details.stashes = [oid for oid in stashes if oid in users]
        return taken

    def follow_nested(self, heads: Mapping[str, InnerHead]) -> None:
        """Adds what was stashed, or left on a branch, in submodules and nested repositories."""
        details, holders = self._details, []
        known = {holder.id: holder for holder in details.nested_holders}
        for folder, (inner, head, _) in heads.items():
            for oid in self._list_left_behind(inner, head):
                if oid not in known:
                    commit = read_commits(self._trees, inner, [oid], copy=False)[0]
                    edits = self._trees.compare(commit.before, commit.after)
                    found = {f"{folder}/{path}": d for path, d in edits.items()}
                    known[oid] = self._make_holder(oid, self._select(found))
                holders.append(known[oid])
        details.nested_holders = holders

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
        parent, untracked = (repository.resolve(f"{oid}^{n}") for n in (1, 3))
        found = self._trees.compare(parent, oid) if parent else {}
        empty = self._trees.store.empty_tree
        return found | self._trees.compare(empty, untracked or empty)

    def _read_stashed_index(self, repository: Repository, oid: str) -> dict[str, Difference]:
        """The staged versions that a stash holds besides its files, less the user's own."""
        trees, staged = self._trees, self._details.staged
        parent, index = (repository.resolve(f"{oid}^{n}") for n in (1, 2))
        found = trees.compare(parent, index) if parent and index else {}
        return {
            path: d
            for path, d in found.items()
            if d.new and d.new != trees.leaf(trees.peel(oid), path)
            if path in staged.held or d.new != staged.files.get(path)
        }

    def _select_agents(self, found: Mapping[str, Difference]) -> dict[str, Difference]:
        """The part of someone else's commit or stash that holds the agent's work."""
        leaf, state = self._trees.leaf, self._state
        exact = {
            path: Difference(leaf(state.base.tree, path), d.new)
            for path, d in found.items()
            if leaf(state.base.tree, path) != leaf(state.last.tree, path) == d.new
        }
        rest = {
            path: d
            for path, d in found.items()
            if path not in exact and d.new != leaf(state.base.tree, path)
        }
        # In a file that the agent has changed, one of its lines counts among any number of others.
        pending = {
            p: d for p, d in rest.items() if leaf(state.base.tree, p) != leaf(state.last.tree, p)
        }
        mixed = {
            path: Difference(self._base.leaf(path), found[path].new)
            for path in self._lines.find_sharing(pending)
        }
        return exact | mixed | {path: found[path] for path in self._lines.find_carriers(rest)}

    def _select_unknown(self, found: Mapping[str, Difference]) -> dict[str, Difference]:
        """The part of a stash that nothing shows to be the user's."""
        leaf, base = self._trees.leaf, self._state.base.tree
        edits = {path: Difference(leaf(base, path), d.new) for path, d in found.items()}
        return {path: d for path, d in edits.items() if d.old != d.new}

    def _make_holder(
        self, oid: str, held: Mapping[str, Difference], *, is_stash: bool = False
    ) -> StoredCommit:
        copy_contents(self._trees, held.values())
        before, after = self._trees.build_sides(held)
        return StoredCommit(
            id=oid, message="", paths=list(held), before=before, after=after, is_stash=is_stash
        )
