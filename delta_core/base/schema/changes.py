"""What changed between two snapshots. Paths run from the project's root, with forward slashes."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Literal, Protocol

from pydantic import ConfigDict, Field

from delta_core.base.record import Record

_SIGNS = {"added": "+", "removed": "-", "context": " "}


class Snapshot(Record):
    """The project's files at one moment, with HEAD's commit and branch where there are any."""

    tree: str
    """A git tree in Delta's own object store."""
    head: str | None = None
    branch: str | None = None


class Line(Record):
    """One line of a diff. `old` and `new` are its numbers, or None on a side that lacks it."""

    kind: Literal["added", "removed", "context"]
    text: str
    old: int | None = None
    new: int | None = None

    @property
    def sign(self) -> str:
        """The character that starts the line in a unified diff."""
        return _SIGNS[self.kind]


class Hunk(Record):
    """A run of changed lines with their context. `heading` is the enclosing line that git found."""

    heading: str = ""
    lines: list[Line]


class FileChange(Record):
    """What happened to one file. `old_path` is set only for a rename."""

    path: str
    status: Literal["added", "modified", "deleted", "renamed"]
    old_path: str | None = None
    old_mode: str | None = None
    new_mode: str | None = None
    content: Literal["text", "binary", "secret", "submodule", "generated"] = "text"
    """Only text has hunks. A `secret` file is one that a deny rule keeps from the reviewer."""
    remarks: list[str] = []
    """What a reviewer is told beside the hunks, such as which lines were only moved."""
    hunks: list[Hunk] = []
    values_masked: bool = False
    """It is a data file of secrets, whose hunks have only its keys. No more of it may be shown."""
    unread: bool = False
    """The file was too large or unreadable, so no snapshot has its content."""
    uncertain: bool = False
    """Delta cannot tell whether the agent or the user made this change."""
    earlier: bool = False
    """A commit only records the file as the user had left it."""
    worktree: str = ""
    """The path, with a final slash, of the other worktree that has the file."""

    @property
    def project_path(self) -> str:
        """The path by which rules and checks know the file, whichever worktree has it."""
        return self.path.removeprefix(self.worktree)

    def lines(self, kind: Literal["added", "removed"]) -> list[Line]:
        """The file's added lines, or its removed ones."""
        found = []
        for hunk in self.hunks:
            found += [line for line in hunk.lines if line.kind == kind]
        return found

    def format_patch(self) -> str:
        """The change as a unified diff. A file that is not text gets only its heading."""
        old = "/dev/null" if self.status == "added" else f"a/{self.old_path or self.path}"
        new = "/dev/null" if self.status == "deleted" else f"b/{self.path}"
        rows = [f"--- {old}", f"+++ {new}"]
        for hunk in self.hunks:
            olds = [line.old for line in hunk.lines if line.old]
            news = [line.new for line in hunk.lines if line.new]
            starts = min(olds, default=0), min(news, default=0)
            rows.append(f"@@ -{starts[0]},{len(olds)} +{starts[1]},{len(news)} @@")
            rows += [line.sign + line.text for line in hunk.lines]
        return "\n".join(rows)


class Commit(Record):
    """A commit's id, its message and the paths that it changed."""

    id: str
    message: str
    paths: list[str] = []

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


class Unseen(Record):
    """A place that changed, or may have, where Delta could not look."""

    path: str
    reason: str
    blocking: bool = False
    """The agent wrote code there, so the change cannot be approved."""
    read_by_checks: bool = Field(default=False, exclude=True)
    """Only the reviewer model was kept from it."""


class Rescue(Record):
    """An edit of the user's that a step of the agent's destroyed."""

    path: str
    copy_path: str = Field(validation_alias="copy", serialization_alias="copy")
    """The absolute path of a plain copy. `copy` is a method of every pydantic model."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)


class ChangeSet(Record):
    """Everything that a review judges: changed files, commits and notes on the repository."""

    before: Snapshot
    after: Snapshot
    files: list[FileChange] = []
    commits: list[Commit] = []
    """The commits that belong to the change, oldest first."""
    only_in_commits: list[FileChange] = []
    """What those commits hold and `files` does not, such as a file committed, then removed."""
    notes: list[str] = []
    """What else happened to the repository: a pull, a branch switch, rewritten history."""
    held_notes: list[str] = []
    """The notes that say where git still holds lines which the files no longer have."""
    hooks: list[str] = []
    """The git hooks that were changed, moved or removed."""
    unseen: list[Unseen] = []
    held_in: list[str] = []
    """Other people's commits that hold lines of the agent's, all of which this change shows."""

    @property
    def empty(self) -> bool:
        hides_code = any(place.blocking for place in self.unseen)
        return not (self.files or self.commits or self.notes or hides_code)

    @property
    def paths(self) -> list[str]:
        """Every path that was touched, under its old name and its name within a worktree too."""
        paths: list[str] = []
        for file in (*self.files, *self.only_in_commits):
            paths += filter(None, (file.old_path, file.path, file.project_path))
        return list(dict.fromkeys(paths))


class ChangeSource(Protocol):
    """A change under review: the agent's, the working tree's, the staged one or a branch's."""

    async def change(self) -> ChangeSet:
        """Works out the change as it is now."""

    def checkout(self) -> AbstractAsyncContextManager[Path]:
        """A folder that holds the change, for checks to run in. What they write joins it."""
