"""Compares the workspace with the last snapshot, and records who changed each file.

The rule has three outcomes. What is shown to be someone else's joins the baseline, and is neither
reviewed nor undone. What is shown to be the agent's is reviewed and undone. Everything else is
uncertain: it is reviewed, and undone only on request.
"""

import os
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain

from delta_core.base.git import file_names
from delta_core.base.storage import project_dir
from delta_core.changes.baseline import Baseline
from delta_core.changes.coverage import Coverage
from delta_core.changes.edit_log import EditLog, LoggedEdit
from delta_core.changes.ignored_file_losses import fingerprint_secret_files, note_losses
from delta_core.changes.ignores import StartingRules, record_rules
from delta_core.changes.lines import AgentLines
from delta_core.changes.reach import Reach, is_outside
from delta_core.changes.ref_changes import find_surviving_head
from delta_core.changes.repo_events import RepoEventRecorder, note_new_checkouts, note_start
from delta_core.changes.rescue import Rescuer, find_edited_converted_files
from delta_core.changes.snapshots.scanner import Scan
from delta_core.changes.snapshots.trees import LINK, Difference
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker_state import Intent, OpenStep, TrackerDetails, TrackerState
from delta_core.changes.user_edits import absorb_logged_user_edits


class Attributor:
    """Works out each next `TrackerState`.

    Every method blocks, and none alters the state it gets.
    """

    def __init__(self, workspace: Workspace, *, only_looks: bool = False) -> None:
        """With `only_looks`, it makes no copies and tells other conversations nothing."""
        self._workspace = workspace
        self._trees = workspace.trees
        self._log = EditLog(project_dir(workspace.root), read_only=only_looks)
        self._rules: StartingRules | None = None

    def begin(self) -> TrackerState:
        """Takes the baseline snapshot, and returns the state of a change that is still empty."""
        workspace, began = self._workspace, time.time_ns()
        self._log.trim()
        scan = workspace.scanner.scan(ignored=True)
        leaves = self._trees.leaves(scan.snapshot.tree)
        listed = list(leaves)
        details = TrackerDetails(
            ignore_rules=record_rules(workspace, listed, scan.ignored),
            ignored_at_start=scan.ignored,
            ignored=scan.ignored,
            links={path for path, entry in leaves.items() if entry.mode == LINK},
            edited_by_user=find_edited_converted_files(workspace, scan.snapshot.head, listed),
            secret_files=fingerprint_secret_files(workspace, scan.ignored),
            secret_lines=workspace.secret_lines.learn(listed + scan.ignored),
        )
        note_start(workspace, scan, details)
        linked = Reach(workspace, details).list_linked_files()
        details.targets = set(linked)
        extra = [*workspace.protected_files.files(scan.ignored), *chain(*linked.values())]
        tree = self._trees.patch(scan.snapshot.tree, workspace.scanner.disk.entries(extra))
        start = scan.snapshot.model_copy(update={"tree": tree})
        stored = details.save(self._trees.store)
        return TrackerState(base=start, last=start, began_ns=began, details=stored)

    def begin_after(self, ended: TrackerState) -> TrackerState:
        """The state of a change that starts where `ended` stopped, with a job still running."""
        details = TrackerDetails.load(self._trees.store, ended)
        details.forget_work()
        return TrackerState(
            base=ended.last,
            last=ended.last,
            began_ns=ended.began_ns,
            forks_ns=ended.forks_ns,
            details=details.save(self._trees.store),
            background=True,
        )

    def update(
        self,
        state: TrackerState,
        during: Sequence[OpenStep] = (),
        after: Sequence[OpenStep] = (),
        intent: Intent | None = None,
        written: Sequence[str] = (),
    ) -> TrackerState:
        """Records what changed since the last snapshot, while the steps `during` were open.

        The steps `after` are open from now on, and what `intent` names is followed from now on.
        `written` are files that the agent has edited without notice.
        """
        workspace, trees = self._workspace, self._trees
        if after:
            self._log.mark_step(state.owner, is_open=True)
        details = TrackerDetails.load(workspace.store, state)
        self._rules = self._rules or StartingRules(workspace, details.ignore_rules)
        interval = _Interval(workspace, self._log, state, details, during)
        scan, base = interval.record(self._rules, written)
        last = scan.snapshot.tree
        if intent:
            ahead = trees.patch(last, Reach(workspace, details).prepare(intent, scan))
            unseen = {path: d.new for path, d in trees.compare(last, ahead).items() if not d.old}
            base, last = trees.patch(base, unseen), trees.patch(last, unseen)
            note_new_checkouts(workspace, scan, details)
        details.ignored = scan.ignored
        details.secret_files = fingerprint_secret_files(workspace, scan.ignored)
        if not after:
            self._log.mark_step(state.owner, is_open=False)
        update = {
            "base": state.base.model_copy(update={"tree": base}),
            "last": scan.snapshot.model_copy(update={"tree": last}),
            "details": details.save(workspace.store),
            "steps": [step.model_copy(update={"start": step.start or last}) for step in after],
            "stepping": bool(after),
            "rescues": len(details.rescued),
        }
        return state.model_copy(update=update)


class _Interval:
    """The time since the last snapshot. `record` writes what happened in it into the details."""

    def __init__(
        self,
        workspace: Workspace,
        log: EditLog,
        state: TrackerState,
        details: TrackerDetails,
        steps: Sequence[OpenStep],
    ) -> None:
        self._workspace, self._trees, self._log = workspace, workspace.trees, log
        self._state, self._details, self._steps = state, details, steps
        self._commits = [*details.commits, *details.holders, *details.nested_holders]
        """The commits with the agent's lines, before any is found to be amended or dropped."""
        self._staged = list(details.list_staged_edits().values())
        self._is_users = not (steps or state.stepping or state.background)
        """The agent had no step open and no job running."""
        self._is_watched = bool(steps) and len(steps) == len(state.steps)
        """Steps were open, and none of them crashed."""

    def record(self, rules: StartingRules, written: Sequence[str]) -> tuple[Scan, str]:
        """Takes a snapshot, and returns it with the new baseline."""
        workspace, state, details = self._workspace, self._state, self._details
        worktrees = set(details.followed_worktrees.values())
        coverage = Coverage(workspace, state, details)
        scan, found = coverage.take_snapshot(rules, written, by_user=self._is_users)
        # Another conversation logs its edits before it closes its step, so this order misses none.
        is_crowded = self._log.has_other_open_step(state.owner)
        log = self._log.read() if found else []
        lines = AgentLines(workspace.store, lambda: self._list_agent_edits(scan.snapshot.tree))
        base = Baseline(self._trees, details, state.base.tree, scan.snapshot.tree)
        if not self._is_watched:
            details.edited_by_user.update(found)
        absorb_logged_user_edits(found, base, log, state.began_ns)
        if self._is_users:
            base.absorb_user_edits(found, lines)
        else:
            coverage.absorb_older_files(base, found)
            note_losses(workspace, details, scan.ignored, state.last.tree)
        details.written |= coverage.late
        heads = {f"{path}/": commit for path, commit in details.inner_heads.items()}
        stashed = RepoEventRecorder(
            workspace, state, details, scan, base, by_user=self._is_users, by_agent=self._is_watched
        ).follow(lines)
        for path in worktrees - set(details.followed_worktrees.values()):
            base.drop_folder(path)
        if not self._is_watched and self._may_have_lost_lines(found):
            coverage.follow_into_worktrees(scan, base, lines)
        if self._is_users:
            return scan, base.tree
        doubtful = self._find_doubtful(found, base, is_crowded) | stashed.keys()
        doubtful |= self._apply_claims(found, base, log)
        details.uncertain.update(filter(base.differs, doubtful))
        if not self._log.read_only:
            repository = workspace.repository
            head = find_surviving_head(repository, state.last, scan.snapshot, details.refs)
            rescuer = Rescuer(workspace, details, log, found)
            moved = rescuer.rescue({"": head, **heads}, doubtful - stashed.keys(), stashed)
            # Lines that the user put in an uncertain file are in no baseline, so undo could
            # not put them back. The file to which the agent moves them is uncertain too.
            if not details.uncertain.isdisjoint(found):
                details.uncertain.update(filter(base.differs, moved))
            changed = {path: d for path, d in found.items() if base.differs(path)}
            self._log_edits(changed, unproven=doubtful | moved)
        return scan, base.tree

    def _may_have_lost_lines(self, found: Mapping[str, Difference]) -> bool:
        """Whether a file of the agent's has changed, or a stash with its lines has gone."""
        stashes = {commit.id for commit in self._commits if commit.is_stash}
        return not stashes <= {holder.id for holder in self._details.holders} or any(
            d.old != self._trees.leaf(self._state.base.tree, path) for path, d in found.items()
        )

    def _find_doubtful(
        self, found: Mapping[str, Difference], base: Baseline, is_crowded: bool
    ) -> set[str]:
        """The changed files that the open steps do not show to be the agent's."""
        kinds = {step.kind for step in self._steps}
        if not self._is_watched:
            return set(found)
        if "working" in kinds and not is_crowded:
            # Anyone may edit a file outside the project that only an earlier command named.
            details = self._details
            places = {*details.list_worktree_folders(), *(f"{path}/" for path in details.targets)}
            elsewhere = filter(is_outside, details.named.intersection(found) - details.written)
            return {
                path
                for path in elsewhere
                if not (self._is_named(path) or file_names.is_covered(f"{path}/", places))
            }
        unnamed = {path for path in found if not self._is_named(path)}
        if kinds.isdisjoint(("working", "waiting")):
            return unnamed
        # A formatter that runs with the tests rewrites the agent's files without naming them.
        untouched = {path for path in unnamed if base.leaf(path) == found[path].old}
        return untouched - self._details.written

    def _apply_claims(
        self, found: Mapping[str, Difference], base: Baseline, log: Sequence[LoggedEdit]
    ) -> set[str]:
        """Returns the changed files that another conversation says its own agent changed."""
        since = min((step.began_ns for step in self._steps), default=self._state.began_ns)
        claimed = set()
        for edit in log:
            if edit.at_ns < since or self._state.owns(edit) or edit.path not in found:
                continue
            if edit.proof == "edit tool" and edit.path not in self._writes:
                base.absorb_edit(edit.path, edit.old, edit.new)
            if edit.proof != "none" or not self._is_named(edit.path):
                claimed.add(edit.path)
        return claimed

    @cached_property
    def _writes(self) -> set[str]:
        """The files that the open steps' edit tools write."""
        writes = (path for step in self._steps for path in step.writes)
        return set(Reach(self._workspace, self._details).relate(writes))

    def _is_named(self, path: str) -> bool:
        name = os.path.basename(path)
        commands = (step.command for step in self._steps if step.kind != "reading")
        return path in self._writes or any(name in command for command in commands)

    def _log_edits(self, changed: Mapping[str, Difference], unproven: set[str]) -> None:
        now, owner = time.time_ns(), self._state.owner
        self._log.append(
            LoggedEdit(
                now,
                owner,
                path,
                old,
                new,
                "none" if path in unproven else "edit tool" if path in self._writes else "command",
            )
            for path, (old, new) in changed.items()
        )

    def _list_agent_edits(self, now: str) -> tuple[list[Difference], list[Difference]]:
        """Every edit of the agent's in this change, and what the tree `now` has in their place."""
        trees, state = self._trees, self._state
        pending = trees.compare(state.base.tree, state.last.tree)
        own = (edit for edit in self._log.read() if state.owns(edit))
        made = [Difference(edit.old, edit.new) for edit in own if edit.is_stored(trees.store)]
        made += [*pending.values(), *self._staged]
        for commit in self._commits:
            made += trees.compare(commit.before, commit.after).values()
        return made, [Difference(d.old, trees.leaf(now, path)) for path, d in pending.items()]
