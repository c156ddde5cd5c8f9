"""What changed between two snapshots. Paths run from the project's root, with forward slashes."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Literal, Protocol

from delta_core.base.record import Record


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
    content: Literal["text", "binary", "secret", "submodule"] = "text"
    """Only text has hunks."""
    hunks: list[Hunk] = []
    uncertain: bool = False
    """Delta cannot tell whether the agent or the user made this change."""
    earlier: bool = False
    """A commit only records the file as the user had left it."""

    def lines(self, kind: Literal["added", "removed"]) -> list[Line]:
        return [line for hunk in self.hunks for line in hunk.lines if line.kind == kind]


class Commit(Record):
    """A commit's id, its message and the paths that it changed."""

    id: str
    message: str
    paths: list[str] = []

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


class ChangeSet(Record):
    """Everything that a review judges: changed files, commits and notes on the repository."""

    before: Snapshot
    after: Snapshot
    files: list[FileChange] = []
    commits: list[Commit] = []
    """The commits that belong to the change, oldest first."""
    transient: list[FileChange] = []
    """What those commits hold and `files` does not, such as a file committed, then removed."""
    notes: list[str] = []
    """What else happened to the repository: a pull, a branch switch, rewritten history."""
    hooks: list[str] = []
    """The git hooks that were changed, moved or removed."""

    @property
    def empty(self) -> bool:
        return not (self.files or self.commits or self.notes)

    @property
    def paths(self) -> list[str]:
        """Every path that was touched, under its old name too."""
        files = [*self.files, *self.transient]
        return list(dict.fromkeys(p for file in files for p in (file.old_path, file.path) if p))


class ChangeSource(Protocol):
    """A change under review: the agent's, the working tree's, the staged one or a branch's."""

    async def change(self) -> ChangeSet:
        """Works out the change as it is now."""

    def checkout(self) -> AbstractAsyncContextManager[Path]:
        """A folder that holds the change, for checks to run in. What they write joins it."""
