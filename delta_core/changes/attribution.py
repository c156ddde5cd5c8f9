"""Looks at the workspace, and books what changed to the agent, the user, or neither for sure."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from delta_core.changes import baseline
from delta_core.changes.commits import shown, transient
from delta_core.changes.ignored_file_losses import note_losses, secret_stamps
from delta_core.changes.ignores import StartingRules, record_rules
from delta_core.changes.repo_events import Follower, note_start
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
    """Everything here blocks, and returns a new ledger in place of changing the old one."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._trees = workspace.trees
        self._rules: StartingRules | None = None

    def begin(self) -> TrackerState:
        workspace, began = self._workspace, time.time_ns()
        scan = workspace.scanner.scan(ignored=True)
        listed = self._trees.paths(scan.snapshot.tree)
        details = TrackerDetails(
            ignore_rules=record_rules(workspace, listed, scan.ignored),
            ignored_at_start=scan.ignored,
            ignored=scan.ignored,
            secret_files=secret_stamps(workspace, scan.ignored),
            secret_lines=workspace.secret_lines.learn(listed + scan.ignored),
        )
        note_start(workspace, scan, details)
        guarded = workspace.scanner.disk.entries(workspace.protected_files.files(scan.ignored))
        tree = self._trees.patched(scan.snapshot.tree, guarded)
        start = scan.snapshot.model_copy(update={"tree": tree})
        stored = details.stored(self._trees.store)
        return TrackerState(base=start, last=start, began_ns=began, details=stored)

    def look(
        self, ledger: TrackerState, author: Author, writes: Sequence[str] = (), command: str = ""
    ) -> TrackerState:
        """Books what changed since the last look, and starts to follow the files in `writes`."""
        details = TrackerDetails.of(self._trees.store, ledger)
        now, found, scan = self._snapshot(ledger, details)
        base = ledger.base.tree
        if author == "user":
            base = baseline.with_user_edits(self._trees, base, found, details)
        else:
            base = self._with_older_files(base, found, ledger, details)
            note_losses(self._workspace, details, scan.ignored, ledger.last.tree)
        if author == "unknown":
            details.uncertain.update(found)
        elif author == "shared":
            untouched = (p for p, d in found.items() if self._trees.leaf(base, p) == d.old)
            unnamed = {path for path in untouched if os.path.basename(path) not in command}
            details.uncertain.update(unnamed - details.written)
        follower = Follower(self._workspace, ledger, details, now, base)
        follower.follow(scan, by_user=author == "user", sure=author != "unknown")
        base, details.ignored = follower.base, scan.ignored
        details.secret_files = secret_stamps(self._workspace, scan.ignored)
        paths = self._relative(writes)
        details.written.update(paths)
        unseen = (path for path in paths if not self._trees.leaf(now.tree, path))
        earlier = self._workspace.scanner.disk.entries(unseen)
        update = {
            "base": ledger.base.model_copy(update={"tree": self._trees.patched(base, earlier)}),
            "last": now.model_copy(update={"tree": self._trees.patched(now.tree, earlier)}),
            "details": details.stored(self._trees.store),
        }
        return ledger.model_copy(update=update)

    def _snapshot(
        self, ledger: TrackerState, details: TrackerDetails
    ) -> tuple[Snapshot, dict[str, Difference], Scan]:
        """A snapshot with the ignored files that count, how it differs, and the bare scan."""
        scanner = self._workspace.scanner
        scan = scanner.scan(ignored=True)
        self._rules = self._rules or StartingRules(self._workspace, details.ignore_rules)
        fresh, left_out = self._rules.newly_ignored(scan.ignored)
        details.left_out = left_out - set(details.ignored_at_start)
        found = self._trees.compare(ledger.last.tree, scan.snapshot.tree)
        # A file that left the listing may only have become ignored.
        missing = [
            path
            for path, difference in found.items()
            if not difference.new
            if not file_names.covered(path, left_out) or self._trees.leaf(ledger.base.tree, path)
        ]
        guarded = self._workspace.protected_files.files(scan.ignored, ledger.began_ns)
        extra = scanner.disk.entries({*fresh, *missing, *guarded, *details.written})
        tree = self._trees.patched(scan.snapshot.tree, extra)
        if tree != scan.snapshot.tree:
            found = self._trees.compare(ledger.last.tree, tree)
        return scan.snapshot.model_copy(update={"tree": tree}), found, scan

    def _with_older_files(
        self,
        base: str,
        found: Mapping[str, Difference],
        ledger: TrackerState,
        details: TrackerDetails,
    ) -> str:
        """Sets apart the files that only came into sight: un-ignored, or moved from out of it."""
        added = [path for path, d in found.items() if not d.old and path not in details.written]
        hidden = set(details.ignored)
        moved = {d.old.oid for d in found.values() if d.old}
        older = {}
        for path, status in disk.statuses(self._workspace.root, added):
            entry = found[path].new
            if not (status and entry) or self._trees.leaf(base, path):
                continue
            if file_names.covered(path, hidden):
                if status.st_ctime_ns < ledger.began_ns:
                    older[path] = entry
                else:
                    details.undeletable.add(path)
            elif status.st_mtime_ns < ledger.began_ns and entry.oid not in moved:
                details.undeletable.add(path)
        if older:
            details.notes.append(f"No longer ignored, and not changed: {file_names.listed(older)}.")
        return self._trees.patched(base, older)

    def _relative(self, writes: Sequence[str]) -> list[str]:
        root = self._workspace.root
        files = (Path(os.path.realpath(root / path)) for path in writes)
        inside = (file.relative_to(root) for file in files if root in file.parents)
        return [
            file_names.to_name(os.fsencode(path)) for path in inside if ".git" not in path.parts
        ]

    def describe(self, ledger: TrackerState) -> ChangeSet:
        workspace = self._workspace
        details = TrackerDetails.of(self._trees.store, ledger)
        workspace.secret_lines.known |= details.secret_lines
        files, notes = workspace.differ.between(ledger.base.tree, ledger.last.tree)
        ignored = {*details.ignored, *details.ignored_at_start}
        for file in files:
            file.uncertain = not details.uncertain.isdisjoint((file.path, file.old_path))
            if file_names.covered(file.path, ignored) and workspace.protected_files.denies(
                file.path
            ):
                file.content, file.hunks = "secret", []
        hooks = sorted(path.removeprefix("hooks/") for path in details.hooks_changed)
        notes += [f"The git hook {name} was changed, moved or removed." for name in hooks]
        return ChangeSet(
            before=ledger.base,
            after=ledger.last,
            files=files,
            commits=shown(details.commits),
            transient=transient(workspace, details.commits, files, ledger.base.tree),
            notes=list(dict.fromkeys(details.notes + notes + tool_folders.noted(details.left_out))),
            hooks=hooks,
        )
