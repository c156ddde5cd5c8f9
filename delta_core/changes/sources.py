"""The changes that `delta review` judges: the working tree's, the staged one and a branch's."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from delta_core.base.git.repository import Repository
from delta_core.base.schema.changes import ChangeSet, Snapshot
from delta_core.changes.commits import (
    find_resolutions,
    find_transient_edits,
    read_commits,
    summarize_commits,
)
from delta_core.changes.copies import check_out_copy
from delta_core.changes.describing import add_unseen
from delta_core.changes.snapshots import tool_folders
from delta_core.changes.snapshots.conversions import convert_for_commit, resolve_tree
from delta_core.changes.snapshots.trees import parse_differences
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.errors import UsageError

_MERGING = "A merge is in progress, and what it brings from the other side is left out."


class WorkingTree:
    """The working files against HEAD. With no commit yet, every file is new."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    async def change(self) -> ChangeSet:
        return await asyncio.to_thread(self._change)

    @asynccontextmanager
    async def checkout(self) -> AsyncIterator[Path]:
        yield self._workspace.root

    def _base(self) -> Snapshot:
        repository = self._workspace.repository
        return self._at(*(repository.position() if repository else (None, None)))

    def _at(self, commit: str | None, branch: str | None = None) -> Snapshot:
        tree = resolve_tree(self._workspace.trees, self._workspace.repository, commit)
        return Snapshot(tree=tree, head=commit, branch=branch)

    def _change(self) -> ChangeSet:
        workspace = self._workspace
        scan = workspace.scanner.scan()
        tree, opened = convert_for_commit(workspace.trees, workspace.scanner, scan)
        before = self._base()
        moved = [
            f"The submodule {path} is at another commit. Its edits are shown from that commit."
            for path in opened
            if (recorded := workspace.trees.leaf(before.tree, path))
            and (inner := workspace.scanner.open_nested(path).repository)
            and inner.resolve("HEAD") != recorded.oid
        ]
        before.tree = workspace.trees.patch(before.tree, opened)
        change = self._between(before, scan.snapshot.model_copy(update={"tree": tree}))
        change.notes += moved
        add_unseen(change, tool_folders.describe_left_out(scan.generated))
        return change

    def _between(self, before: Snapshot, after: Snapshot) -> ChangeSet:
        before, merge_notes = self._leave_out_merge(before, after)
        files, notes = self._workspace.differ.between(before.tree, after.tree)
        notes += merge_notes if files else []
        return ChangeSet(before=before, after=after, files=files, notes=notes)

    def _leave_out_merge(self, before: Snapshot, after: Snapshot) -> tuple[Snapshot, list[str]]:
        """`before` with what an unfinished merge brings, and a note if there is such a merge."""
        trees, repository = self._workspace.trees, self._workspace.repository
        if not (repository and before.head and (heads := self._list_merged_commits(repository))):
            return before, []
        # The union keeps both sides of a conflict, so that only what neither wrote counts as added.
        brought = trees.compare(before.tree, after.tree)
        own = find_resolutions(trees, repository, after.tree, [before.head, *heads], "--union")
        edits = {path: own[path].old if path in own else d.new for path, d in brought.items()}
        return before.model_copy(update={"tree": trees.patch(before.tree, edits)}), [_MERGING]

    def _list_merged_commits(self, repository: Repository) -> list[str]:
        return repository.list_merge_heads()


class Staged(WorkingTree):
    """What `git commit` would record."""

    def _change(self) -> ChangeSet:
        return self._between(*self._read_snapshots())

    def _read_snapshots(self) -> tuple[Snapshot, Snapshot]:
        repository = _require_repository(self._workspace, "--staged")
        git = repository.git
        if index := _find_hook_index(repository):
            git = git.using(GIT_INDEX_FILE=index)
        if git.run("ls-files", "--unmerged"):
            raise UsageError("Some files have merge conflicts.", "Resolve and stage them first.")
        before = self._base()
        options = ("--cached", "-z", "--no-renames", "--ita-invisible-in-index")
        staged = git.run("diff-index", *options, "--ignore-submodules=none", before.tree, "--")
        edits = {path: difference.new for path, difference in parse_differences(staged).items()}
        tree = self._workspace.trees.patch(before.tree, edits)
        return before, before.model_copy(update={"tree": tree})

    @asynccontextmanager
    async def checkout(self) -> AsyncIterator[Path]:
        """A copy of the staged files. What checks write there is thrown away."""
        _, staged = await asyncio.to_thread(self._read_snapshots)
        async with check_out_copy(self._workspace, staged.tree) as folder:
            yield folder


class Branch(WorkingTree):
    """The commits and working files since HEAD left another branch."""

    def __init__(self, workspace: Workspace, ref: str) -> None:
        """Blocks. Use `open`."""
        super().__init__(workspace)
        self._repository = repository = _require_repository(workspace, "--base")
        tip = repository.resolve(ref)
        if not tip:
            raise UsageError(
                f"There is no branch or commit called {ref}.",
                "Check the name, or fetch it: in CI, check out with fetch-depth 0.",
            )
        fork = repository.merge_base(tip, "HEAD")
        if not fork:
            shallow = repository.is_shallow
            raise UsageError(
                f"HEAD and {ref} share no commit{' in this shallow clone' if shallow else ''}.",
                "Run `git fetch --unshallow`, or check out with fetch-depth 0."
                if shallow
                else "Name a branch that this one started from.",
            )
        self._tip, self._fork = tip, fork

    @classmethod
    async def open(cls, workspace: Workspace, ref: str) -> "Branch":
        """The change since HEAD left `ref`. Raises UsageError if the two share no commit."""
        return await asyncio.to_thread(cls, workspace, ref)

    async def tip(self) -> Snapshot:
        """The files as the other branch has them now."""
        return await asyncio.to_thread(self._at, self._tip)

    def _base(self) -> Snapshot:
        return self._at(self._fork)

    def _list_merged_commits(self, repository: Repository) -> list[str]:
        """Only those that the other branch has. The rest are about to join this branch's change."""
        return [
            oid
            for oid in repository.list_merge_heads()
            if not repository.revisions([oid], [self._tip])
        ]

    def _change(self) -> ChangeSet:
        change = super()._change()
        ids = self._repository.revisions([change.after.head or "HEAD"], [self._tip], "--reverse")
        commits = read_commits(self._workspace.trees, self._repository, ids, copy=False)
        change.commits = summarize_commits(commits)
        change.transient = find_transient_edits(
            self._workspace, commits, change.files, change.before.tree
        )
        return change


def _require_repository(workspace: Workspace, flag: str) -> Repository:
    if not workspace.repository:
        raise UsageError(
            f"{flag} needs a git repository, and {workspace.root} is not in one.",
            "Run it in a repository, or leave the flag out.",
        )
    return workspace.repository


def _find_hook_index(repository: Repository) -> str | None:
    """`git commit -a` and `git commit FILE` show a hook their own index."""
    index, git_dir = os.environ.get("GIT_INDEX_FILE"), os.environ.get("GIT_DIR")
    if not index or (git_dir and (repository.root / git_dir).resolve() != repository.git_dir):
        return None
    # Git runs hooks at the top of the repository, and the hook may have moved since.
    file = repository.root / index
    return str(file) if file.exists() else None
