"""Notices a command that publishes from another repository, whose content no review sees."""

import os
import re
from pathlib import Path

from delta_core.base.storage import project_root
from delta_core.bash import git
from delta_core.bash.publishing import publishes
from delta_core.bash.script import ShellCommand, program_name
from delta_core.bash.syntax import read_script
from delta_core.git.repository import Repository
from delta_core.schema.tool_calls import Action
from delta_core.workspace.workspace import Workspace

_LEADS_AWAY = re.compile(
    r"\bGIT_DIR=|--git-dir\b|\bsubmodule\b.*\bforeach\b|recurse-?submodules=(on-demand|only)", re.I
)
_SEND_COMMITS = ("git", "gh", "glab", "hub", "jj")


def publishes_elsewhere(workspace: Workspace, action: Action) -> bool:
    """True also if it cannot be told. The project's other worktrees count as here. Blocks."""
    cwd = os.path.join(workspace.work_dir, action.cwd or "")
    commands = read_script(action.command or "", cwd, action.stdin).commands
    return bool(_LEADS_AWAY.search(action.script)) or not all(
        _is_here(workspace, command, folder)
        for command in filter(publishes, commands)
        for folder in command.folders
    )


def _is_here(workspace: Workspace, command: ShellCommand, folder: str | None) -> bool:
    name = program_name(command.argv)
    moved = git.read_call(command.argv).folder if name == "git" else None
    if folder is None or (moved and not moved.known):
        return False
    place = Path(folder, moved.text if moved else "").resolve()
    top = project_root(place)
    # A package is built from files, and snapshots hold those of nested repositories too.
    if top == workspace.root or (name not in _SEND_COMMITS and workspace.root in place.parents):
        return True
    own, other = workspace.repository, Repository.at(top)
    return bool(own and other and own.common_dir == other.common_dir)
