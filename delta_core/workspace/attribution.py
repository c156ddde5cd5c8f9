"""Looks at the workspace, and books what changed to the agent, the user, or neither for sure."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from delta_core.workspace import baseline, disk, names
from delta_core.workspace.changes import ChangeSet, Snapshot
from delta_core.workspace.commits import read_commits, shown, transient
from delta_core.workspace.history import Movement, live_tips, read_refs
from delta_core.workspace.ignores import StartingRules, record_rules
from delta_core.workspace.ledger import Details, Ledger, Refs
from delta_core.workspace.trees import Difference
from delta_core.workspace.workspace import Workspace

Author = Literal["agent", "user", "unknown"]


class Bookkeeper:
    """Everything here blocks, and returns a new ledger in place of changing the old one."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._trees = workspace.trees
        self._rules: StartingRules | None = None

    def begin(self) -> Ledger:
        began = time.time_ns()
        scan = self._workspace.scanner.scan(ignored=True)
        details = Details(
            ignore_rules=record_rules(self._workspace, scan),
            ignored_at_start=scan.ignored,
            ignored=scan.ignored,
            refs=read_refs(self._workspace.repository),
        )
        stored = details.stored(self._trees.store)
        return Ledger(base=scan.snapshot, last=scan.snapshot, began_ns=began, details=stored)

    def look(self, ledger: Ledger, author: Author, writes: Sequence[str] = ()) -> Ledger:
        """Books what changed since the last look, and starts to follow the files in `writes`."""
        details = Details.of(self._trees.store, ledger)
        now, found, ignored = self._snapshot(ledger, details)
        base = ledger.base.tree
        if author == "user":
            base = baseline.with_user_edits(self._trees, base, found, details)
        else:
            base = self._with_older_files(base, found, ledger, details)
        if author == "unknown":
            details.uncertain.update(found)
        refs = read_refs(self._workspace.repository)
        if refs != details.refs or (now.head, now.branch) != (ledger.last.head, ledger.last.branch):
            base = self._follow_history(base, ledger, now, refs, author, details)
        details.refs, details.ignored = refs, ignored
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
        self, ledger: Ledger, details: Details
    ) -> tuple[Snapshot, dict[str, Difference], list[str]]:
        """A snapshot with the ignored files that count, how it differs, and what git ignores."""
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
            if not names.covered(path, left_out) or self._trees.leaf(ledger.base.tree, path)
        ]
        extra = scanner.disk.entries({*fresh, *missing, *details.written})
        tree = self._trees.patched(scan.snapshot.tree, extra)
        if tree != scan.snapshot.tree:
            found = self._trees.compare(ledger.last.tree, tree)
        return scan.snapshot.model_copy(update={"tree": tree}), found, scan.ignored

    def _with_older_files(
        self, base: str, found: Mapping[str, Difference], ledger: Ledger, details: Details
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
            if names.covered(path, hidden):
                if status.st_ctime_ns < ledger.began_ns:
                    older[path] = entry
                else:
                    details.undeletable.add(path)
            elif status.st_mtime_ns < ledger.began_ns and entry.oid not in moved:
                details.undeletable.add(path)
        if older:
            details.notes.append(f"No longer ignored, and not changed: {names.listed(older)}.")
        return self._trees.patched(base, older)

    def _follow_history(
        self, base: str, ledger: Ledger, now: Snapshot, refs: Refs, author: Author, details: Details
    ) -> str:
        repository = self._workspace.repository
        if not repository:
            details.notes.append("The git repository was removed.")
            return base
        earlier = details.commits
        own = [commit.id for commit in earlier]
        gone = set(repository.revisions(own, live_tips(refs, now)))
        details.commits = [commit for commit in earlier if commit.id not in gone]
        if author == "user":
            return base
        began = ledger.began_ns // 10**9
        movement = Movement(repository, ledger.last, now, details.refs, refs, began, set(own))
        details.commits += read_commits(self._trees, repository, movement.made, copy=True)
        details.notes += movement.notes()
        if gone and not movement.made:
            ids = names.listed(oid[:10] for oid in own if oid in gone)
            details.notes.append(f"Commits of the agent's that are on no branch any more: {ids}.")
        if author == "unknown" and movement.made:
            ids = names.listed(oid[:10] for oid in movement.made)
            details.notes.append(f"Commits that may be the user's or the agent's: {ids}.")
        return baseline.with_arrivals(self._trees, base, movement, earlier, details)

    def _relative(self, writes: Sequence[str]) -> list[str]:
        root = self._workspace.root
        files = (Path(os.path.realpath(root / path)) for path in writes)
        inside = (file.relative_to(root) for file in files if root in file.parents)
        return [names.to_name(os.fsencode(path)) for path in inside if ".git" not in path.parts]

    def describe(self, ledger: Ledger) -> ChangeSet:
        differ = self._workspace.differ
        details = Details.of(self._trees.store, ledger)
        files, notes = differ.between(ledger.base.tree, ledger.last.tree)
        for file in files:
            file.uncertain = not details.uncertain.isdisjoint((file.path, file.old_path))
        if details.left_out:
            folders = names.listed(details.left_out)
            notes.append(f"Newly ignored and left out, as installed or generated: {folders}.")
        return ChangeSet(
            before=ledger.base,
            after=ledger.last,
            files=files,
            commits=shown(details.commits),
            transient=transient(differ, details.commits, files),
            notes=list(dict.fromkeys(details.notes + notes)),
        )
