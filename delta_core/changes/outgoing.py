"""What a publishing command or a push would send, and a change with such commits added."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import NamedTuple

from delta_core.base.git.repository import Repository
from delta_core.base.schema.changes import ChangeSet, ChangeSource, Snapshot
from delta_core.changes.commits import find_edits_only_in_commits, read_commits, summarize_commits
from delta_core.changes.ref_changes import live_tips, read_refs
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.shell.parse.commands import list_commands, publishes_any_branch

_NAMES_NO_BRANCH = re.compile(r"[*$`]|\s(?:--(?:all\b|br|mi|tags|fol)|['\"]?\+?:['\"]?(?:\s|$))")
_PUSH_SETTINGS = r"^(push\.default|remote\..*\.(push|mirror)|alias\..*)$"
_PUSHES_MORE = re.compile(r"^push\.default matching|^remote\.|\bpush\b.* --(?:al|mi|ta)", re.M)


class Sent(NamedTuple):
    """What would leave the machine."""

    commits: Sequence[str] = ()
    """The commits that no remote has, oldest first."""
    loose_commits: Sequence[str] = ()
    """The commits that an agent sends from no branch, such as a stash. No change records them."""
    checkouts: Sequence[Path] = ()
    """The checkouts whose working files are sent, as for a package."""


def find_sent_by_push(workspace: Workspace, tips: Sequence[str]) -> Sent:
    """What git sends when it pushes these commits. Blocks."""
    if not (repository := workspace.repository):
        return Sent()
    commits = _list_unpushed(repository, tips)
    # Commits that are made for one push, as by `git subtree`, carry HEAD's lines under new ids.
    if list_loose_commits(repository, commits):
        commits = list(dict.fromkeys(_list_unpushed(repository, ["HEAD"]) + commits))
    return Sent(commits)


def list_loose_commits(repository: Repository, commits: Sequence[str]) -> list[str]:
    """The commits among `commits` that no branch, tag or HEAD has. Blocks."""
    position = Snapshot(tree="", head=repository.resolve("HEAD"))
    return repository.revisions(list(commits), live_tips(read_refs(repository), position))


def find_sent_by_command(workspace: Workspace, command: str, places: Mapping[Path, bool]) -> Sent:
    """What an agent's command may send. Blocks.

    `places` has each checkout that it runs in, and whether it sends that checkout's files.
    """
    checkouts = sorted(place for place, sends_files in places.items() if sends_files)
    if not (repository := workspace.repository):
        return Sent(checkouts=checkouts)
    commits: list[str] = []
    for sender in list(filter(None, map(Repository.at, places))) or [repository]:
        commits += _list_unpushed(sender, _list_tips(sender, command))
    commits = list(dict.fromkeys(commits))
    return Sent(commits, list_loose_commits(repository, commits), checkouts)


def _list_tips(repository: Repository, command: str) -> list[str]:
    """The commits that the command may push, as arguments for `git rev-list`."""
    sources = {"HEAD"}
    for words in list_commands(command):
        for word in words:
            sources.add(re.sub(r"^\+|^--[\w-]+=|:.*", "", word))
    tips = []
    for name in sources:
        could_be_ref = re.fullmatch(r"[^\s\0-][^\s\0]*", name)
        if could_be_ref and (commit := repository.resolve(name)):
            tips.append(commit)
    settings = repository.git.text("config", "--get-regexp", _PUSH_SETTINGS, ok=(0, 1))
    unnamed = _NAMES_NO_BRANCH.search(command) or publishes_any_branch(command)
    if unnamed or _PUSHES_MORE.search(settings):
        tips += ["--branches", "--tags"]
    return tips


def _list_unpushed(repository: Repository, tips: Sequence[str]) -> list[str]:
    if not tips:
        return []
    listing = ("rev-list", "--ignore-missing", "--topo-order", "--reverse", *tips)
    return repository.git.text(*listing, "--not", "--remotes", "--").split()


class Outgoing:
    """A `ChangeSource` that adds unreviewed `commits`, which would be published along with it."""

    def __init__(self, workspace: Workspace, source: ChangeSource, commits: Sequence[str]) -> None:
        self._workspace = workspace
        self._source = source
        self._commits = commits

    async def change(self) -> ChangeSet:
        """The source's change, with the outgoing commits added where it lacks them."""
        return await asyncio.to_thread(self._add_commits, await self._source.change())

    def checkout(self) -> AbstractAsyncContextManager[Path]:
        """The source's folder for checks."""
        return self._source.checkout()

    def _add_commits(self, change: ChangeSet) -> ChangeSet:
        workspace, present = self._workspace, {commit.id for commit in change.commits}
        ids = [oid for oid in self._commits if oid not in present]
        if not (ids and workspace.repository):
            return change
        commits = read_commits(workspace.trees, workspace.repository, ids, copy=False)
        change.commits = summarize_commits(commits) + change.commits
        outgoing = find_edits_only_in_commits(workspace, commits, [], change.before.tree)
        change.only_in_commits = outgoing + change.only_in_commits
        change.notes.append("The command would also publish commits that passed no review.")
        return change
