"""Works out which checkouts a command publishes from, since no review sees another repository."""

import re
from collections.abc import Sequence
from pathlib import Path

from delta_core.base.git.repository import Repository
from delta_core.base.storage import project_root
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.shell.parse import git
from delta_core.shell.parse.script import program_name
from delta_core.shell.permissions.decision import Publication

_LEADS_AWAY = re.compile(
    r"\bGIT_DIR=|--git-dir\b|\bsubmodule\b.*\bforeach\b|recurse-?submodules=(on-demand|only)", re.I
)
_ACT_ON_A_REPOSITORY = ("gh", "glab", "hub", "jj")


def find_published_checkouts(
    workspace: Workspace, script: str, publications: Sequence[Publication]
) -> dict[Path, bool] | None:
    """Lists the checkouts that the script publishes from, and whether it sends their files. Blocks.

    None means that it may publish from another repository. The project's worktrees count as here.
    """
    checkouts: dict[Path, bool] = {}
    for publication in publications:
        for folder in publication.command.folders:
            if not (checkout := _find_checkout(workspace, publication, folder)):
                return None
            checkouts[checkout] = checkouts.get(checkout) or publication.sends == "files"
    return None if _LEADS_AWAY.search(script) else checkouts


def _find_checkout(
    workspace: Workspace, publication: Publication, folder: str | None
) -> Path | None:
    argv = publication.command.argv
    moved = git.read_call(argv).folder if program_name(argv) == "git" else None
    if folder is None or (moved and not moved.known):
        return None
    place = Path(folder, moved.text if moved else "").resolve()
    top = project_root(place)
    own, other = workspace.repository, Repository.at(top)
    if top == workspace.root or (own and other and own.common_dir == other.common_dir):
        return top
    # A package is built from files, and snapshots hold those of nested repositories too.
    only_files = publication.sends == "files" and program_name(argv) not in _ACT_ON_A_REPOSITORY
    return workspace.root if only_files and workspace.root in place.parents else None
