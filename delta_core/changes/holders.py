"""Follows the agent's unreviewed lines into stashes and into other people's commits."""

from collections.abc import Mapping
from contextlib import suppress

from delta_core.changes.commits import StoredCommit, copy_contents, read_commits
from delta_core.changes.lines import AgentLines, FileEdit, read_lines
from delta_core.changes.ref_changes import STASH, live_tips
from delta_core.changes.tracker_state import Refs, TrackerDetails, TrackerState
from delta_core.errors import DeltaError
from delta_core.git import reflog
from delta_core.git.repository import Repository
from delta_core.schema.changes import Snapshot
from delta_core.workspace import limits
from delta_core.workspace.scanner import InnerHead
from delta_core.workspace.trees import Difference
from delta_core.workspace.workspace import Workspace


def list_stashes(repository: Repository, refs: Refs) -> list[str]:
    """The commit of each stash, newest first."""
    if STASH not in refs.tips:
        return []
    return [move.commit for move in reflog.read_moves(repository.git, STASH, reflog.MAX_MOVES)]


class HolderRecorder:
    """Keeps `details.holders` up to date. `state` and `details.refs` are from the last update."""

    def __init__(self, workspace: Workspace, state: TrackerState, details: TrackerDetails) -> None:
        self._workspace, self._trees = workspace, workspace.trees
        self._state, self._details = state, details

    def follow_commits(
        self, repository: Repository, refs: Refs, now: Snapshot, lines: AgentLines
    ) -> None:
        """Adds the new commits of others that hold the agent's lines, and drops those now gone."""
        details = self._details
        tips, known = live_tips(refs, now), live_tips(details.refs, self._state.last)
        recent = f"--max-age={self._state.began_ns // 10**9 - 1}", f"-{limits.MAX_COMMITS}"
        own = {commit.id for commit in (*details.commits, *details.holders)}
        ids = [oid for oid in repository.revisions(tips, known, *recent)[::-1] if oid not in own]
        for commit in read_commits(self._trees, repository, ids, copy=False):
            found = self._trees.compare(commit.before, commit.after)
            # A partial clone lacks the contents of commits that it has only fetched.
            with suppress(DeltaError):
                if held := self._select_agents(found, lines):
                    details.holders.append(self._make_holder(commit.id, held))
        held_in = [holder.id for holder in details.holders if not holder.is_stash]
        self._workspace.unreviewed_commits.add(set(ids).intersection(held_in))
        gone = set(repository.revisions(held_in, tips))
        details.holders = [h for h in details.holders if h.is_stash or h.id not in gone]
        elsewhere = repository.revisions(held_in, [now.head] if now.head else [])
        for holder in details.holders:
            is_on_head = not holder.is_stash and holder.id not in elsewhere
            holder.revised = self._find_revised(holder, now.head) if now.head and is_on_head else []

    def _find_revised(self, holder: StoredCommit, head: str) -> list[str]:
        """The holder's files in which `head` has none of the lines that the holder added."""
        trees, tree = self._trees, self._trees.peel(head)
        found = trees.compare(holder.before, holder.after)
        versions = {path: (d.old, d.new, trees.leaf(tree, path)) for path, d in found.items()}
        lines = read_lines(trees.store, (entry for three in versions.values() for entry in three))
        return [
            path
            for path, (old, new, latest) in versions.items()
            if new != latest and lines.find_added(old, new).isdisjoint(lines.get(latest))
        ]

    def follow_stashes(
        self, repository: Repository, refs: Refs, lines: AgentLines, *, by_user: bool, sure: bool
    ) -> dict[str, FileEdit]:
        """Adds the new stashes, and returns the edits in the user's that the agent removed."""
        details = self._details
        stashes = list_stashes(repository, refs)
        known = {*details.stashes, *(holder.id for holder in details.holders)}
        new = [oid for oid in stashes if oid not in known]
        for oid in reversed(new):
            found = self._read_stash(repository, oid)
            held = self._select(found, lines, by_user)
            details.holders.append(self._make_holder(oid, held, is_stash=True))
        details.holders = [h for h in details.holders if not h.is_stash or h.id in stashes]
        taken: dict[str, FileEdit] = {}
        for oid in () if by_user else (oid for oid in details.stashes if oid not in stashes):
            note = f"A stash of the user's was popped or dropped. It was at {oid[:10]}."
            details.notes.append(note)
            taken |= {path: (d.old, d.new) for path, d in self._read_stash(repository, oid).items()}
        users = {*details.stashes, *(() if sure else new)}
        details.stashes = [oid for oid in stashes if oid in users]
        return taken

    def follow_nested(
        self, heads: Mapping[str, InnerHead], lines: AgentLines, *, by_user: bool
    ) -> None:
        """Does the same for what was stashed, or left on a branch, in submodules and the like."""
        details, holders = self._details, []
        known = {holder.id: holder for holder in details.nested_holders}
        for folder, (inner, head, _) in heads.items():
            for oid in self._list_left_behind(inner, head):
                if oid not in known:
                    commit = read_commits(self._trees, inner, [oid], copy=False)[0]
                    edits = self._trees.compare(commit.before, commit.after)
                    found = {f"{folder}/{path}": d for path, d in edits.items()}
                    known[oid] = self._make_holder(oid, self._select(found, lines, by_user))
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

    def _select(
        self, found: Mapping[str, Difference], lines: AgentLines, by_user: bool
    ) -> dict[str, Difference]:
        return self._select_agents(found, lines) if by_user else self._select_unknown(found)

    def _read_stash(self, repository: Repository, oid: str) -> dict[str, Difference]:
        """What a stash holds, untracked files included. Nothing if git has removed it for good."""
        parent, untracked = (repository.resolve(f"{oid}^{n}") for n in (1, 3))
        found = self._trees.compare(parent, oid) if parent else {}
        empty = self._trees.store.empty_tree
        return found | self._trees.compare(empty, untracked or empty)

    def _select_agents(
        self, found: Mapping[str, Difference], lines: AgentLines
    ) -> dict[str, Difference]:
        """The part of someone else's commit or stash that holds the agent's work."""
        leaf, state = self._trees.leaf, self._state
        exact = {
            path: Difference(leaf(state.base.tree, path), d.new)
            for path, d in found.items()
            if leaf(state.base.tree, path) != leaf(state.last.tree, path) == d.new
        }
        rest = {
            path: (d.old, d.new)
            for path, d in found.items()
            if path not in exact and d.new != leaf(state.base.tree, path)
        }
        return exact | {path: found[path] for path in lines.find_carriers(rest)}

    def _select_unknown(self, found: Mapping[str, Difference]) -> dict[str, Difference]:
        """The part of a stash that nothing shows to be the user's."""
        sides = {p: (self._trees.leaf(self._state.base.tree, p), d.new) for p, d in found.items()}
        return {path: Difference(old, new) for path, (old, new) in sides.items() if old != new}

    def _make_holder(
        self, oid: str, held: Mapping[str, Difference], *, is_stash: bool = False
    ) -> StoredCommit:
        copy_contents(self._trees, held.values())
        return StoredCommit(
            id=oid,
            message="",
            paths=list(held),
            before=self._trees.build({path: d.old for path, d in held.items()}),
            after=self._trees.build({path: d.new for path, d in held.items()}),
            is_stash=is_stash,
        )
