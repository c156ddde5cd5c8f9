"""The stored state of a change."""

from delta_core.base.record import Record
from delta_core.changes.commits import StoredCommit
from delta_core.schema.changes import Snapshot
from delta_core.workspace.store import Store


class TrackerState(Record):
    """Small enough to journal at every step: whatever can grow is an id in Delta's store."""

    base: Snapshot
    """The files as they would be without the agent: the start, plus everyone else's edits."""
    last: Snapshot
    """The files when Delta last looked."""
    began_ns: int = 0
    details: str = ""
    stepping: bool = False
    """A step was running. Found so after a restart, nobody knows who changed what since."""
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
    """The rest of a ledger."""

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
    shelved: dict[str, str] = {}
    """The agent's version of files that the user took away, and may bring back."""
    brought: tuple[str, str] | None = None
    """The edit that the agent's unfinished merge made in the baseline, as two trees."""
    submodules: dict[str, str] = {}
    worktrees: list[str] = []
    """The git folders of the other worktrees that were there at the start."""
    elsewhere: set[str] = set()
    """Commits that appeared in those during a step. They are the agent's if HEAD gains them."""
    stashes: list[str] = []
    """The user's. Once the agent pops one, its work is nowhere but in the files."""
    hooks: dict[str, str] = {}
    hooks_changed: set[str] = set()
    secret_files: dict[str, str] = {}
    """A stamp for each ignored file of secrets. Delta keeps no copy of those."""
    secret_lines: dict[str, str] = {}
    """Digests of what the files of secrets held at the start."""

    @classmethod
    def of(cls, store: Store, ledger: TrackerState) -> "TrackerDetails":
        if not ledger.details:
            return cls(ignore_rules=store.empty_tree)
        return cls.model_validate_json(store.read(ledger.details))

    def stored(self, store: Store) -> str:
        return store.write(self.model_dump_json().encode())
