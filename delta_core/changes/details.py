"""The parts of a change's state that can grow, which are kept in the snapshot store."""

from pydantic import Field

from delta_core.base.record import Record
from delta_core.changes.commits import StoredCommit
from delta_core.changes.snapshots.store import Store
from delta_core.changes.snapshots.trees import Difference, TreeEntry
from delta_core.changes.tracker_state import TrackerState


class RescuedFile(Record):
    """A version of the user's that a step destroyed, and the absolute path of its plain copy."""

    path: str
    entry: TreeEntry
    place: str


class IgnoredEdit(Record):
    """What the agent's commands did to an ignored file. A side is None where there is no file."""

    old: TreeEntry | None
    new: TreeEntry | None
    permissions: int = 0o600
    """The permission bits of the old file."""
    uncertain: bool = False

    def reverse(self) -> "IgnoredEdit":
        """The edit that takes this one back."""
        return self.model_copy(update={"old": self.new, "new": self.old})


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
    """The staged files with the agent's work, each as the baseline had it and as it is staged."""


class CheckoutState(Record):
    """What git keeps for one checkout, as it was at the latest snapshot."""

    refs: Refs = Field(default_factory=Refs)
    """Beyond the project's own checkout, only `merging` is kept."""
    staged: StagedFiles = Field(default_factory=StagedFiles)
    sparse: str = ""
    """A stored list of the files that a sparse checkout keeps out of view."""
    last_move: str = ""
    """The newest line of HEAD's log. It is kept only for other repositories."""
    merge_edit: tuple[str, str] | None = Field(default=None, alias="brought")
    """The edit that the agent's unfinished merge made in the baseline, as two trees."""


class TrackerDetails(CheckoutState):
    """What Delta knows of a change besides its two snapshots.

    The aliases are the keys in stored changes, and must keep their spelling.
    """

    ignore_rules: str
    """A tree of the ignore files as they were at the start."""
    ignored_at_start: list[str] = []
    ignored: list[str] = []
    """What git ignored at the latest snapshot. A folder has a final slash."""
    commits: list[StoredCommit] = []
    copies_in_git: list[StoredCommit] = Field(default=[], alias="holders")
    """Stashes and other people's commits, each cut down to its versions of the agent's files."""
    nested_copies: list[StoredCommit] = Field(default=[], alias="nested_holders")
    """Stashes and side branches of inner repositories, cut down to the agent's files."""
    unreviewed: set[str] = set()
    """The ids of the commits that this change has put on hold."""
    reworked: bool = False
    """Someone else has altered or moved the agent's work, so their edits are now uncertain."""
    notes: list[str] = []
    """What the reviewer is told has happened to the repository."""
    written: set[str] = set()
    """What edit tools wrote, which counts even where git ignores it."""
    named: set[str] = set()
    """Files that count even outside the project and in `left_out`, such as code that a command
    named."""
    links: set[str] = set()
    """The symbolic links among the project's files."""
    targets: set[str] = set()
    """The places outside the project that are followed because one of `links` leads there."""
    left_out: set[str] = set()
    """Folders that count as installed or generated, and are not in the snapshots."""
    hidden_code: set[str] = set()
    """The left-out folders that hold new source files, with no sign that a tool made them."""
    entered: set[str] = set()
    """Folders outside the project and its worktrees in which a changing command ran."""
    unseen: dict[str, str] = {}
    """Other places where Delta could not look, each with the reason."""
    uncertain: set[str] = set()
    """Files that the agent or someone else changed. They are undone only on request."""
    edited_by_user: set[str] = set()
    """Files known to hold edits of the user's, where no commit can show that."""
    rescued: list[RescuedFile] = []
    unrestorable: set[str] = set()
    """Files whose baseline is what git stores, not what its filter would check out."""
    undeletable: set[str] = set()
    """Files that look new but may be older than the change."""
    inner_heads: dict[str, str] = Field(default={}, alias="submodules")
    """The commit of each submodule, nested repository and followed worktree, by its path."""
    inner_checkouts: dict[str, CheckoutState] = {}
    """Index and merge state of each submodule, nested repository and followed worktree."""
    inner_commits: dict[str, list[str]] = {}
    """The commits that the agent made in each other repository, by its path."""
    other_repositories: dict[str, bool] = {}
    """The followed repositories that the project's listing lacks, and whether each is new."""
    unreadable: set[str] = set()
    """The other repositories in which a command ran, and of which no snapshot can be taken."""
    worktrees: list[str] = []
    """The git folders of the other worktrees that the agent has neither made nor entered."""
    followed_worktrees: dict[str, str] = {}
    """Path of each followed worktree, by its git folder."""
    worktrees_with_lines: set[str] = set()
    """The folders of unfollowed worktrees to which the user moved lines of the agent's."""
    other_worktree_commits: set[str] = Field(default=set(), alias="elsewhere")
    """Commits that appeared in `worktrees` in a step. The agent's, once HEAD gains them."""
    stashes: list[str] = []
    """The user's stashes. Once the agent pops one, its work is nowhere but in the files."""
    hooks: dict[str, str] = {}
    """A fingerprint of each git hook, and of Delta's hooks in each agent's settings."""
    hooks_changed: set[str] = set()
    ignored_copies: str = ""
    """A stored list of the private copies of ignored files, which `IgnoredFiles` keeps."""
    ignored_edits: dict[str, IgnoredEdit] = {}
    """The ignored files that the agent's commands overwrote or removed, by path."""
    ignored_by_others: set[str] = set()
    """The ignored files that changed while the agent ran no program."""
    ignored_code: set[str] = set()
    """The ignored source files that a command wrote, which count like any other file."""
    named_by_call: set[str] = set()
    """The paths that the latest changing call names."""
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

    def list_new_repositories(self) -> set[str]:
        """The followed repositories that the agent cloned or made, whose files are only a view."""
        return {path for path, is_new in self.other_repositories.items() if is_new}

    def list_staged_edits(self) -> dict[str, Difference]:
        """The staged files that hold lines of the agent's, in every checkout."""
        edits: dict[str, Difference] = {}
        for checkout in (self, *self.inner_checkouts.values()):
            edits |= checkout.staged.held
        return edits

    def list_work_in_git(self) -> list[StoredCommit]:
        """The agent's commits, and the stashes and other people's commits that have its work."""
        return [*self.commits, *self.copies_in_git, *self.nested_copies]

    def forget_work(self) -> None:
        """Keeps how things stand, and drops what the agent has done."""
        # The agent's stashes have been reviewed, so from now on they are like the user's.
        self.stashes += [copy.id for copy in self.copies_in_git if copy.is_stash]
        self.commits, self.copies_in_git, self.nested_copies = [], [], []
        self.notes, self.rescued, self.unseen = [], [], {}
        self.uncertain, self.undeletable = set(), set()
        self.entered, self.hooks_changed, self.ignored_edits = set(), set(), {}
        self.unreviewed, self.reworked = set(), False
        self.inner_commits, self.unreadable = {}, set()
        for state in (self, *self.inner_checkouts.values()):
            state.staged.held = {}

    def save(self, store: Store) -> str:
        """Writes the details to the store, and returns their id."""
        return store.write(self.model_dump_json(by_alias=True).encode())
