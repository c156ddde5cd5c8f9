"""Works out which new commits were made here, and what else happened to the repository."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from delta_core.base.git import reflog
from delta_core.base.git.repository import Repository
from delta_core.base.schema.changes import Snapshot
from delta_core.base.text import pluralize
from delta_core.changes.details import Refs, TrackerDetails
from delta_core.changes.snapshots import disk

STASH = "refs/stash"
_REPLACES_COMMIT = re.compile(r"[^:]*\((amend|squash|fixup)\):")
_WORTH_A_NOTE = re.compile(r"(pull|merge|reset)\b(?![^:]*\((pick|start)\))|rebase[^:]*\(finish\)")


def read_refs(repository: Repository | None) -> Refs:
    """Where the repository's references stand now."""
    if not repository:
        return Refs()
    listing = repository.git.start("for-each-ref", "--format=%(refname) %(objectname)")
    recent = list(_read_recent_moves(repository, _stamp_reflog(repository)))
    rows = listing.output().decode(errors="replace").split("\n")[:-1]
    tips = dict(row.split(" ") for row in rows) | repository.read_detached_heads()
    return Refs(tips=tips, reflog=recent, merging=repository.merging, rebasing=repository.rebasing)


def _stamp_reflog(repository: Repository) -> object:
    """Something that changes whenever HEAD's reflog does. With no such file, it is always new."""
    try:
        return disk.fingerprint((repository.git_dir / "logs/HEAD").stat())
    except OSError:
        return object()


@lru_cache(maxsize=8)
def _read_recent_moves(repository: Repository, _stamp: object) -> list[str]:
    return reflog.read_rows(repository.git, "HEAD", reflog.RECENT_MOVES)


def live_tips(refs: Refs, snapshot: Snapshot) -> list[str]:
    """The commits that branches, tags, HEAD and an unfinished merge point at."""
    # A stash or a note is a commit to git, but not to its users.
    tips = []
    for ref, oid in refs.tips.items():
        if not ref.startswith((STASH, "refs/notes/")):
            tips.append(oid)
    return [*tips, *filter(None, (snapshot.head, refs.merging))]


def find_surviving_head(
    repository: Repository | None, before: Snapshot, after: Snapshot, refs: Refs
) -> str | None:
    """HEAD as it was `before`, less the commits that have since been left on no branch or tag."""
    if not (repository and before.head) or before.head == after.head:
        return before.head
    tips = live_tips(refs, after)
    lost = repository.revisions([before.head], tips)
    # The lines that a merge brought are not the user's, and are still on the other branch.
    if not lost or repository.revisions([before.head], tips, "--merges"):
        return before.head
    return repository.resolve(f"{lost[-1]}^") or before.head


class _Transfers(NamedTuple):
    """The commits at the tips of what was fetched and pushed."""

    fetched: list[str]
    pushed: list[tuple[str, list[str]]]
    """Each pushed tip, with the tips that had been fetched before it."""
    fetch_heads: list[str]
    """What the latest fetch brought, which may be from a path or URL and not from a remote."""


class HistoryChange:
    """What happened to the repository's history between two snapshots."""

    def __init__(
        self,
        repository: Repository,
        before: Snapshot,
        after: Snapshot,
        refs: Refs,
        began_ns: int,
        details: TrackerDetails,
    ) -> None:
        self.repository, self.before, self.after = repository, before, after
        self.old, self.new = details.refs, refs
        self._began = began_ns // 10**9
        self._moves = self._read_new_moves()
        own = {commit.id for commit in details.commits}
        old_head = [before.head] if before.head else []
        new_head = [after.head] if after.head else []
        gained = repository.revisions(new_head, old_head)
        lost = [oid for oid in repository.revisions(old_head, new_head) if oid not in own]
        copies = self._find_copies(own) if gained and (lost or self.old.rebasing) else {}
        self.copies = copies
        """The original of each commit of others' that a rebase made again, by the new one's id."""
        fresh = [oid for oid in self._find_made_here() if oid not in copies]
        self._visited: set[str] = set()
        """The commits that the worktrees which are not followed have lately been at."""
        for folder in details.worktrees:
            moves = reflog.read_moves(repository.git.using(GIT_DIR=folder), "HEAD")
            self._visited.update(move.commit for move in moves)
        here = {move.commit for move in self._moves}.union(gained)
        self.in_other_worktrees = (self._visited & set(fresh)) - here
        """New commits that only another worktree has been at."""
        from_other_worktrees = details.other_worktree_commits - own
        self.made = [oid for oid in reversed(gained) if oid in from_other_worktrees]
        """The agent's new commits, oldest first."""
        self.made += [oid for oid in fresh if oid not in self.in_other_worktrees]
        accounted = {*self.made, *own, *copies, *copies.values()}
        self.arrived = [oid for oid in gained if oid not in accounted]
        """Other people's commits that HEAD gained."""
        self.dropped = [oid for oid in lost if oid not in accounted]
        """Other people's commits that HEAD lost."""
        self.rebased = len(copies.keys() & gained)
        """How many rebased copies of other people's commits HEAD gained."""
        self.abandoned = self._find_abandoned()
        """The subjects of commits that were made and then left on no branch, by id."""

    @property
    def switched(self) -> bool:
        """Whether HEAD is on another branch now, or on none."""
        return self.before.branch != self.after.branch or not self.after.branch

    def _read_new_moves(self) -> list[reflog.Move]:
        """HEAD's moves since the earlier snapshot, newest first."""
        if self.old.reflog == self.new.reflog:
            return []
        rows = reflog.read_rows(self.repository.git, "HEAD", reflog.MAX_MOVES)
        known, moves = self.old.reflog, []
        for position, row in enumerate(rows):
            if known and rows[position : position + len(known)] == known:
                break
            moves.append(reflog.parse_row(row))
        return moves

    def _find_abandoned(self) -> dict[str, str]:
        made = [move for move in self._moves if move.makes_commit]
        live = live_tips(self.new, self.after)
        gone = set(self.repository.revisions([move.commit for move in made], live))
        # An amend or a rebase leaves a commit behind too, but makes another in its place.
        replaced = set()
        for new, old in pairwise(self._moves):
            if _REPLACES_COMMIT.match(new.action):
                replaced.add(old.commit)
        kept = {move.subject for move in made if move.commit not in gone}
        abandoned = {}
        for move in made:
            is_lost = move.commit in gone and move.commit not in replaced
            is_rebasing = move.action.startswith(("rebase", "pull"))
            if is_lost and not is_rebasing and move.subject not in kept:
                abandoned[move.commit] = move.subject
        return abandoned

    def _find_made_here(self) -> list[str]:
        """A new commit is the agent's unless there is evidence that it was fetched."""
        known = live_tips(self.old, self.before)
        fresh = self.repository.revisions(live_tips(self.new, self.after), known, "--reverse")
        if not fresh:
            return []
        seen_made = {move.commit for move in self._moves if move.makes_commit}
        fetched, pushed, offered = self._list_transfers()
        foreign = set(self.repository.revisions(fetched, known))
        # A fetch from a path or URL could bring the agent's own work, made in another clone.
        foreign.update(self.repository.revisions(offered, known, f"--min-age={self._began}"))
        # What a push sent, and no earlier fetch brought, was made here even if it came back.
        for tip, earlier in pushed:
            foreign -= set(self.repository.revisions([tip], known + earlier))
        return [oid for oid in fresh if oid in seen_made or oid not in foreign]

    def _list_transfers(self) -> _Transfers:
        fetched: list[str] = []
        pushed: list[str] = []
        for ref, oid in self.new.tips.items():
            if ref.startswith("refs/remotes/") and oid != self.old.tips.get(ref):
                for move in reflog.read_moves(self.repository.git, ref):
                    if move.action.startswith(("fetch", "pull")):
                        fetched.append(move.commit)
                    elif move.action == "update by push":
                        pushed.append(move.commit)
        sent = []
        for tip in pushed:
            earlier = []
            for oid in fetched:
                if self.repository.merge_base(tip, oid) != tip:
                    earlier.append(oid)
            sent.append((tip, earlier))
        return _Transfers(fetched, sent, self._read_fetch_heads())

    def _read_fetch_heads(self) -> list[str]:
        try:
            rows = (self.repository.git_dir / "FETCH_HEAD").read_text(errors="replace").split("\n")
        except OSError:
            return []
        heads = []
        for row in rows:
            is_from_this_repository = row.endswith(" .")
            if re.match(r"\w{40,}\t", row) and not is_from_this_repository:
                heads.append(row.split()[0])
        return heads

    def _find_copies(self, own: set[str]) -> dict[str, str]:
        """Other people's commits that a rebase made again: the same patch, author and message."""
        # A rebase that stopped at a conflict makes the rest of its copies in a later step.
        start = self.old.rebasing or self.before.head or ""
        lost = set(self.repository.revisions([start], [self.after.head or ""])) - own
        both = f"{start}...{self.after.head}"
        command = ("log", "-z", "--cherry-mark", "--format=%m%H %ae %at %B", both, "--")
        records = self.repository.git.text(*command, ok=(0, 128)).split("\0")
        # Git marks with `=` each commit whose patch the other side has too.
        descriptions = {}
        for record in records:
            if record.startswith("="):
                oid, description = record[1:].split(" ", 1)
                descriptions[oid] = description
        originals = {}
        for oid in lost:
            if oid in descriptions:
                originals[descriptions.pop(oid)] = oid
        copies = {}
        for oid, description in descriptions.items():
            if description in originals:
                copies[oid] = originals[description]
        return copies

    def describe(self) -> list[str]:
        """Sentences that tell the reviewer what happened."""
        notes = []
        if self.before.branch != self.after.branch:
            start, end = _describe_position(self.before), _describe_position(self.after)
            notes.append(f"Switched from {start} to {end}.")
        stashed = self.old.tips.get(STASH) != self.new.tips.get(STASH)
        if stashed:
            notes.append("The stash changed: work was stashed, applied or dropped.")
        for move in reversed(self._moves):
            if _is_notable(move.action):
                notes.append(f"Git recorded: {move.action}")
        if self.arrived:
            count = pluralize(len(self.arrived), "commit")
            notes.append(f"HEAD gained {count} by others, left out of this change.")
        if self.rebased:
            notes.append(
                f"History was rewritten: {pluralize(self.rebased, 'earlier commit')} rebased."
            )
        if self.dropped and not self.switched:
            count = pluralize(len(self.dropped), "earlier commit")
            notes.append(f"History was rewritten: {self.after.branch} lost {count}.")
        return notes + self._describe_other_refs()

    def _describe_other_refs(self) -> list[str]:
        notes = []
        for prefix, kind in (("refs/heads/", "branch"), ("refs/tags/", "tag")):
            for ref, oid in self.old.tips.items():
                name = ref.removeprefix(prefix)
                if name == ref or self.new.tips.get(ref) in (oid, *self._visited):
                    continue
                if ref not in self.new.tips:
                    notes.append(f"The {kind} {name} was deleted. It was at {oid[:10]}.")
                elif name != self.after.branch and self.new.tips[ref] not in self.made:
                    notes.append(f"The {kind} {name} was moved. It was at {oid[:10]}.")
        return notes


def _is_notable(action: str) -> bool:
    # Stashing and unstaging both reset to HEAD.
    return bool(_WORTH_A_NOTE.match(action)) and action != "reset: moving to HEAD"


def _describe_position(snapshot: Snapshot) -> str:
    if snapshot.branch:
        return f"the branch {snapshot.branch}"
    return f"a detached HEAD at {snapshot.head[:10]}" if snapshot.head else "no repository"
