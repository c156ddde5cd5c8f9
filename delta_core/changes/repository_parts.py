"""Splits a change by repository, so that each part can be judged where it belongs."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

from delta_core.base.git import file_names
from delta_core.base.git.file_names import is_outside
from delta_core.base.git.repository import Repository
from delta_core.base.schema.changes import ChangeSet, ChangeSource, FileChange, Snapshot
from delta_core.changes.baseline import revert_commits
from delta_core.changes.commits import (
    StoredCommit,
    find_edits_only_in_commits,
    read_commits,
    summarize_commits,
)
from delta_core.changes.describing import add_unseen, drop_removed_lines
from delta_core.changes.details import TrackerDetails
from delta_core.changes.places import RepositoryFinder
from delta_core.changes.ref_changes import live_tips, read_refs
from delta_core.changes.snapshots.conversions import resolve_tree
from delta_core.changes.snapshots.scanner import Scan
from delta_core.changes.snapshots.trees import SUBMODULE, TreeEntry
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.timeline import Timeline
from delta_core.changes.tracker import Tracker
from delta_core.changes.tracker_state import TrackerState
from delta_core.errors import UsageError


def may_span_repositories(workspace: Workspace, state: TrackerState) -> bool:
    """A quick test of whether a change has any other repository's files in view. Blocks."""
    details = TrackerDetails.load(workspace.store, state)
    if details.inner_heads.keys() - set(details.followed_worktrees.values()):
        return True
    paths = [*details.written, *workspace.trees.compare(state.base.tree, state.last.tree)]
    return bool(details.targets) or any(map(RepositoryFinder(workspace).find_top, paths))


def list_other_repositories(
    workspace: Workspace, state: TrackerState, change: ChangeSet
) -> list[Path]:
    """The top folder of each other repository in which the change has files or commits. Blocks."""
    finder, details = RepositoryFinder(workspace), TrackerDetails.load(workspace.store, state)
    paths = [f"{path}/" for path in details.inner_commits]
    for file in (*change.files, *change.only_in_commits):
        if not file.worktree:
            paths += filter(None, (file.path, file.old_path))
    return sorted(set(filter(None, map(finder.find_top, paths))))


async def hold_visitors_commits(workspace: Workspace) -> None:
    """Holds what other projects' agents have committed here since their last snapshots."""
    for root in await asyncio.to_thread(Timeline(workspace.root).list_visitors):
        changes = await asyncio.to_thread(Timeline(root).read_open_changes)
        for change in changes.values():
            if not (change.state and change.list_live_steps() and root.is_dir()):
                continue
            visitor = await Workspace.open(root)
            state = await Tracker(visitor, change.state, None).update()
            commits = TrackerDetails.load(visitor.store, state).inner_commits
            made = commits.get(_move_path(".", workspace.root, root), [])
            holds = workspace.unreviewed_commits
            not_passed = await asyncio.to_thread(holds.select, made, suspected=made)
            await asyncio.to_thread(holds.add, not_passed)


class Remainder:
    """A `ChangeSource` without the files that `is_left_out` picks by their paths."""

    def __init__(
        self, workspace: Workspace, source: ChangeSource, is_left_out: Callable[[str], bool]
    ) -> None:
        self._workspace, self._source, self._is_left_out = workspace, source, is_left_out

    async def change(self) -> ChangeSet:
        """What remains of the source's change as it is now."""
        return await asyncio.to_thread(self.cut, await self._source.change())

    def checkout(self) -> AbstractAsyncContextManager[Path]:
        """The source's folder for checks."""
        return self._source.checkout()

    def cut(self, change: ChangeSet) -> ChangeSet:
        """What remains of `change`. Blocks."""
        files: list[FileChange] = []
        for file in change.files:
            paths = list(filter(None, (file.path, file.old_path)))
            staying = [path for path in paths if file.worktree or not self._is_left_out(path)]
            if staying == paths:
                files.append(file)
            elif staying:
                files += self._describe_alone(change, staying[0])
        only_in_commits = []
        for file in change.only_in_commits:
            if not self._is_left_out(file.path):
                only_in_commits.append(file)
        return change.model_copy(update={"files": files, "only_in_commits": only_in_commits})

    def _describe_alone(self, change: ChangeSet, path: str) -> list[FileChange]:
        """Describes one end of a move between repositories, as an added or a deleted file."""
        trees = self._workspace.trees
        before = trees.build({path: trees.leaf(change.before.tree, path)})
        after = trees.build({path: trees.leaf(change.after.tree, path)})
        return self._workspace.differ.between(before, after)[0]


class RepositoryPart:
    """A `ChangeSource` for what a change did in another repository, by that one's own paths."""

    def __init__(
        self, workspace: Workspace, tracker: Tracker, top: Path, outgoing: Sequence[str] = ()
    ) -> None:
        """`outgoing` are unreviewed commits that a command would send from there. Blocks."""
        self._home, self._tracker, self._outgoing = workspace, tracker, outgoing
        self._finder = RepositoryFinder(workspace)
        self.workspace = Workspace(top)
        """The other repository's files and store."""

    async def change(self) -> ChangeSet:
        """This repository's part of the change as it is now."""
        return await asyncio.to_thread(self.cut, await self._tracker.change())

    @asynccontextmanager
    async def checkout(self) -> AsyncIterator[Path]:
        """This repository's folder, for checks to run in. What they write joins the change."""
        async with self._tracker.checkout():
            yield self.workspace.root

    def to_outer_path(self, path: str) -> str:
        """A path of the other repository's, from the root of the project that has the change."""
        return _move_path(path, self.workspace.root, self._home.root)

    def cut(self, whole: ChangeSet) -> ChangeSet:
        """This repository's part of the tracker's latest change. Blocks."""
        other, details = self.workspace, TrackerDetails.load(self._home.store, self._tracker.state)
        scan = other.scanner.scan(ignored=True)
        if not (repository := other.repository):
            raise UsageError(f"Git cannot open {other.root}.", "Make `git status` work there.")
        ids = self._list_commits(repository, details, scan.snapshot)
        commits = read_commits(other.trees, repository, ids, copy=False)
        before, after = self._build_snapshots(whole, scan, commits)
        files, notes = other.differ.between(before.tree, after.tree)
        for file in files:
            outer_paths = set(map(self.to_outer_path, filter(None, (file.path, file.old_path))))
            file.uncertain = not details.uncertain.isdisjoint(outer_paths)
            if not details.ignored_code.isdisjoint(outer_paths):
                drop_removed_lines(file)
        only_in_commits = find_edits_only_in_commits(other, commits, files, before.tree)
        for file in whole.only_in_commits:
            if path := self._to_inner_path(file.path):
                only_in_commits.append(file.model_copy(update={"path": path, "old_path": None}))
        change = ChangeSet(
            before=before,
            after=after,
            files=files,
            commits=summarize_commits(commits),
            only_in_commits=only_in_commits,
            notes=list(dict.fromkeys(whole.notes + notes)),
            held_notes=whole.held_notes,
        )
        add_unseen(change, [])
        return change

    def _build_snapshots(
        self, whole: ChangeSet, scan: Scan, commits: Sequence[StoredCommit]
    ) -> tuple[Snapshot, Snapshot]:
        """The other repository's files without the change and with it, in its own store."""
        other = self.workspace
        committed = _list_paths(commits)
        head = resolve_tree(other.trees, other.repository, scan.snapshot.head)
        edits = self._home.trees.compare(whole.before.tree, whole.after.tree)
        old_files, new_files = {}, {}
        for outer, (old, new) in edits.items():
            if not (path := self._to_inner_path(outer)):
                continue
            old_files[path], new_files[path] = self._copy(old), self._copy(new)
            # An edit that was reported only afterwards has no earlier version but git's.
            if not old and is_outside(outer) and path not in committed:
                in_head = other.trees.leaf(head, path)
                if in_head != new_files[path]:
                    old_files[path] = in_head
        standards = other.scanner.disk.entries(other.protected_files.files(scan.ignored))
        now = other.trees.patch(scan.snapshot.tree, {**standards, **new_files})
        after = scan.snapshot.model_copy(update={"tree": now})
        return after.model_copy(update={"tree": other.trees.patch(now, old_files)}), after

    def find_start(self, change: ChangeSet) -> Snapshot:
        """The files without any edit that is under review, to read the rules from. Blocks."""
        trees, repository = self.workspace.trees, self.workspace.repository
        assert repository
        commit_ids = [commit.id for commit in change.commits]
        commits = read_commits(trees, repository, commit_ids, copy=False)
        committed = revert_commits(trees, repository, change.after.head, commits)
        # The baseline lacks the files of a new clone, and has those of commits that nobody watched.
        doubtful = _list_paths(commits)
        for file in change.files:
            doubtful -= {file.path, file.old_path}
        doubtful.update(file.path for file in change.files if file.status == "added")
        earlier = {}
        for path in doubtful:
            if entry := trees.leaf(committed, path):
                earlier[path] = entry
        return change.before.model_copy(update={"tree": trees.patch(change.before.tree, earlier)})

    def _list_commits(
        self, repository: Repository, details: TrackerDetails, now: Snapshot
    ) -> list[str]:
        """The outgoing commits, and those of the agent's that a branch, a tag or HEAD still has."""
        made = details.inner_commits.get(self.to_outer_path("."), [])
        gone = set(repository.revisions(made, live_tips(read_refs(repository), now)))
        surviving = [oid for oid in made if oid not in gone]
        return list(dict.fromkeys([*self._outgoing, *surviving]))

    def _to_inner_path(self, path: str) -> str | None:
        """The path from the other repository's root, or None for a file that is not in it."""
        if self._finder.find_top(path) != self.workspace.root:
            return None
        return _move_path(path, self._home.root, self.workspace.root)

    def _copy(self, entry: TreeEntry | None) -> TreeEntry | None:
        """The same file in the other repository's store."""
        if not entry or entry.mode == SUBMODULE:
            return entry
        return TreeEntry(entry.mode, self.workspace.store.write(self._home.store.read(entry.oid)))


def _list_paths(commits: Sequence[StoredCommit]) -> set[str]:
    paths: set[str] = set()
    for commit in commits:
        paths.update(commit.paths)
    return paths


def _move_path(path: str, old_root: Path, new_root: Path) -> str:
    """The same file's path from another folder."""
    return file_names.from_disk(new_root, file_names.on_disk(old_root, path))
