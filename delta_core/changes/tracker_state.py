"""The stored state of a change."""

from pydantic import Field

from delta_core.base.record import Record
from delta_core.changes.commits import StoredCommit
from delta_core.schema.changes import Snapshot
from delta_core.workspace.store import Store


class TrackerState(Record):
    """What the journal keeps of a change at every step.

    It stays small because whatever can grow is in `TrackerDetails`, whose id is `details`.
    """

    base: Snapshot
    """The files as they would be without the agent: the start, plus everyone else's edits."""
    last: Snapshot
    """The files at the latest snapshot."""
    began_ns: int = 0
    details: str = ""
    stepping: bool = False
    """A step is running. If this is true after a restart, later edits have no known author."""
    background: bool = False
    """A job of the agent's may have been writing since `last`."""


class Refs(Record):
    """Where the repository's references stood."""

    tips: dict[str, str] = {}
    reflog: list[str] = []
    """HEAD's newest entries."""
    merging: str = ""
    rebasing: str = ""


class TrackerDetails(Record):
    """The parts of a change's state that can grow, kept in the snapshot store."""

    ignore_rules: str
    """A tree of the ignore files as they were at the start."""
    ignored_at_start: list[str] = []
    ignored: list[str] = []
    refs: Refs = Refs()
    commits: list[StoredCommit] = []
    notes: list[str] = []
    written: set[str] = set()
    """What edit tools wrote, which counts even where git ignores it."""
    left_out: set[str] = set()
    uncertain: set[str] = set()
    undeletable: set[str] = set()
    """Files that look new but may be older than the change."""
    # The aliases are the keys in stored changes, and must keep their spelling.
    agent_versions_set_aside: dict[str, str] = Field(default={}, alias="shelved")
    """The agent's version of files that the user took away, and may bring back."""
    merge_edit: tuple[str, str] | None = Field(default=None, alias="brought")
    """The edit that the agent's unfinished merge made in the baseline, as two trees."""
    submodules: dict[str, str] = {}
    worktrees: list[str] = []
    """The git folders of the other worktrees that were there at the start."""
    other_worktree_commits: set[str] = Field(default=set(), alias="elsewhere")
    """Commits that appeared in those worktrees in a step. The agent's, once HEAD gains them."""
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

    def save(self, store: Store) -> str:
        """Writes the details to the store, and returns their id."""
        return store.write(self.model_dump_json(by_alias=True).encode())
