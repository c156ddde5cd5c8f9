"""Lists past commits, and presents each as a change to review."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path

from delta_core.base.git.repository import Repository
from delta_core.base.git.runner import GitError
from delta_core.base.schema.changes import ChangeSet, Commit, Snapshot
from delta_core.changes.commits import (
    find_edits_only_in_commits,
    find_resolutions,
    read_commits,
    summarize_commits,
)
from delta_core.changes.copies import check_out_copy
from delta_core.changes.snapshots.conversions import resolve_tree
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.errors import DeltaError, UsageError
from delta_core.review.project import Project

_PAST = "This is a past commit, and the branch that it was made on is not known."
_MERGE = "It is a merge. The diff has only what the merge itself did, not what either side brought."
_MERGED_BRANCH = "This is a branch that was merged in the past. Its name is not known."
_UNSHALLOW = "Run `git fetch --unshallow`."
_SCRIPT_ENDINGS = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".awk")


def require_repository(workspace: Workspace) -> Repository:
    """Returns the workspace's repository. Raises UsageError if it has none."""
    if not workspace.repository:
        raise UsageError(
            f"Reviewing past commits needs a git repository, and {workspace.root} is not in one.",
            "Run it in a repository, or name one with --work-dir.",
        )
    return workspace.repository


def list_commits(
    repository: Repository, revisions: str | None, last: int | None, *, each_commit: bool = False
) -> list[str]:
    """Returns the ids that `git log --first-parent` would show, newest first. Blocks.

    With `each_commit`, the commits of merged branches are listed too. Without `revisions`, the
    commits come from HEAD. Without `last`, there is no limit on their number.
    """
    if revisions is None and not repository.resolve("HEAD"):
        return []
    options = []
    if last:
        options.append(f"--max-count={last}")
    if not each_commit:
        options.append("--first-parent")
    wanted = "HEAD" if revisions is None else revisions
    try:
        return repository.git.text("rev-list", *options, "--end-of-options", wanted, "--").split()
    except GitError as error:
        shallow = f" This clone is shallow. {_UNSHALLOW}" if repository.is_shallow else ""
        raise UsageError(
            f"{wanted!r} is not a range of commits in this repository.",
            f"Write it as for `git log`, such as v1.0..main, or use --last N.{shallow}",
        ) from error


class PastCommit:
    """A `ChangeSource` for what one commit did. It never looks at the working files' changes."""

    def __init__(self, project: Project, oid: str, *, each_commit: bool) -> None:
        """Blocks. A merge stands for its whole branch, unless `each_commit` is set."""
        self._each_commit = each_commit
        self._workspace = project.workspace
        self._suite = project.suite
        self._repository = require_repository(project.workspace)
        log = self._repository.git.text("log", "-1", "--format=%H %P%n%B", oid, "--")
        ids, _, message = log.partition("\n")
        self._parents = ids.split()[1:]
        self.commit = Commit(id=oid, message=message)

    async def change(self) -> ChangeSet:
        """Raises DeltaError if the commit is too large, or the clone lacks what came before it."""
        return await asyncio.to_thread(lambda: self._change)

    @asynccontextmanager
    async def checkout(self) -> AsyncIterator[Path]:
        """A copy of the commit's files. What checks write there is thrown away."""
        async with check_out_copy(self._workspace, (await self.change()).after.tree) as folder:
            await asyncio.to_thread(self._add_missing_scripts, folder)
            yield folder

    @cached_property
    def _change(self) -> ChangeSet:
        self._require_history()
        parents, oid = self._parents, self.commit.id
        after = Snapshot(tree=self._find_tree(oid), head=oid)
        merge = len(parents) > 1
        if merge and not self._each_commit:
            return self._describe_merged_branch(after)
        parent = parents[0] if parents else None
        tree = self._merge_parents(after.tree) if merge else self._find_tree(parent)
        before = Snapshot(tree=tree, head=parent)
        files, notes = self._workspace.differ.between(before.tree, after.tree)
        if merge and not files:
            # Git or the forge wrote this commit, and usually its message too.
            return ChangeSet(before=before, after=after)
        commit = self.commit.model_copy(update={"paths": [file.path for file in files]})
        notes.append(_PAST)
        if merge:
            notes.append(_MERGE)
        return ChangeSet(before=before, after=after, files=files, commits=[commit], notes=notes)

    def _describe_merged_branch(self, after: Snapshot) -> ChangeSet:
        """All that the merge brought in, as `delta review --base` would have shown it."""
        workspace, target = self._workspace, self._parents[0]
        before = Snapshot(tree=self._find_tree(target), head=target)
        files, notes = workspace.differ.between(before.tree, after.tree)
        ids = self._repository.revisions([self.commit.id], [target], "--reverse")
        commits = read_commits(workspace.trees, self._repository, ids, copy=False)
        # A forge writes the message of the merge itself, so that counts only if it made edits.
        commits = [one for one in commits if one.id != self.commit.id or one.paths]
        return ChangeSet(
            before=before,
            after=after,
            files=files,
            commits=summarize_commits(commits),
            only_in_commits=find_edits_only_in_commits(workspace, commits, files, before.tree),
            notes=[*notes, _MERGED_BRANCH],
        )

    def _find_tree(self, commit: str | None) -> str:
        return resolve_tree(self._workspace.trees, self._repository, commit)

    def _merge_parents(self, merged: str) -> str:
        """The tree that merging the parents gives, with both sides' lines where they conflict."""
        trees = self._workspace.trees
        own = find_resolutions(trees, self._repository, merged, self._parents, "--union")
        return trees.patch(merged, {path: difference.old for path, difference in own.items()})

    def _require_history(self) -> None:
        """Raises DeltaError if a shallow clone lacks the parents, so that all files look new."""
        repository, parents = self._repository, self._parents
        if not repository.is_shallow:
            return
        # The commit itself names its parents even where the clone hides them.
        header = repository.git.run("cat-file", "commit", self.commit.id).partition(b"\n\n")[0]
        hidden = header.count(b"\nparent ") > len(parents)
        if hidden or not all(repository.merge_base(parents[0], other) for other in parents[1:]):
            raise DeltaError("This shallow clone lacks the commits that came before.", _UNSHALLOW)

    def _add_missing_scripts(self, folder: Path) -> None:
        """Adds today's copy of each script that a check runs, if the commit is older than it."""
        for path in _select_scripts(self._workspace.root, self._suite.list_scripts()):
            target = folder / path
            # A link in the commit must not lead the copy out of the folder.
            if not os.path.lexists(target) and target.resolve().is_relative_to(folder):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self._workspace.root / path, target)


def _select_scripts(root: Path, paths: Sequence[str]) -> list[str]:
    """The paths that are programs. A data file's absence may be just what a check looks for."""
    scripts = []
    for path in paths:
        file = root / path
        if file.is_file() and (path.endswith(_SCRIPT_ENDINGS) or os.access(file, os.X_OK)):
            scripts.append(path)
    return scripts
