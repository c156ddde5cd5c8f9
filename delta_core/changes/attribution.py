"""Compares the workspace with the last snapshot, and decides who changed each file.

1. An edit during one agent's working step, or to a path that its call names, is that agent's.
2. An edit with no step open and no job running is the user's, and joins the baseline.
3. What git brought from other people's commits joins the baseline.
4. All else is uncertain: it is reviewed, and undone only on request. That includes the user's
   further edits once they have altered or moved the agent's work, since they could move it again.
"""

import os
import time
from collections.abc import Mapping, Sequence
from itertools import chain

from delta_core.base.git import file_names
from delta_core.base.git.file_names import is_outside
from delta_core.changes.baseline import Baseline
from delta_core.changes.details import TrackerDetails
from delta_core.changes.extra_paths import ExtraPaths
from delta_core.changes.ignored_files import IgnoredFiles, Writer
from delta_core.changes.ignores import StartingRules, record_rules
from delta_core.changes.lines import AgentLines, read_difference
from delta_core.changes.ref_changes import find_surviving_head, live_tips, read_refs
from delta_core.changes.repo_events import Author, RepoEventRecorder, note_start
from delta_core.changes.rescue import Rescuer, find_edited_converted_files
from delta_core.changes.snapshot_scope import SnapshotScope
from delta_core.changes.snapshots import disk
from delta_core.changes.snapshots.scanner import Scan
from delta_core.changes.snapshots.trees import LINK, Difference
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.timeline import Edit, OpenChange, Timeline
from delta_core.changes.tracker_state import OpenStep, TrackerState

Found = dict[str, Difference]


def take_baseline(workspace: Workspace) -> TrackerState:
    """Takes the first snapshot, and returns the state of a change that is still empty. Blocks."""
    trees, began = workspace.trees, time.time_ns()
    scan = workspace.scanner.scan(ignored=True)
    leaves = trees.leaves(scan.snapshot.tree)
    listed = list(leaves)
    details = TrackerDetails(
        ignore_rules=record_rules(workspace, listed, scan.ignored),
        ignored_at_start=scan.ignored,
        ignored=scan.ignored,
        links={path for path, entry in leaves.items() if entry.mode == LINK},
        edited_by_user=find_edited_converted_files(workspace, scan.snapshot.head, listed),
        secret_lines=workspace.secret_lines.learn(listed + scan.ignored),
    )
    note_start(workspace, scan, details)
    IgnoredFiles(workspace, details).add(scan.ignored)
    linked = ExtraPaths(workspace, details).list_linked_files()
    details.targets = set(linked)
    extra = [*workspace.protected_files.files(scan.ignored), *chain(*linked.values())]
    tree = trees.patch(scan.snapshot.tree, workspace.scanner.disk.entries(extra))
    start = scan.snapshot.model_copy(update={"tree": tree})
    return TrackerState(base=start, last=start, began_ns=began, details=details.save(trees.store))


def continue_after(workspace: Workspace, ended: TrackerState) -> TrackerState:
    """The state of a change that starts where `ended` stopped, if the agent may have gone on."""
    details = TrackerDetails.load(workspace.store, ended)
    details.forget_work()
    return TrackerState(
        base=ended.last,
        last=ended.last,
        began_ns=ended.began_ns,
        details=details.save(workspace.store),
        background=True,
    )


class Interval:
    """The time since a change's last snapshot. `record` writes what happened into the details."""

    def __init__(
        self,
        workspace: Workspace,
        timeline: Timeline,
        changes: Mapping[str, OpenChange],
        state: TrackerState,
        details: TrackerDetails,
        steps: Sequence[OpenStep],
        *,
        only_looks: bool,
    ) -> None:
        """`changes` are the timeline's open ones, and `steps` were open for all of this time.

        With `only_looks`, the result is not stored, so no copies are made.
        """
        self._only_looks = only_looks
        self._workspace, self._trees, self._timeline = workspace, workspace.trees, timeline
        self._state, self._details, self._steps = state, details, steps
        own = changes.get(state.conversation)
        self._since_ns = own.at_ns if own else state.began_ns
        self._other_steps: list[OpenStep] = []
        for change in changes.values():
            if change is not own:
                self._other_steps += change.list_live_steps()
        self._is_idle = not (steps or state.stepping or state.background)
        """The agent had no step open and no job running."""
        live = {step.name for step in steps}
        self._is_watched = bool(state.steps) and all(step.name in live for step in state.steps)
        """Steps were open, and none of them crashed."""
        self._lapsed_ns: int | None = None
        """When the steps of an agent that gives no sign of life stopped counting, if they have."""
        # Only the conversation itself can tell whether its job is still running.
        may_lapse = only_looks if state.background else bool(state.steps)
        if may_lapse and not steps and own and own.step_expiry_ns < time.time_ns():
            self._lapsed_ns = own.step_expiry_ns
        self.edits: list[Edit] = []
        """The edits that may be the agent's, for the timeline."""

    def record(self, rules: StartingRules, written: Sequence[str]) -> tuple[Scan, str]:
        """Takes a snapshot, and returns it with the new baseline.

        `written` are files that the agent reports having edited, where it gave no notice before.
        """
        workspace, state, details = self._workspace, self._state, self._details
        views = {*details.followed_worktrees.values(), *details.list_new_repositories()}
        scope = SnapshotScope(workspace, state, details)
        scan, found = scope.take_snapshot(rules, written, by_user=self._is_idle)
        start = self._follow_ignored_files(scan, scope, found)
        base = Baseline(self._trees, details, start, scan.snapshot.tree)
        lines = AgentLines(workspace, self._timeline, state, details)
        others = self._list_others_edits(found)
        _absorb_edits_made_for_user(found, base, others)

        by_user = self._select_users_edits(found)
        author = self._find_author(scan, all_by_user=len(by_user) == len(found))
        doubtful = self._take_users_edits(by_user, base)
        unsorted = {path: edit for path, edit in found.items() if path not in by_user}
        doubtful_edits = {path: found[path] for path in doubtful}
        scope.absorb_older_files(base, unsorted | doubtful_edits)
        if author != "user":
            doubtful |= self._sort_by_steps(unsorted, base, others)
        details.edited_by_user |= by_user.keys() | doubtful
        details.written |= scope.late

        heads = {f"{path}/": commit for path, commit in details.inner_heads.items()}
        recorder = RepoEventRecorder(workspace, state, details, scan, base, lines, author)
        stashed = recorder.follow(self._lapsed_ns)
        for path in views - {*details.followed_worktrees.values(), *details.other_repositories}:
            base.drop_folder(path)
        if details.reworked and (found or recorder.has_moved):
            scope.follow_into_worktrees(scan, base, lines)
        if author != "user" and not self._only_looks:
            head = find_surviving_head(
                workspace.repository, state.last, scan.snapshot, details.refs
            )
            rescuer = Rescuer(workspace, details, self._timeline, unsorted, state.conversation)
            moved = rescuer.rescue({"": head, **heads}, doubtful - stashed.keys(), stashed)
            self._list_edits(unsorted, base, unproven=doubtful | moved | stashed.keys())
            # Lines that someone else put in an uncertain file are in no baseline, so undo could
            # not put them back. The file to which the agent moves them is uncertain too.
            if doubtful or stashed or not details.uncertain.isdisjoint(found):
                doubtful |= moved
        details.uncertain.update(filter(base.differs, doubtful | stashed.keys()))
        return scan, base.tree

    def _follow_ignored_files(self, scan: Scan, scope: SnapshotScope, found: Found) -> str:
        """Adds the ignored code that the agent wrote to `scan` and `found`. Returns the base."""
        state, trees = self._state, self._trees
        if self._only_looks:
            return state.base.tree
        code = IgnoredFiles(self._workspace, self._details).record(
            scope.list_ignored(scan),
            (state.last.tree, scan.snapshot.tree),
            self._find_ignored_files_writer,
            state.began_ns,
        )
        now = self._workspace.scanner.disk.entries(code)
        scan.snapshot.tree = trees.patch(scan.snapshot.tree, now)
        earlier = {}
        for path, entry in now.items():
            found[path] = Difference(code[path].old, entry)
            earlier[path] = trees.leaf(state.base.tree, path) or code[path].old
        return trees.patch(state.base.tree, earlier)

    def _find_ignored_files_writer(self, path: str) -> Writer:
        if self._is_idle or not (self._may_write_anywhere() or _is_named_by(self._steps, path)):
            return "someone else"
        # An outside agent's whole turn is one step, which is too long to rule the user out.
        is_named = path in self._details.named_by_call
        is_gone = not os.path.lexists(file_names.on_disk(self._workspace.root, path))
        is_vague = self._state.background and not (is_named or is_gone)
        return "agent" if self._is_agents_edit(path) and not is_vague else "uncertain"

    def _may_write_anywhere(self) -> bool:
        """Whether the agent may have changed files that no step names."""
        runs_programs = any(step.runs_programs for step in self._steps)
        return runs_programs or self._state.background or not self._is_watched

    def _list_others_edits(self, found: Found) -> list[Edit]:
        """What others have put on the timeline meanwhile about the files that changed."""
        if not found:
            return []
        edits: list[Edit] = []
        for row in self._timeline.read_since(self._since_ns):
            if row.conversation != self._state.conversation:
                edits += [edit for edit in row.edits if edit.path in found]
        return edits

    def _select_users_edits(self, found: Found) -> Found:
        """The edits that were made with no step open and no job running."""
        if self._is_idle:
            return dict(found)
        if self._lapsed_ns is None:
            return {}
        root = self._workspace.root
        statuses = dict(disk.stat_paths(root, found))
        late = {}
        for path, edit in found.items():
            if status := statuses.get(path):
                changed_ns = status.st_ctime_ns
            else:
                changed_ns = _find_removal_time(file_names.on_disk(root, path))
            if changed_ns > self._lapsed_ns:
                late[path] = edit
        return late

    def _find_author(self, scan: Scan, *, all_by_user: bool) -> Author:
        """Who caused what happened to the repository."""
        if self._is_idle:
            return "user"
        if self._is_watched and any(step.runs_programs for step in self._steps):
            return "agent"
        if self._lapsed_ns is None or not all_by_user:
            return "unknown"
        if not (repository := self._workspace.repository):
            return "user"
        known = live_tips(self._details.refs, self._state.last)
        tips = live_tips(read_refs(repository), scan.snapshot)
        early = repository.revisions(tips, known, f"--min-age={self._lapsed_ns // 10**9}")
        return "unknown" if early else "user"

    def _take_users_edits(self, edits: Found, base: Baseline) -> set[str]:
        """Merges the user's edits into the baseline, and returns the paths that stay out of it."""
        self._note_rework(edits, base)
        if self._details.reworked:
            return set(edits)
        return {path for path, edit in edits.items() if not base.absorb_edit(path, edit)}

    def _note_rework(self, edits: Found, base: Baseline) -> None:
        """Notes whether these edits, which may not be the agent's, could be moving its work."""
        details = self._details
        if edits and not details.reworked:
            details.reworked = base.loses_work(edits) or self._may_bring_work_back(edits, base)

    def _may_bring_work_back(self, edits: Found, base: Baseline) -> bool:
        """Whether git has work of the agent's that the files lack, and these edits may restore."""
        details, repository = self._details, self._workspace.repository
        paths = set(details.list_staged_edits())
        commit_ids = []
        for commit in details.list_work_in_git():
            if commit.paths:
                paths.update(commit.paths)
                commit_ids.append(commit.id)
        if any(base.leaf(path) == edits[path].old for path in paths & edits.keys()):
            return True
        if any(copy.paths for copy in details.nested_copies):
            return True
        heads = list(filter(None, [self._state.last.head, *details.inner_heads.values()]))
        return bool(repository and repository.revisions(commit_ids, heads, "-1"))

    def _sort_by_steps(self, edits: Found, base: Baseline, others: list[Edit]) -> set[str]:
        """Moves other agents' edits into the baseline. Returns the paths with no sure author."""
        doubtful = {path for path in edits if not self._is_agents_edit(path)}
        for edit in others:
            if edit.path not in edits or edit.proof == "user":
                continue
            if edit.proof != "none" or not _is_named_by(self._steps, edit.path):
                doubtful.add(edit.path)
        self._note_rework({path: edits[path] for path in doubtful}, base)
        if self._details.reworked:
            return doubtful
        may_write_anywhere = self._may_write_anywhere()
        for edit in others:
            is_theirs = edit.proof == "edit tool" or (
                edit.proof == "command" and not may_write_anywhere
            )
            if is_theirs and edit.path in edits and not _is_named_by(self._steps, edit.path):
                base.absorb_edit(edit.path, read_difference(edit))
        return doubtful

    def _is_agents_edit(self, path: str) -> bool:
        """Whether the open steps show that the agent changed this file."""
        if not self._is_watched or _is_named_by(self._other_steps, path, kind="editing"):
            return False
        if _is_named_by(self._steps, path):
            return True
        is_working = any(step.kind == "working" for step in self._steps)
        if not is_working or any(step.runs_programs for step in self._other_steps):
            return False
        # Anyone may edit in a place outside the project that only an earlier command named.
        details = self._details
        for folder in details.other_repositories:
            if path.startswith(f"{folder}/"):
                return _works_in_folder(self._steps, f"{folder}/")
        if not is_outside(path) or path not in details.named or path in details.written:
            return True
        places = details.list_worktree_folders() | {f"{target}/" for target in details.targets}
        return file_names.is_covered(f"{path}/", places)

    def _list_edits(self, edits: Found, base: Baseline, unproven: set[str]) -> None:
        for path, (old, new) in edits.items():
            if not base.differs(path):
                continue
            if path in unproven:
                self.edits.append(Edit(path, old, new, "none"))
            elif _is_named_by(self._steps, path, kind="editing"):
                self.edits.append(Edit(path, old, new, "edit tool"))
            else:
                self.edits.append(Edit(path, old, new, "command"))


def _is_named_by(steps: Sequence[OpenStep], path: str, kind: str | None = None) -> bool:
    """Whether one of the steps, or one of that `kind`, has the file among its paths."""
    return any(path in step.paths and kind in (None, step.kind) for step in steps)


def _works_in_folder(steps: Sequence[OpenStep], folder: str) -> bool:
    """Whether one of the steps runs in the folder, or names it or something in it."""
    for step in steps:
        for path in step.paths:
            if f"{path}/".startswith(folder):
                return True
    return False


def _find_removal_time(file: str) -> int:
    """The latest time at which a file can have been removed: when its folder last changed."""
    folder = os.path.dirname(file)
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    return os.stat(folder).st_ctime_ns


def _absorb_edits_made_for_user(found: Found, base: Baseline, others: list[Edit]) -> None:
    """Moves the edits that Delta made for the user out of `found`, and into the baseline."""
    for edit in others:
        path, seen, made = edit.path, found.get(edit.path), read_difference(edit)
        if edit.proof != "user" or not seen:
            continue
        if seen.old != made.old and seen.new != made.new:
            continue
        if base.absorb_edit(path, made) and seen.old == made.old:
            found[path] = Difference(made.new, seen.new)
            if seen.new == made.new:
                del found[path]
