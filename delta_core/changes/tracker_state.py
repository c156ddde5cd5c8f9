"""The stored state of a change."""

from bisect import bisect
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic import Field

from delta_core.base.record import Record
from delta_core.base.schema.changes import Snapshot
from delta_core.changes.commits import StoredCommit
from delta_core.changes.edit_log import LoggedEdit
from delta_core.changes.snapshots.store import Store
from delta_core.changes.snapshots.trees import Difference, TreeEntry

StepKind = Literal["working", "waiting", "editing", "reading"]
"""What the agent does in a step, which decides which of the changed files are surely its own.

- `working`, a changing command or an outside agent's turn of work: all of them.
- `waiting`, tests, checks or a sleep: those that it names, or has changed before.
- `editing`, an edit tool: those that it writes.
- `reading`, an outside agent's turn of answering or planning: none.
"""


class Intent(NamedTuple):
    """What a call is about to do: the files that an edit tool writes, or a command line."""

    writes: Sequence[str] = ()
    command: str = ""
    cwd: str = ""


class OpenStep(Record):
    """A step that has begun and not ended. `start` is the tree at its beginning."""

    name: str
    kind: StepKind
    writes: list[str] = []
    command: str = ""
    began_ns: int
    start: str = ""
    ends_with_process: bool = False
    """No other process will end it, so one that finds it open knows of a crash."""


class RescuedFile(Record):
    """A version of the user's that a step destroyed, and the absolute path of its plain copy."""

    path: str
    entry: TreeEntry
    place: str


class TrackerState(Record):
    """What the journal keeps of a change at every step.

    It stays small because whatever can grow is in `TrackerDetails`, whose id is `details`.
    """

    base: Snapshot
    """The files as they would be without the agent: the start, plus everyone else's edits."""
    last: Snapshot
    """The files at the latest snapshot."""
    began_ns: int = 0
    forks_ns: list[int] = []
    """Each time that the change went to another conversation, and this copy stayed behind."""
    details: str = ""
    stepping: bool = False
    """A step was open. If none of `steps` still is, later edits have no known author."""
    steps: list[OpenStep] = []
    rescues: int = 0
    """How many files the details list as rescued, so that a new one is noticed cheaply."""
    background: bool = False
    """A job of the agent's may have been writing since `last`."""

    @property
    def owner(self) -> int:
        """Identifies the change in the log of edits that all conversations share."""
        return max([self.began_ns, *self.forks_ns])

    def fork(self, at_ns: int) -> "TrackerState":
        """Returns a copy to which the original's later edits are another conversation's."""
        return self.model_copy(update={"forks_ns": [*self.forks_ns, at_ns]})

    def owns(self, edit: LoggedEdit) -> bool:
        """Whether this change's own agent made the edit."""
        owner_then = [self.began_ns, *self.forks_ns][bisect(self.forks_ns, edit.at_ns)]
        return edit.owner in (owner_then, self.owner)


class Refs(Record):
    """Where the repository's references stood."""

    tips: dict[str, str] = {}
    reflog: list[str] = []
    """HEAD's newest entries."""
    merging: str = ""
    rebasing: str = ""


class StagedFiles(Record):
    """The files that git's index has and HEAD lacks, by their paths from the project's root."""

    stamp: str = ""
    """Changes whenever the index or HEAD does."""
    files: dict[str, TreeEntry] = {}
    held: dict[str, Difference] = {}
    """Those with lines of the agent's, each as the baseline had it and as it is staged."""


class CheckoutState(Record):
    """What git keeps for one checkout, as it was at the latest snapshot."""

    refs: Refs = Refs()
    """Beyond the project's own checkout, only `merging` is kept."""
    staged: StagedFiles = StagedFiles()
    sparse: str = ""
    """A stored list of the files that a sparse checkout keeps out of view."""
    merge_edit: tuple[str, str] | None = Field(default=None, alias="brought")
    """The edit that the agent's unfinished merge made in the baseline, as two trees."""


class TrackerDetails(CheckoutState):
    """The parts of a change's state that can grow, kept in the snapshot store.

    The aliases are the keys in stored changes, and must keep their spelling.
    """

    ignore_rules: str
    """A tree of the ignore files as they were at the start."""
    ignored_at_start: list[str] = []
    ignored: list[str] = []
    commits: list[StoredCommit] = []
    holders: list[StoredCommit] = []
    """Stashes and other people's commits, each cut down to the files with the agent's lines."""
    nested_holders: list[StoredCommit] = []
    """The same in submodules and nested repositories, where HEAD does not contain them."""
    notes: list[str] = []
    written: set[str] = set()
    """What edit tools wrote, which counts even where git ignores it."""
    named: set[str] = set()
    """Files that count even outside the project and in `left_out`, such as code that a command
    named."""
    links: set[str] = set()
    targets: set[str] = set()
    """The places outside the project that are followed because one of `links` leads there."""
    left_out: set[str] = set()
    """Folders that count as installed or generated."""
    hidden_code: set[str] = set()
    """Those of them that hold new source files, with no sign that a tool made them."""
    entered: set[str] = set()
    """Folders outside the project and its worktrees in which a changing command ran."""
    unseen: dict[str, str] = {}
    """Other places where Delta could not look, each with the reason."""
    uncertain: set[str] = set()
    edited_by_user: set[str] = set()
    """Files known to hold edits of the user's, where no commit can show that."""
    rescued: list[RescuedFile] = []
    unrestorable: set[str] = set()
    """Files whose baseline is what git stores, not what its filter would check out."""
    undeletable: set[str] = set()
    """Files that look new but may be older than the change."""
    agent_versions_set_aside: dict[str, str] = Field(default={}, alias="shelved")
    """The agent's version of files that the user took away, and may bring back."""
    bases_set_aside: dict[str, TreeEntry | None] = {}
    """What the baseline had for those files."""
    inner_heads: dict[str, str] = Field(default={}, alias="submodules")
    """The commit of each submodule, nested repository and followed worktree, by its path."""
    inner_checkouts: dict[str, CheckoutState] = {}
    """The rest of what git keeps for each of those."""
    worktrees: list[str] = []
    """The git folders of the other worktrees that the agent has neither made nor entered."""
    followed_worktrees: dict[str, str] = {}
    """The path of each of the rest, by its git folder."""
    worktrees_with_lines: set[str] = set()
    """The folders of unfollowed worktrees to which the user moved lines of the agent's."""
    other_worktree_commits: set[str] = Field(default=set(), alias="elsewhere")
    """Commits that appeared in `worktrees` in a step. The agent's, once HEAD gains them."""
    stashes: list[str] = []
    """The user's stashes. Once the agent pops one, its work is nowhere but in the files."""
    hooks: dict[str, str] = {}
    hooks_changed: set[str] = set()
    secret_files: dict[str, str] = {}
    """A fingerprint of each ignored file of secrets. Delta keeps no copy of those."""
    secret_lines: dict[str, str] = {}
    """Digests of what the files of secrets held at the start."""

    @classmethod
    def load(cls, store: Store, state: TrackerState) -> "TrackerDetails":
        """Reads the details that `state` points at."""
        if not state.details:
            return cls(ignore_rules=store.empty_tree)
        return cls.model_validate_json(store.read(state.details))

    def list_worktree_folders(self) -> set[str]:
        """The followed worktrees, each with a final slash."""
        return {f"{path}/" for path in self.followed_worktrees.values()}

    def list_staged_edits(self) -> dict[str, Difference]:
        """The staged files that hold lines of the agent's, in every checkout."""
        checkouts = (self, *self.inner_checkouts.values())
        return {path: edit for state in checkouts for path, edit in state.staged.held.items()}

    def forget_work(self) -> None:
        """Keeps how things stand, and drops what the agent has done."""
        # The agent's stashes have been reviewed, so from now on they are like the user's.
        self.stashes += [holder.id for holder in self.holders if holder.is_stash]
        self.commits, self.holders, self.nested_holders = [], [], []
        self.notes, self.rescued, self.unseen = [], [], {}
        self.uncertain, self.undeletable = set(), set()
        self.entered, self.hooks_changed = set(), set()
        self.agent_versions_set_aside, self.bases_set_aside = {}, {}
        for state in (self, *self.inner_checkouts.values()):
            state.staged.held = {}

    def save(self, store: Store) -> str:
        """Writes the details to the store, and returns their id."""
        return store.write(self.model_dump_json(by_alias=True).encode())
