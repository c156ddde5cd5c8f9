"""Works out which checkouts a command publishes from, and what awaits review there."""

import asyncio
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from delta_core.base.git import file_names
from delta_core.base.git.repository import Repository
from delta_core.base.storage import project_root
from delta_core.changes.details import TrackerDetails
from delta_core.changes.outgoing import Sent, find_sent_by_command
from delta_core.changes.places import RepositoryFinder
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker import Tracker
from delta_core.changes.tracker_state import TrackerState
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


async def list_unreviewed_commits(
    workspace: Workspace, tracker: Tracker | None, script: str, checkouts: Iterable[Path]
) -> dict[Path, list[str]]:
    """The commits that await review, by the top of each repository that the script sends from."""
    finder, published, own = RepositoryFinder(workspace), {}, {}
    for top in checkouts:
        folder = file_names.from_disk(workspace.root, top)
        if not await asyncio.to_thread(finder.find_top, f"{folder}/"):
            own[top] = False
            continue
        if tracker:
            await tracker.update()  # This puts the agent's latest commits there on hold.
        # Only a repository among the project's own files is in every snapshot.
        is_watched = folder in (await asyncio.to_thread(workspace.scanner.scan)).heads
        published[top] = await _list_unreviewed_in(top, script, is_watched=is_watched)
    if own or not published:
        sent = await asyncio.to_thread(find_sent_by_command, workspace, script, own)
        published[workspace.root] = (await find_unreviewed_work(workspace, sent)).commits
    return published


def select_sent_files(workspace: Workspace, checkouts: Mapping[Path, bool]) -> Sent:
    """The checkouts whose pending changes a command would publish, as it sends their files."""
    with_files = {place for place, sends_files in checkouts.items() if sends_files}
    # The project's pending changes cover the repositories within it too.
    if any(workspace.root in place.parents for place in with_files):
        with_files.add(workspace.root)
    return Sent(checkouts=sorted(with_files))


async def _list_unreviewed_in(top: Path, script: str, *, is_watched: bool) -> list[str]:
    """The commits that the script would send from another repository, and that need a review.

    Unless Delta has watched that repository, any commit that has not passed may be the agent's.
    """
    other = await Workspace.open(top)
    sent = await asyncio.to_thread(find_sent_by_command, other, script, {top: False})
    if not is_watched:
        sent = sent._replace(loose_commits=sent.commits)
    return (await find_unreviewed_work(other, sent)).commits


async def awaits_review_elsewhere(runtime: Runtime, top: Path, commits: Sequence[str]) -> bool:
    """Whether a push of `commits` that git has begun in another repository needs a review."""
    workspace, tracker = runtime.workspace, runtime.pending.tracker
    if not (repository := await asyncio.to_thread(Repository.at, top)):
        return False
    is_watched = True
    if tracker:
        state = await tracker.update()
        followed = TrackerDetails.load(workspace.store, state).inner_heads
        is_watched = file_names.from_disk(workspace.root, top) in followed
        if not is_watched:
            if await asyncio.to_thread(_carries_change, workspace, state, repository, commits):
                return True
            if await asyncio.to_thread(_is_scratch, workspace, state, repository):
                return False
    script = describe_push(commits)
    return bool(await _list_unreviewed_in(top, script, is_watched=is_watched))


def describe_push(commits: Sequence[str]) -> str:
    """A command line that stands for a push which git has already begun."""
    return f"git push {' '.join(commits)}  # started by a command of the agent's"


def _carries_change(
    workspace: Workspace, state: TrackerState, repository: Repository, commits: Sequence[str]
) -> bool:
    """Whether the commits hold a copy of a file of the pending change, as a deployment's do."""
    pending = set()
    for _, new in workspace.trees.compare(state.base.tree, state.last.tree).values():
        if new and new.is_file:
            pending.add(new.oid)
    listing = ("rev-list", "--objects", "--no-object-names", *commits, "--not", "--remotes", "--")
    copied = pending.intersection(repository.git.text(*listing).split())
    # Any two empty files are alike.
    return any(workspace.store.read_all(copied).values())


def _is_scratch(workspace: Workspace, state: TrackerState, repository: Repository) -> bool:
    """Whether a repository is like those that tests make, which are nobody's work.

    Such a one is newer than the change, and its remotes are local folders and not the project's.
    """
    made_ns = min(part.lstat().st_mtime_ns for part in repository.common_dir.iterdir())
    if made_ns < state.began_ns:
        return False
    own_remotes = _locate_remotes(workspace.repository) if workspace.repository else set()
    remotes = _locate_remotes(repository)
    return remotes.isdisjoint(own_remotes) and all(map(os.path.isdir, remotes))


def _locate_remotes(repository: Repository) -> set[str]:
    """The real path of each remote. For one on a server, the path leads nowhere."""
    places = set()
    for name in repository.git.text("remote").split():
        address = repository.git.text("remote", "get-url", "--push", name).removeprefix("file://")
        places.add(os.path.realpath(repository.root / address))
    return places
