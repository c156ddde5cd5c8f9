"""A change, with the earlier unreviewed commits that a publishing command would send along."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from delta_core.base.git.repository import Repository
from delta_core.base.schema.changes import ChangeSet, ChangeSource
from delta_core.changes.commits import find_transient_edits, read_commits, summarize_commits
from delta_core.changes.ref_changes import live_tips, read_refs
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.shell.parse.commands import list_commands, publishes_any_branch

_NAMES_NO_BRANCH = re.compile(r"[*$`]|\s(?:--(?:all\b|br|mi|tags|fol)|['\"]?\+?:['\"]?(?:\s|$))")
_PUSH_SETTINGS = r"^(push\.default|remote\..*\.(push|mirror)|alias\..*)$"
_PUSHES_MORE = re.compile(r"^push\.default matching|^remote\.|\bpush\b.* --(?:al|mi|ta)", re.M)


class Outgoing:
    """A `ChangeSource` that adds the unreviewed commits which `command` would publish."""

    def __init__(
        self, workspace: Workspace, source: ChangeSource, command: str, checkouts: Sequence[Path]
    ) -> None:
        """`checkouts` are the worktrees that the command runs in, each with its own HEAD."""
        self._checkouts = checkouts
        self._workspace = workspace
        self._source = source
        self._command = command

    async def change(self) -> ChangeSet:
        return await asyncio.to_thread(self._add_unreviewed_commits, await self._source.change())

    def checkout(self) -> AbstractAsyncContextManager[Path]:
        return self._source.checkout()

    def _add_unreviewed_commits(self, change: ChangeSet) -> ChangeSet:
        workspace, repository = self._workspace, self._workspace.repository
        if not repository:
            return change
        senders = list(filter(None, map(Repository.at, self._checkouts))) or [repository]
        sent = list(dict.fromkeys(oid for sender in senders for oid in self._list_outgoing(sender)))
        # The tracker records no stash, nor any other commit that is on no branch.
        loose = repository.revisions(sent, live_tips(read_refs(repository), change.after))
        unreviewed = {*workspace.unreviewed_commits.ids(), *loose} - {
            commit.id for commit in change.commits
        }
        ids = [oid for oid in sent if oid in unreviewed]
        commits = read_commits(workspace.trees, repository, ids, copy=False)
        change.commits = summarize_commits(commits) + change.commits
        change.transient = (
            find_transient_edits(workspace, commits, [], change.before.tree) + change.transient
        )
        if commits:
            change.notes.append("The command would also publish commits that passed no review.")
        return change

    def _list_outgoing(self, repository: Repository) -> list[str]:
        """The commits that the command may send and that no remote has, oldest first."""
        words = {word for command in list_commands(self._command) for word in command}
        sources = {re.sub(r"^\+|^--[\w-]+=|:.*", "", word) for word in words} | {"HEAD"}
        named = [name for name in sources if re.fullmatch(r"[^\s\0-][^\s\0]*", name)]
        tips = list(filter(None, map(repository.resolve, named)))
        settings = repository.git.text("config", "--get-regexp", _PUSH_SETTINGS, ok=(0, 1))
        unnamed = _NAMES_NO_BRANCH.search(self._command) or publishes_any_branch(self._command)
        if unnamed or _PUSHES_MORE.search(settings):
            tips += ["--branches", "--tags"]
        listing = ("rev-list", "--topo-order", "--reverse", *tips, "--not", "--remotes", "--")
        return repository.git.text(*listing).split() if tips else []
