"""Compares the workspace with the last snapshot, and records who changed each file.

The author is the agent, the user, or unknown.
"""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from delta_core.changes import baseline
from delta_core.changes.commits import find_transient_edits, summarize_commits
from delta_core.changes.ignored_file_losses import fingerprint_secret_files, note_losses
from delta_core.changes.ignores import StartingRules, record_rules
from delta_core.changes.repo_events import RepoEventRecorder, note_start
from delta_core.changes.tracker_state import TrackerDetails, TrackerState
from delta_core.git import file_names
from delta_core.schema.changes import ChangeSet, Snapshot
from delta_core.workspace import disk, tool_folders
from delta_core.workspace.scanner import Scan
from delta_core.workspace.trees import Difference
from delta_core.workspace.workspace import Workspace

Author = Literal["agent", "user", "unknown", "shared"]
"""`shared` is the agent's in the files that it wrote or named, and unknown in others."""


class Attributor:
    """Works out each next `TrackerState`.

    Every method blocks, and none alters the state it gets.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._trees = workspace.trees
        self._rules: StartingRules | None = None

    def begin(self) -> TrackerState:
        """Takes the baseline snapshot, and returns the state of a change that is still empty."""
        workspace, began = self._workspace, time.time_ns()
        scan = workspace.scanner.scan(ignored=True)
        listed = self._trees.paths(scan.snapshot.tree)
        details = TrackerDetails(
            ignore_rules=record_rules(workspace, listed, scan.ignored),
            ignored_at_start=scan.ignored,
            ignored=scan.ignored,
            secret_files=fingerprint_secret_files(workspace, scan.ignored),
            secret_lines=workspace.secret_lines.learn(listed + scan.ignored),
        )
        note_start(workspace, scan, details)
        protected = workspace.scanner.disk.entries(workspace.protected_files.files(scan.ignored))
        tree = self._trees.patch(scan.snapshot.tree, protected)
        start = scan.snapshot.model_copy(update={"tree": tree})
        stored = details.save(self._trees.store)
        return TrackerState(base=start, last=start, began_ns=began, details=stored)

    def update(
        self, state: TrackerState, author: Author, writes: Sequence[str] = (), command: str = ""
    ) -> TrackerState:
        """Records what changed since the last snapshot as the work of `author`.

        The files in `writes` are followed from now on, even if git ignores them.
        """
        details = TrackerDetails.load(self._trees.store, state)
        now, found, scan = self._snapshot(state, details)
        base = state.base.tree
        if author == "user":
            base = baseline.apply_user_edits(self._trees, base, found, details)
        else:
            base = self._add_older_files(base, found, state, details)
            note_losses(self._workspace, details, scan.ignored, state.last.tree)
        if author == "unknown":
            details.uncertain.update(found)
        elif author == "shared":
            untouched = (p for p, d in found.items() if self._trees.leaf(base, p) == d.old)
            unnamed = {path for path in untouched if os.path.basename(path) not in command}
            details.uncertain.update(unnamed - details.written)
        recorder = RepoEventRecorder(self._workspace, state, details, now, base)
        recorder.follow(scan, by_user=author == "user", sure=author != "unknown")
        base, details.ignored = recorder.base, scan.ignored
        details.secret_files = fingerprint_secret_files(self._workspace, scan.ignored)
        paths = self._relative(writes)
        details.written.update(paths)
        unseen = (path for path in paths if not self._trees.leaf(now.tree, path))
        earlier = self._workspace.scanner.disk.entries(unseen)
        update = {
            "base": state.base.model_copy(update={"tree": self._trees.patch(base, earlier)}),
            "last": now.model_copy(update={"tree": self._trees.patch(now.tree, earlier)}),
            "details": details.save(self._trees.store),
        }
        return state.model_copy(update=update)

    def _snapshot(
        self, state: TrackerState, details: TrackerDetails
    ) -> tuple[Snapshot, dict[str, Difference], Scan]:
        """A snapshot with the ignored files that count, how it differs, and the bare scan."""
        scanner = self._workspace.scanner
        scan = scanner.scan(ignored=True)
        self._rules = self._rules or StartingRules(self._workspace, details.ignore_rules)
        fresh, left_out = self._rules.find_newly_ignored(scan.ignored)
        details.left_out = left_out - set(details.ignored_at_start)
        found = self._trees.compare(state.last.tree, scan.snapshot.tree)
        # A file that left the listing may only have become ignored.
        missing = [
            path
            for path, difference in found.items()
            if not difference.new
            if not file_names.is_covered(path, left_out) or self._trees.leaf(state.base.tree, path)
        ]
        protected = self._workspace.protected_files.files(scan.ignored, state.began_ns)
        extra = scanner.disk.entries({*fresh, *missing, *protected, *details.written})
        tree = self._trees.patch(scan.snapshot.tree, extra)
        if tree != scan.snapshot.tree:
            found = self._trees.compare(state.last.tree, tree)
        return scan.snapshot.model_copy(update={"tree": tree}), found, scan

    def _add_older_files(
        self,
        base: str,
        found: Mapping[str, Difference],
        state: TrackerState,
        details: TrackerDetails,
    ) -> str:
        """Sets apart the files that only came into sight: un-ignored, or moved from out of it."""
        added = [path for path, d in found.items() if not d.old and path not in details.written]
        hidden = set(details.ignored)
        moved = {d.old.oid for d in found.values() if d.old}
        older = {}
        for path, status in disk.stat_paths(self._workspace.root, added):
            entry = found[path].new
            if not (status and entry) or self._trees.leaf(base, path):
                continue
            if file_names.is_covered(path, hidden):
                if status.st_ctime_ns < state.began_ns:
                    older[path] = entry
                else:
                    details.undeletable.add(path)
            elif status.st_mtime_ns < state.began_ns and entry.oid not in moved:
                details.undeletable.add(path)
        if older:
            details.notes.append(
                f"No longer ignored, and not changed: {file_names.format_names(older)}."
            )
        return self._trees.patch(base, older)

    def _relative(self, writes: Sequence[str]) -> list[str]:
        root = self._workspace.root
        files = (Path(os.path.realpath(root / path)) for path in writes)
        inside = (file.relative_to(root) for file in files if root in file.parents)
        return [
            file_names.to_name(os.fsencode(path)) for path in inside if ".git" not in path.parts
        ]

    def describe(self, state: TrackerState) -> ChangeSet:
        """The agent's change as `state` has it, ready for review."""
        workspace = self._workspace
        details = TrackerDetails.load(self._trees.store, state)
        workspace.secret_lines.known |= details.secret_lines
        files, notes = workspace.differ.between(state.base.tree, state.last.tree)
        ignored = {*details.ignored, *details.ignored_at_start}
        for file in files:
            file.uncertain = not details.uncertain.isdisjoint((file.path, file.old_path))
            if file_names.is_covered(file.path, ignored) and workspace.protected_files.denies(
                file.path
            ):
                file.content, file.hunks = "secret", []
        hooks = sorted(path.removeprefix("hooks/") for path in details.hooks_changed)
        notes += [f"The git hook {name} was changed, moved or removed." for name in hooks]
        return ChangeSet(
            before=state.base,
            after=state.last,
            files=files,
            commits=summarize_commits(details.commits),
            transient=find_transient_edits(workspace, details.commits, files, state.base.tree),
            notes=list(
                dict.fromkeys(
                    details.notes + notes + tool_folders.describe_left_out(details.left_out)
                )
            ),
            hooks=hooks,
        )
