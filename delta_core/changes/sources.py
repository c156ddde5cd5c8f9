"""The changes that `delta review` judges: the working tree's, the staged one and a branch's."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from delta_core.base.git.repository import Repository
from delta_core.base.rule_sources import PROJECT_FILE
from delta_core.base.schema.changes import ChangeSet, Snapshot, Unseen
from delta_core.changes.commits import (
    find_edits_only_in_commits,
    find_resolutions,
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

_UNSHALLOW = "Run `git fetch --unshallow`, or check out with fetch-depth 0."
_HAS_OWN_CHECKS = "a repository with settings of its own (run `delta review` in its folder)"
_MERGING = "A merge is in progress, and what it brings from the other side is left out."


class WorkingTree:
    """The working files against HEAD. With no commit yet, every file is new."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    async def change(self) -> ChangeSet:
        """Works out the change as it is now."""
        return await asyncio.to_thread(self._change)

    @asynccontextmanager
    async def checkout(self) -> AsyncIterator[Path]:
        """The project's folder, for checks to run in."""
        yield self._workspace.root

    def _base(self) -> Snapshot:
        if not (repository := self._workspace.repository):
            return self._read_commit(None)
        return self._read_commit(*repository.position())

    def _read_commit(self, commit: str | None, branch: str | None = None) -> Snapshot:
        tree = resolve_tree(self._workspace.trees, self._workspace.repository, commit)
        return Snapshot(tree=tree, head=commit, branch=branch)

    def _change(self) -> ChangeSet:
        workspace = self._workspace
        scan = workspace.scanner.scan()
        tree, opened = convert_for_commit(workspace.trees, workspace.scanner, scan)
        before = self._base()
        moved = []
        for path in opened:
            recorded = workspace.trees.leaf(before.tree, path)
            inner = workspace.scanner.open_nested(path).repository
            if recorded and inner and inner.resolve("HEAD") != recorded.oid:
                moved.append(
                    f"The submodule {path} is at another commit. "
                    "Its edits are shown from that commit."
                )
        before.tree = workspace.trees.patch(before.tree, opened)
        change = self._describe_between(before, scan.snapshot.model_copy(update={"tree": tree}))
        change.notes += moved
        unseen = tool_folders.describe_left_out(scan.generated)
        for folder in scan.heads:
            has_settings = workspace.trees.leaf(scan.snapshot.tree, f"{folder}/{PROJECT_FILE}")
            if has_settings and any(path.startswith(f"{folder}/") for path in change.paths):
                unseen.append(Unseen(path=f"{folder}/", reason=_HAS_OWN_CHECKS, blocking=True))
        add_unseen(change, unseen)
        return change

    def _describe_between(self, before: Snapshot, after: Snapshot) -> ChangeSet:
        before, merge_notes = self._leave_out_merge(before, after)
        files, notes = self._workspace.differ.between(before.tree, after.tree)
        if files:
            notes += merge_notes
        return ChangeSet(before=before, after=after, files=files, notes=notes)

    def _leave_out_merge(self, before: Snapshot, after: Snapshot) -> tuple[Snapshot, list[str]]:
        """`before` with what an unfinished merge brings, and a note if there is such a merge."""
        trees, repository = self._workspace.trees, self._workspace.repository
        if not (repository and before.head and (heads := self._list_merged_commits(repository))):
            return before, []
        # The union keeps both sides of a conflict, so that only what neither wrote counts as added.
        brought = trees.compare(before.tree, after.tree)
        own = find_resolutions(trees, repository, after.tree, [before.head, *heads], "--union")
        edits = {}
        for path, difference in brought.items():
            edits[path] = own[path].old if path in own else difference.new
        return before.model_copy(update={"tree": trees.patch(before.tree, edits)}), [_MERGING]

    def _list_merged_commits(self, repository: Repository) -> list[str]:
        return repository.list_merge_heads()


class Staged(WorkingTree):
    """What `git commit` would record."""

    def _change(self) -> ChangeSet:
        return self._describe_between(*self.read_snapshots())

    def read_snapshots(self) -> tuple[Snapshot, Snapshot]:
        """Blocks. Returns the files of HEAD, and those that a commit would have."""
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
        _, staged = await asyncio.to_thread(self.read_snapshots)
        async with check_out_copy(self._workspace, staged.tree) as folder:
            yield folder


class Branch(WorkingTree):
    """The commits and working files since HEAD left another branch."""

    def __init__(self, workspace: Workspace, ref: str, end: str = "HEAD") -> None:
        """Blocks. Use `open`."""
        super().__init__(workspace)
        self._repository = repository = _require_repository(workspace, "--base")
        self.base = ref
        """The name of the branch whose rules hold."""
        self._tip = _require_commit(repository, ref)
        self._others = [self._tip]
        self._notes: list[str] = []
        fork = repository.merge_base(self._tip, end)
        if not fork and repository.is_shallow:
            raise UsageError(f"{end} and {ref} share no commit in this shallow clone.", _UNSHALLOW)
        if not fork:
            raise UsageError(
                f"{end} and {ref} share no commit.", "Name a branch that this one started from."
            )
        self._fork = fork
        self._follow_upstream(end)

    @classmethod
    async def open(cls, workspace: Workspace, ref: str) -> "Branch":
        """The change since HEAD left `ref`. Raises UsageError if the two share no commit."""
        return await asyncio.to_thread(cls, workspace, ref)

    def _follow_upstream(self, end: str) -> None:
        """Compares with the remote's branch if the change began there, ahead of the local one."""
        repository = self._repository
        upstream = _find_upstream(repository, self.base)
        tip = repository.resolve(upstream) if upstream else None
        fork = repository.merge_base(tip, end) if tip else None
        if upstream and tip and fork and repository.revisions([fork], [self._tip], "-1"):
            self._notes.append(f"{self.base} is behind {upstream}, which was used in its place.")
            self.base, self._tip, self._fork = upstream, tip, fork
            self._others.append(tip)

    async def tip(self) -> Snapshot:
        """The files as the other branch has them now."""
        return await asyncio.to_thread(self._read_commit, self._tip)

    def _base(self) -> Snapshot:
        return self._read_commit(self._fork or None)

    def _list_merged_commits(self, repository: Repository) -> list[str]:
        """The commits being merged that the base branch has. Any other joins this change."""
        in_base = []
        for oid in repository.list_merge_heads():
            if not repository.revisions([oid], [self._tip]):
                in_base.append(oid)
        return in_base

    def _change(self) -> ChangeSet:
        return self._add_commits(super()._change())

    def _add_commits(self, change: ChangeSet) -> ChangeSet:
        ids = self._repository.revisions([change.after.head or "HEAD"], self._others, "--reverse")
        commits = read_commits(self._workspace.trees, self._repository, ids, copy=False)
        change.commits = summarize_commits(commits)
        change.only_in_commits = find_edits_only_in_commits(
            self._workspace, commits, change.files, change.before.tree
        )
        # A note would make an empty change into one that needs a review.
        if not change.empty:
            change.notes += self._notes
        return change


class CommitRange(Branch):
    """The commits from where `end` left another branch. The working files play no part."""

    def __init__(self, workspace: Workspace, ref: str, end: str) -> None:
        """Finds where `end` left `ref`. Blocks."""
        repository = _require_repository(workspace, "--staged")
        commit = _require_commit(repository, end)
        super().__init__(workspace, ref, end)
        head, branch = repository.position()
        if commit != head:
            branch = None
        self._end = self._read_commit(commit, branch)

    def _change(self) -> ChangeSet:
        before = self._base()
        files, notes = self._workspace.differ.between(before.tree, self._end.tree)
        return self._add_commits(
            ChangeSet(before=before, after=self._end, files=files, notes=notes)
        )

    @asynccontextmanager
    async def checkout(self) -> AsyncIterator[Path]:
        """A copy of the last commit's files. What checks write there is thrown away."""
        async with check_out_copy(self._workspace, self._end.tree) as folder:
            yield folder


class CurrentBranch(Branch):
    """The branch against the default one, or its last commit if the default branch has them all."""

    def __init__(self, workspace: Workspace) -> None:
        """Finds the default branch, and what to compare with. Blocks."""
        repository = _require_repository(workspace, "--staged")
        super().__init__(workspace, _find_default_branch(repository))
        what = f"the branch was reviewed against {self.base}"
        if self._fork == repository.resolve("HEAD"):
            parent = repository.resolve("HEAD^")
            if not parent and repository.is_shallow:
                raise UsageError("This shallow clone has no commit to compare with.", _UNSHALLOW)
            self._fork = parent or ""
            self._others = [parent] if parent else []
            what = "the last commit was reviewed"
        self._notes.append(f"Nothing is staged, so {what}.")


def open_for_pre_commit(workspace: Workspace) -> WorkingTree:
    """Blocks. Returns the change that the pre-commit program asks about."""
    start, end = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    if start:
        return CommitRange(workspace, start, end or "HEAD")
    staged = Staged(workspace)
    before, after = staged.read_snapshots()
    repository = _require_repository(workspace, "--staged")
    if before.tree != after.tree or not before.head or repository.merging:
        return staged
    return CurrentBranch(workspace)


def _find_default_branch(repository: Repository) -> str:
    def list_refs(*patterns: str) -> list[str]:
        return repository.git.text("for-each-ref", "--format=%(refname:short)", *patterns).split()

    heads = ("for-each-ref", "--format=%(symref:short)", "refs/remotes/*/HEAD")
    usual = repository.git.text("config", "init.defaultBranch", ok=(0, 1)) or "main"
    names = repository.git.text(*heads).split()
    for name in dict.fromkeys([usual, "main", "master"]):
        names += list_refs(f"refs/remotes/*/{name}") or list_refs(f"refs/heads/{name}")
    if not names and not list_refs("refs/remotes"):
        local = list_refs("refs/heads")
        if len(local) == 1:
            names = local
    if not names:
        raise UsageError(
            "Nothing is staged, and there is no default branch to compare with.",
            "Fetch it (in CI, check out with fetch-depth 0), or give pre-commit --from-ref and "
            "--to-ref.",
        )
    return names[0]


def _find_upstream(repository: Repository, name: str) -> str | None:
    """The remote's branch of the same name, or None if `name` is no local branch or has none."""
    name = name.removeprefix("refs/heads/")
    layout = "--format=%(refname) %(upstream:short)"
    for row in repository.git.text("for-each-ref", layout, f"refs/heads/{name}").splitlines():
        ref, _, upstream = row.partition(" ")
        if ref == f"refs/heads/{name}":
            return upstream if upstream.endswith(f"/{name}") else f"origin/{name}"
    return None


def _require_commit(repository: Repository, name: str) -> str:
    if not (commit := repository.resolve(name)):
        raise UsageError(
            f"There is no branch or commit called {name}.",
            "Check the name, or fetch it: in CI, check out with fetch-depth 0.",
        )
    return commit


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
