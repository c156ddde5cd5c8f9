"""Takes a change's snapshots: what git lists, and the files that count although it does not."""

import os
from collections.abc import Mapping, Sequence

from delta_core.base.git import file_names
from delta_core.base.git.file_names import is_outside
from delta_core.changes.baseline import Baseline
from delta_core.changes.commits import copy_contents
from delta_core.changes.details import TrackerDetails
from delta_core.changes.extra_paths import ExtraPaths
from delta_core.changes.ignores import StartingRules
from delta_core.changes.lines import AgentLines
from delta_core.changes.places import relate
from delta_core.changes.snapshots import disk
from delta_core.changes.snapshots.scanner import Scan
from delta_core.changes.snapshots.trees import LINK, Difference, TreeEntry
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker_state import TrackerState


class SnapshotScope:
    """Decides which files are in the snapshot that follows `state`."""

    def __init__(self, workspace: Workspace, state: TrackerState, details: TrackerDetails) -> None:
        self._workspace, self._trees = workspace, workspace.trees
        self._state, self._details = state, details
        self._extra_paths = ExtraPaths(workspace, details)
        self._hidden = set(details.ignored)
        """The places that the last snapshot could not see."""
        self.late: set[str] = set()
        """The files that the agent has edited without notice, and that were not followed before."""

    def take_snapshot(
        self, rules: StartingRules, written: Sequence[str], *, by_user: bool
    ) -> tuple[Scan, dict[str, Difference]]:
        """Returns the scan, and what differs from the last one.

        `written` are files that the agent reported only after it had edited them.
        """
        state, details, trees = self._state, self._details, self._trees
        scan = self._workspace.scanner.scan(ignored=True)
        self._extra_paths.scan_worktrees(scan, follow_new=not by_user)
        self._extra_paths.scan_repositories(scan, follow_new=not by_user)
        listed = scan.snapshot.tree
        found = trees.compare(state.last.tree, listed)
        self.late = set(relate(self._workspace.root, written)) - details.written
        if by_user:
            # Moving a file of the agent's to an ignored place does not take it out of the change.
            details.written |= rules.find_moved(
                scan.ignored, self._list_gone(found), state.began_ns
            )
        extra = self._list_ignored(scan, rules, found) | self._list_linked(found)
        extra |= details.written | self.late
        # The agent reported these edits afterwards, but the last snapshot has the files already.
        in_sight = {path for path in self.late if trees.leaf(listed, path)}
        self._hidden = (self._hidden | self.late) - in_sight
        scan.snapshot.tree = trees.patch(listed, self._workspace.scanner.disk.entries(extra))
        if scan.snapshot.tree != listed:
            found = trees.compare(state.last.tree, scan.snapshot.tree)
        return scan, found

    def list_ignored(self, scan: Scan) -> list[str]:
        """What git ignores, in the project and in the other checkouts that the snapshot has."""
        return scan.ignored + self._extra_paths.list_ignored()

    def _list_gone(self, found: Mapping[str, Difference]) -> set[TreeEntry]:
        """The last versions of the agent's files that are no longer on the disk."""
        gone = set()
        for path, (old, new) in found.items():
            if not old or new or old == self._trees.leaf(self._state.base.tree, path):
                continue
            if not os.path.lexists(file_names.on_disk(self._workspace.root, path)):
                gone.add(old)
        return gone

    def _list_ignored(
        self, scan: Scan, rules: StartingRules, found: Mapping[str, Difference]
    ) -> set[str]:
        """The files that count although they are ignored, or named by a command and unlisted."""
        state, details = self._state, self._details
        worktrees = self._extra_paths.ignored_in_worktrees
        ignored = rules.find_newly_ignored(scan.ignored, worktrees, state.began_ns)
        details.left_out, details.hidden_code = ignored.left_out, ignored.hidden_code
        paths = set(ignored.files)
        # A file that left the listing may only have become ignored.
        for path, difference in found.items():
            if difference.new:
                continue
            is_left_out = file_names.is_covered(path, ignored.left_out)
            if not is_left_out or self._trees.leaf(state.base.tree, path):
                paths.add(path)
        for path in details.named:
            if is_outside(path) or file_names.is_covered(path, ignored.left_out):
                paths.add(path)
        return paths.union(self._workspace.protected_files.files(scan.ignored, state.began_ns))

    def _list_linked(self, found: Mapping[str, Difference]) -> set[str]:
        """The files outside the project that its links lead to."""
        details = self._details
        for path, edit in found.items():
            if edit.new and edit.new.mode == LINK:
                details.links.add(path)
        linked = self._extra_paths.list_linked_files()
        for target in linked.keys() - details.targets:
            self._hidden.update(linked[target])
        details.targets = set(linked)
        return set[str]().union(*linked.values())

    def absorb_older_files(self, base: Baseline, found: Mapping[str, Difference]) -> None:
        """Sets apart the files that only came into sight: un-ignored, or moved from out of it."""
        details, began = self._details, self._state.began_ns
        added, moved = [], set()
        for path, edit in found.items():
            if edit.old:
                moved.add(edit.old.oid)
            elif path not in details.written:
                added.append(path)
        worktrees, older = details.list_worktree_folders(), {}
        worktrees |= {f"{path}/" for path in details.list_new_repositories()}
        for path, status in disk.stat_paths(self._workspace.root, added):
            entry = found[path].new
            if not (status and entry) or base.leaf(path) or file_names.is_covered(path, worktrees):
                continue
            if file_names.is_covered(path, self._hidden):
                if status.st_ctime_ns < began:
                    older[path] = entry
                else:
                    details.undeletable.add(path)
            elif status.st_mtime_ns < began and entry.oid not in moved:
                details.undeletable.add(path)
        inside = []
        for path in older:
            if not is_outside(path) and path not in details.named:
                inside.append(path)
        if inside:
            names = file_names.format_names(inside)
            details.notes.append(f"No longer ignored, and not changed: {names}.")
        base.patch(older)

    def follow_into_worktrees(self, scan: Scan, base: Baseline, lines: AgentLines) -> None:
        """Adds the files of the user's own worktrees to which they moved the agent's lines."""
        details, trees = self._details, self._trees
        for folder, edits in self._extra_paths.list_edits_in_other_worktrees(self._state.began_ns):
            fresh = {}
            for path, edit in edits.items():
                if not trees.leaf(scan.snapshot.tree, path):
                    fresh[path] = edit
            moved = {path: fresh[path] for path in lines.find_in(fresh)}
            if not moved:
                continue
            copy_contents(trees, moved.values())
            base.patch({path: edit.old for path, edit in moved.items()})
            now = {path: edit.new for path, edit in moved.items()}
            scan.snapshot.tree = trees.patch(scan.snapshot.tree, now)
            details.named.update(moved)
            details.uncertain.update(moved)
            details.worktrees_with_lines.add(folder)
