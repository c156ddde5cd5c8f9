"""Works out which checkouts a command publishes from, and what awaits review there."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from delta_core.base.git.repository import Repository
from delta_core.base.storage import project_root
from delta_core.changes.details import TrackerDetails
from delta_core.changes.extra_paths import RepositoryFinder, relate
from delta_core.changes.outgoing import find_sent_by_command
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.conversation.runtime import Runtime
from delta_core.conversation.unreviewed_work import find_unreviewed_work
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

    None means that Delta can't tell, or that it runs outside the project and in no repository.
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
    only_files = publication.sends == "files" and program_name(argv) not in _ACT_ON_A_REPOSITORY
    if top == workspace.root or Repository.at(top):
        return top
    return workspace.root if only_files and workspace.root in place.parents else None


def select_other_repositories(workspace: Workspace, checkouts: Iterable[Path]) -> list[Path]:
    """Those of the checkouts that are neither the project nor one of its worktrees. Blocks."""
    finder = RepositoryFinder(workspace)
    return [top for top in checkouts if finder.find_top(f"{relate(workspace.root, [top])[0]}/")]


async def list_unreviewed_in(
    runtime: Runtime, top: Path, script: str, *, is_watched: bool
) -> list[str]:
    """The commits that the script would send from another repository, and that need a review.

    Unless Delta has watched that repository, any commit that has not passed may be the agent's.
    """
    if tracker := runtime.pending.tracker:
        await tracker.update()  # This puts the agent's latest commits there on hold.
    other = await Workspace.open(top)
    sent = await asyncio.to_thread(find_sent_by_command, other, script, {top: False})
    if not is_watched:
        sent = sent._replace(loose_commits=sent.commits)
    return (await find_unreviewed_work(other, sent)).commits


async def is_in_project(workspace: Workspace, top: Path) -> bool:
    """Whether a repository is among the project's own files, which every snapshot has."""
    scan = await asyncio.to_thread(workspace.scanner.scan)
    return relate(workspace.root, [top])[0] in scan.heads


async def awaits_review_elsewhere(runtime: Runtime, top: Path, script: str) -> bool:
    """Whether a push that git has begun in another repository needs a review.

    Tests push from repositories that they have just made, and those are nobody's work.
    """
    workspace, tracker = runtime.workspace, runtime.pending.tracker
    if not (repository := await asyncio.to_thread(Repository.at, top)):
        return False
    is_watched = True
    if tracker:
        details = TrackerDetails.load(workspace.store, await tracker.update())
        is_watched = relate(workspace.root, [top])[0] in details.inner_heads
        made_ns = min(part.lstat().st_mtime_ns for part in repository.common_dir.iterdir())
        if not is_watched and made_ns >= tracker.state.began_ns:
            return False
    return bool(await list_unreviewed_in(runtime, top, script, is_watched=is_watched))
