"""Works out which new commits were made here, and what else happened to the repository."""

import re
from dataclasses import dataclass, field

from delta_core.text import counted
from delta_core.workspace.changes import Snapshot
from delta_core.workspace.ledger import Refs
from delta_core.workspace.repository import Repository

_REMEMBERED_MOVES = 20
_MOST_MOVES = 5_000
_MAKES_COMMIT = re.compile(
    r"(commit|cherry-pick|revert|am)\b|[^:]*\((pick|reword|edit|squash|fixup|continue)\):"
    r"|.*: Merge made by"
)
_WORTH_A_NOTE = re.compile(r"(pull|merge|reset)\b(?![^:]*\((pick|start)\))|rebase[^:]*\(finish\)")
_STASH = "refs/stash"


def read_refs(repository: Repository | None) -> Refs:
    if not repository:
        return Refs()
    listing = repository.git.start("for-each-ref", "--format=%(refname) %(objectname)")
    reflog = _reflog(repository, "HEAD", _REMEMBERED_MOVES)
    rows = listing.output().decode(errors="replace").split("\n")[:-1]
    return Refs(tips=dict(row.split(" ") for row in rows), reflog=reflog)


def _reflog(repository: Repository, ref: str, most: int) -> list[str]:
    """Rows of commit, time and action, newest first."""
    command = ("log", "-g", f"-{most}", "--date=unix", "--format=%H %gd %gs", ref, "--")
    return [row for row in repository.git.text(*command, ok=(0, 128)).split("\n") if row]


def _action(row: str) -> str:
    return "".join(row.split(" ", 2)[2:])


def live_tips(refs: Refs, snapshot: Snapshot) -> list[str]:
    # A stash or a note is a commit to git, but not to its users.
    tips = [oid for ref, oid in refs.tips.items() if not ref.startswith((_STASH, "refs/notes/"))]
    return [*tips, snapshot.head] if snapshot.head else tips


@dataclass
class Movement:
    """What happened between two looks at the repository."""

    repository: Repository
    before: Snapshot
    after: Snapshot
    old: Refs
    new: Refs
    began: int
    """When the change began, in seconds."""
    own: set[str]
    """The agent's commits so far."""
    made: list[str] = field(init=False)
    """The agent's new commits, oldest first."""
    arrived: list[str] = field(init=False)
    """Other people's commits that HEAD gained."""
    dropped: list[str] = field(init=False)
    """Other people's commits that HEAD lost."""

    def __post_init__(self) -> None:
        self._moves = self._new_moves()
        old_head, new_head = ([s.head] if s.head else [] for s in (self.before, self.after))
        gained = self.repository.revisions(new_head, old_head)
        lost = [c for c in self.repository.revisions(old_head, new_head) if c not in self.own]
        copies = self._copies(lost) if lost and gained else {}
        self.made = [oid for oid in self._made_here() if oid not in copies]
        accounted = {*self.made, *self.own, *copies, *copies.values()}
        self.arrived = [oid for oid in gained if oid not in accounted]
        self.dropped = [oid for oid in lost if oid not in accounted]
        self._rebased = len(copies)

    @property
    def switched(self) -> bool:
        return self.before.branch != self.after.branch or not self.after.branch

    def _new_moves(self) -> list[str]:
        if self.old.reflog == self.new.reflog:
            return []
        rows, known = _reflog(self.repository, "HEAD", _MOST_MOVES), self.old.reflog
        ends = (n for n in range(len(rows)) if known and rows[n : n + len(known)] == known)
        return rows[: next(ends, len(rows))]

    def _made_here(self) -> list[str]:
        """A new commit is the agent's unless there is evidence that it was fetched."""
        known = live_tips(self.old, self.before)
        fresh = self.repository.revisions(live_tips(self.new, self.after), known, "--reverse")
        if not fresh:
            return []
        seen_made = {row.split()[0] for row in self._moves if _MAKES_COMMIT.match(_action(row))}
        fetched, pushed, offered = self._transfers()
        foreign = set(self.repository.revisions(fetched, known))
        # A fetch from a path or URL could bring the agent's own work, made in another clone.
        foreign.update(self.repository.revisions(offered, known, f"--min-age={self.began}"))
        # What a push sent, and no earlier fetch brought, was made here even if it came back.
        for tip, earlier in pushed:
            foreign -= set(self.repository.revisions([tip], known + earlier))
        return [oid for oid in fresh if oid in seen_made or oid not in foreign]

    def _transfers(self) -> tuple[list[str], list[tuple[str, list[str]]], list[str]]:
        """Tips from remotes; tips pushed, with what had been fetched; tips from elsewhere."""
        fetched: list[str] = []
        pushed: list[str] = []
        for ref, oid in self.new.tips.items():
            if ref.startswith("refs/remotes/") and oid != self.old.tips.get(ref):
                for row in _reflog(self.repository, ref, _REMEMBERED_MOVES):
                    if _action(row).startswith(("fetch", "pull")):
                        fetched.append(row.split()[0])
                    elif _action(row) == "update by push":
                        pushed.append(row.split()[0])
        sent = [
            (tip, [oid for oid in fetched if self.repository.merge_base(tip, oid) != tip])
            for tip in pushed
        ]
        return fetched, sent, self._fetch_heads()

    def _fetch_heads(self) -> list[str]:
        try:
            rows = (self.repository.git_dir / "FETCH_HEAD").read_text(errors="replace").split("\n")
        except OSError:
            return []
        return [row.split()[0] for row in rows if re.match(r"\w{40,}\t", row) and row[-2:] != " ."]

    def _copies(self, lost: list[str]) -> dict[str, str]:
        """Other people's commits that a rebase made again: the same patch, author and message."""
        both = f"{self.before.head}...{self.after.head}"
        command = ("log", "-z", "--cherry-mark", "--format=%m%H %ae %at %B", both, "--")
        records = self.repository.git.text(*command, ok=(0, 128)).split("\0")
        twins = dict(record[1:].split(" ", 1) for record in records if record.startswith("="))
        originals = {twins.pop(oid): oid for oid in lost if oid in twins}
        return {oid: originals[about] for oid, about in twins.items() if about in originals}

    def notes(self) -> list[str]:
        notes = []
        if self.before.branch != self.after.branch:
            notes.append(f"Switched from {_place(self.before)} to {_place(self.after)}.")
        stashed = self.old.tips.get(_STASH) != self.new.tips.get(_STASH)
        if stashed:
            notes.append("The stash changed: work was stashed, applied or dropped.")
        actions = (_action(row) for row in reversed(self._moves))
        notes += [f"Git recorded: {action}" for action in actions if _is_notable(action)]
        if self.arrived:
            count = counted(len(self.arrived), "commit")
            notes.append(f"HEAD gained {count} by others, left out of this change.")
        if self._rebased:
            notes.append(
                f"History was rewritten: {counted(self._rebased, 'earlier commit')} rebased."
            )
        if self.dropped and not self.switched:
            count = counted(len(self.dropped), "earlier commit")
            notes.append(f"History was rewritten: {self.after.branch} lost {count}.")
        return notes + self._other_refs()

    def _other_refs(self) -> list[str]:
        notes = []
        for prefix, kind in (("refs/heads/", "branch"), ("refs/tags/", "tag")):
            for ref, oid in self.old.tips.items():
                name = ref.removeprefix(prefix)
                if name == ref or self.new.tips.get(ref) == oid:
                    continue
                if ref not in self.new.tips:
                    notes.append(f"The {kind} {name} was deleted. It was at {oid[:10]}.")
                elif name != self.after.branch and self.new.tips[ref] not in self.made:
                    notes.append(f"The {kind} {name} was moved. It was at {oid[:10]}.")
        return notes


def _is_notable(action: str) -> bool:
    # Stashing and unstaging both reset to HEAD.
    return bool(_WORTH_A_NOTE.match(action)) and action != "reset: moving to HEAD"


def _place(snapshot: Snapshot) -> str:
    if snapshot.branch:
        return f"the branch {snapshot.branch}"
    return f"a detached HEAD at {snapshot.head[:10]}" if snapshot.head else "no repository"
