"""Says where paths lie: which ones a call names, and which repository has them."""

import os
from collections.abc import Iterable
from pathlib import Path

from delta_core.base.git import file_names
from delta_core.base.git.repository import Repository
from delta_core.base.secrets import redact
from delta_core.base.storage import project_root
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker_state import Intent
from delta_core.errors import DeltaError

_LONGEST_PATH = 500


class RepositoryFinder:
    """Says which other repository a path is in. The project's own worktrees are no such thing."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._is_other: dict[Path, bool] = {workspace.root: False}

    def find_top(self, path: str) -> Path | None:
        """The top folder of the other repository that holds `path`, or None. Blocks.

        A folder's path must end with a slash.
        """
        folder = os.path.dirname(file_names.on_disk(self._workspace.root, path))
        try:
            top = project_root(Path(folder))
        except (OSError, RuntimeError):
            return None  # A command's word may be too long for a path.
        if top not in self._is_other:
            self._is_other[top] = self._holds_other_repository(top)
        return top if self._is_other[top] else None

    def _holds_other_repository(self, top: Path) -> bool:
        own = self._workspace.repository
        try:
            found = Repository.at(top)
        except DeltaError:
            return True
        return found is not None and not (own and own.common_dir == found.common_dir)


def relate(root: Path, paths: Iterable[str | Path]) -> list[str]:
    """Where the paths really lead, from the project's root. Git's own files are left out."""
    names = []
    for path in paths:
        name = file_names.from_disk(root, os.path.realpath(root / path))
        if ".git" not in name.split("/"):
            names.append(name)
    return names


def list_named_paths(workspace: Workspace, intent: Intent) -> list[str]:
    """The files that a call writes or names, and with a final slash, the folders that it enters."""
    folders, named = read_command(workspace, intent)
    named += [f"{folder}/" for folder in folders if folder != "."]
    # Steps are stored, and an argument may be a long text or a key.
    arguments = []
    for path in sorted(named):
        if len(path) <= _LONGEST_PATH:
            arguments.append(redact(path))
    return [*relate(workspace.root, intent.writes), *arguments]


def read_command(workspace: Workspace, intent: Intent) -> tuple[list[str], list[str]]:
    """The folders that a command line works in, and the paths that its words could be."""
    if not intent.command:
        return [], []
    from delta_core.shell.parse.syntax import read_script  # loads the shell's grammar

    script = read_script(intent.command, os.path.join(workspace.work_dir, intent.cwd))
    words = []
    for redirect in script.redirects:
        if redirect.writes:
            words.append((redirect.target, redirect.folders))
    entered: set[str] = set()
    for command in script.commands:
        for word in command.argv[1:]:
            words.append((word, command.folders))
        entered.update(filter(None, command.folders))
    named: set[str] = set()
    for word, folders in words:
        if word.known and word.text.isprintable():
            for folder in filter(None, folders):
                named.add(os.path.join(folder, word.text))
    return relate(workspace.root, entered), relate(workspace.root, named)
