"""Follows one change of the agent's, step by step."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from delta_core.base.git.file_names import is_outside
from delta_core.base.git.repository import Repository
from delta_core.base.schema.changes import ChangeSet
from delta_core.base.storage import remember_checkout
from delta_core.base.tasks import run_uninterrupted
from delta_core.changes.attribution import Interval, continue_after, take_baseline
from delta_core.changes.describing import describe_change
from delta_core.changes.details import TrackerDetails
from delta_core.changes.extra_paths import ExtraPaths
from delta_core.changes.ignored_files import IgnoredFiles
from delta_core.changes.ignores import StartingRules
from delta_core.changes.lines import AgentLines
from delta_core.changes.places import list_named_paths
from delta_core.changes.repo_events import note_new_checkouts
from delta_core.changes.snapshots.limits import Oversized
from delta_core.changes.snapshots.trees import TreeEntry
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.timeline import OpenChange, Row, Timeline
from delta_core.changes.tracker_state import Intent, OpenStep, StepKind, TrackerState
from delta_core.changes.unreviewed_commits import UnreviewedCommits
from delta_core.shell.parse.test_commands import runs_tests_or_sleeps


def choose_step_kind(intent: Intent) -> StepKind:
    """The kind of step that a changing call is. Blocks."""
    if runs_tests_or_sleeps(intent.command):
        return "waiting"
    return "editing" if intent.writes else "working"


def _list_hooked_turn(change: OpenChange | None) -> set[str]:
    """The name of a hooked agent's open turn, which an undo by another process must leave open."""
    if change and change.status == "hooked":
        return {step.name for step in change.list_live_steps() if step.kind == "reading"}
    return set()


def _hold_commits(repository: Repository, commits: set[str]) -> None:
    UnreviewedCommits(lambda: repository).add(commits)


class _Plan(NamedTuple):
    """What a snapshot needs to know of the agent's steps."""

    during: list[OpenStep]
    """The steps that have been open since the last snapshot."""
    after: list[OpenStep]
    """The steps that are open from now on."""
    intent: Intent | None = None
    """The next call, whose files are followed from now on."""
    written: Sequence[str] = ()
    """Files that the agent has edited without notice."""


class Tracker:
    """Follows one change. Each state goes on the timeline, where another process can take it up."""

    def __init__(
        self,
        workspace: Workspace,
        state: TrackerState,
        save: Callable[[TrackerState], None] | None,
    ) -> None:
        """`save` is called with each new state.

        With None, the tracker only looks at a change that another conversation may be running.
        """
        self.state = state
        self._workspace = workspace
        self._save = save
        self._rules: StartingRules | None = None
        self._lock = asyncio.Lock()
        self._running: set[str] = set()
        """The names of the steps that this tracker has begun and not ended."""
        self._hooked_turn: set[str] = set()
        self._resumes_steps = False
        self._background = False
        self.only_edited: Sequence[str] = ()
        """The files of an outside agent's turn, if it has reported edits and no command.

        Its step then claims only these files, since the user may have saved any other.
        """
        self._holds_to_place: list[tuple[Repository, set[str]]] = []
        """New commits in other repositories, whose timelines must not be locked under this one."""

    @classmethod
    async def begin(
        cls,
        workspace: Workspace,
        save: Callable[[TrackerState], None],
        after: TrackerState | None = None,
        conversation: str = "",
    ) -> "Tracker":
        """Takes the baseline snapshot. `save` is called with this state and every later one.

        `after` is a change since whose end the agent may have worked. Its last snapshot is then
        the baseline. With no `conversation`, the change gets an id of its own.
        """

        def begin() -> TrackerState:
            timeline = Timeline(workspace.root)
            remember_checkout(workspace.root)
            with timeline.lock():
                state = continue_after(workspace, after) if after else take_baseline(workspace)
                state.conversation = conversation or os.urandom(4).hex()
                timeline.append(Row(conversation=state.conversation, status="pending", state=state))
            return state

        state = await asyncio.to_thread(begin)
        save(state)
        return cls(workspace, state, save)

    @property
    def background(self) -> bool:
        """Whether a job of the agent's may be writing between steps."""
        return self._background

    @background.setter
    def background(self, running: bool) -> None:
        self._background = running
        # Only the next update clears the saved flag: the job may have written before it ended.
        if running:
            self._save_if_changed(self.state.model_copy(update={"background": True}))

    def resume_steps(self) -> None:
        """Marks the steps that another process began as still running, and not as crashed."""
        self._resumes_steps = True

    async def begin_step(
        self, name: str, kind: StepKind = "working", intent: Intent | None = None
    ) -> None:
        """Opens a step. If one of that name is still open, its end was missed."""

        def begin(state: TrackerState) -> _Plan:
            before = [step for step in self._list_live_steps(state) if step.name != name]
            self._running.add(name)
            return _Plan(before, [*before, self._make_step(name, kind, intent)], intent)

        try:
            await self._record(begin)
        except BaseException:
            self._running.discard(name)
            raise

    async def end_step(self, name: str, written: Sequence[str] = ()) -> list[str]:
        """Closes a step, and returns the paths that changed during it.

        `written` are files that the agent reports having edited, where it gave no notice before.
        """
        starts: list[str] = []

        def end(state: TrackerState) -> _Plan:
            during = self._list_live_steps(state)
            starts.extend(step.start for step in during if step.name == name)
            # If recording fails, the saved state keeps the step, which then counts as crashed.
            self._running.discard(name)
            after = [step for step in during if step.name != name]
            return _Plan(during, after, None, written)

        state = await self._record(end)
        if not starts:
            return []
        return await asyncio.to_thread(self._list_changed, starts[0], state)

    async def end_unannounced_step(self, kind: StepKind, intent: Intent) -> None:
        """Records a call that the agent has reported only afterwards."""

        def end(state: TrackerState) -> _Plan:
            steps = self._list_live_steps(state)
            return _Plan([*steps, self._make_step("", kind, intent)], steps, None, intent.writes)

        await self._record(end)

    async def end_all_steps(self, written: Sequence[str] = ()) -> None:
        """Closes every step. `written` is as for `end_step`."""
        await self._record(lambda state: _Plan(self._list_live_steps(state), [], None, written))
        self._running.clear()

    async def note_gap(self, earlier: Mapping[str, TreeEntry | None] | None = None) -> None:
        """Makes all that has happened since the last snapshot uncertain, however long ago that was.

        `earlier` are versions of files to put in a new change's baseline, from before the gap.
        """

        def forget_steps(state: TrackerState) -> TrackerState:
            update: dict[str, object] = {"stepping": True, "steps": []}
            if earlier:
                tree = self._workspace.trees.patch(state.base.tree, earlier)
                update["base"] = update["last"] = state.base.model_copy(update={"tree": tree})
            return state.model_copy(update=update)

        await self.amend(forget_steps)

    def _list_changed(self, start: str, state: TrackerState) -> list[str]:
        """What differs from the tree `start`, except files elsewhere that only came into view."""
        trees, changed = self._workspace.trees, []
        for path, (old, new) in trees.compare(start, state.last.tree).items():
            came_into_view = not old and trees.leaf(state.base.tree, path) == new
            if not (is_outside(path) and came_into_view):
                changed.append(path)
        return changed

    @asynccontextmanager
    async def step(
        self,
        kind: StepKind = "working",
        intent: Intent | None = None,
        written: Sequence[str] = (),
    ) -> AsyncIterator[list[str]]:
        """Wraps a step that ends in this process. On any exit, the list holds the changed paths.

        `written` is passed to `end_step`, so the block may still add to it.
        """
        name, touched = os.urandom(4).hex(), list[str]()

        async def leave() -> None:
            touched.extend(await self.end_step(name, written))

        await self.begin_step(name, kind, intent)
        try:
            yield touched
        finally:
            await run_uninterrupted(leave())

    async def update(self, intent: Intent | None = None) -> TrackerState:
        """Records what has changed by now. `intent` is the next call within an open step."""

        def go_on(state: TrackerState) -> _Plan:
            during = self._list_live_steps(state)
            writes = self._make_step("", "editing", Intent(intent.writes)).paths if intent else []
            after = []
            for step in during:
                # A hooked agent's open turn has no part in what this process is about to write.
                paths = step.paths + writes if step.name in self._running else step.paths
                after.append(step.model_copy(update={"paths": paths}))
            return _Plan(during, after, intent)

        return await self._record(go_on)

    async def amend(self, amend: Callable[[TrackerState], TrackerState]) -> None:
        """Replaces the state with what `amend`, which may block, makes of it."""

        def make_row(_: Timeline, __: Mapping[str, OpenChange], state: TrackerState) -> Row:
            return Row(state=amend(state))

        await self._advance(make_row)

    async def has_agents_lines(self) -> bool:
        """Whether anything of the agent's own is left, in a change that someone has reworked."""
        return await asyncio.to_thread(self._has_agents_lines)

    def _has_agents_lines(self) -> bool:
        workspace, state = self._workspace, self.state
        details = TrackerDetails.load(workspace.store, state)
        found = workspace.trees.compare(state.base.tree, state.last.tree)
        if not details.reworked or details.commits or found.keys() - details.uncertain:
            return True
        lines = AgentLines(workspace, Timeline(workspace.root), state, details)
        copies = []
        for commit in details.list_work_in_git():
            copies.append(workspace.trees.compare(commit.before, commit.after))
        return any(map(lines.find_in, [found, *copies]))

    async def holds_work(self) -> bool:
        """Whether the change is not empty, even if it is too large to describe."""
        try:
            return not (await self.change()).empty
        except Oversized:
            return True

    async def change(self) -> ChangeSet:
        """The agent's change up to now."""
        return await asyncio.to_thread(describe_change, self._workspace, await self.update())

    async def describe_recorded(self) -> ChangeSet:
        """The change as the state has it, whatever has happened to the files since."""
        return await asyncio.to_thread(describe_change, self._workspace, self.state)

    @asynccontextmanager
    async def checkout(self) -> AsyncIterator[Path]:
        """The project's folder, for checks to run in. What they write joins the change."""
        async with self.step("waiting"):
            yield self._workspace.root

    def _list_live_steps(self, state: TrackerState) -> list[OpenStep]:
        """The open steps that are known to be running. Any other has crashed."""
        running = self._running | self._hooked_turn
        return [step for step in state.steps if self._resumes_steps or step.name in running]

    def _make_step(self, name: str, kind: StepKind, intent: Intent | None) -> OpenStep:
        paths = list_named_paths(self._workspace, intent) if intent else []
        return OpenStep(name=name, kind=kind, paths=paths)

    def _narrow_step(self, step: OpenStep) -> OpenStep:
        if step.kind != "working" or not self.only_edited:
            return step
        edit = self._make_step(step.name, "editing", Intent(list(self.only_edited)))
        return edit.model_copy(update={"paths": step.paths + edit.paths})

    async def _record(self, make_plan: Callable[[TrackerState], _Plan]) -> TrackerState:
        """Takes a snapshot, and sorts what has changed since the last one."""

        def make_row(
            timeline: Timeline, changes: Mapping[str, OpenChange], state: TrackerState
        ) -> Row:
            return self._take_snapshot(timeline, changes, state, make_plan(state))

        return await self._advance(make_row)

    async def _advance(
        self, make_row: Callable[[Timeline, Mapping[str, OpenChange], TrackerState], Row]
    ) -> TrackerState:
        """Has `make_row` go on from the latest state, and appends its row if that holds news."""

        def advance() -> TrackerState:
            timeline, state = Timeline(self._workspace.root), self.state
            lock = timeline.lock() if self._save else nullcontext()
            with lock:
                changes = timeline.read_open_changes()
                own = changes.get(state.conversation)
                latest = own.state if own else None
                if latest and latest.began_ns == state.began_ns:
                    has_job = latest.background or state.background
                    state = latest.model_copy(update={"background": has_job})
                self._hooked_turn = _list_hooked_turn(own)
                row = make_row(timeline, changes, state)
                assert row.state
                row.state = row.state.model_copy(update={"background": self._background})
                if self._save and row.state != latest:
                    row.conversation = state.conversation
                    timeline.append(row)
            while self._holds_to_place:
                _hold_commits(*self._holds_to_place.pop())
            return row.state

        async def advance_and_save() -> TrackerState:
            async with self._lock:
                self._save_if_changed(await asyncio.to_thread(advance))
                return self.state

        # The thread can't be stopped, and the journal must learn of the row that it appends.
        return await run_uninterrupted(advance_and_save())

    def _take_snapshot(
        self,
        timeline: Timeline,
        changes: Mapping[str, OpenChange],
        state: TrackerState,
        plan: _Plan,
    ) -> Row:
        workspace, trees = self._workspace, self._workspace.trees
        details = TrackerDetails.load(workspace.store, state)
        held_before = set(details.unreviewed).union(*details.inner_commits.values())
        self._rules = self._rules or StartingRules(workspace, details.ignore_rules)
        steps = list(map(self._narrow_step, plan.during))
        interval = Interval(
            workspace, timeline, changes, state, details, steps, only_looks=not self._save
        )
        scan, base = interval.record(self._rules, plan.written)
        last = scan.snapshot.tree
        details.ignored = scan.ignored
        if plan.intent:
            extra_paths = ExtraPaths(workspace, details)
            ahead = trees.patch(last, extra_paths.prepare(plan.intent, scan))
            unseen = {}
            for path, difference in trees.compare(last, ahead).items():
                if not difference.old:
                    unseen[path] = difference.new
            base, last = trees.patch(base, unseen), trees.patch(last, unseen)
            note_new_checkouts(workspace, scan, details)
            ignored_files = IgnoredFiles(workspace, details)
            ignored_files.add(extra_paths.list_ignored())
            ignored_files.expect(list_named_paths(workspace, plan.intent))
        if self._save:
            workspace.unreviewed_commits.add(details.unreviewed - held_before)
            for path in details.inner_commits.keys() & scan.heads.keys():
                new = set(details.inner_commits[path]) - held_before
                self._holds_to_place.append((scan.heads[path].repository, new))
        open_steps = []
        for step in plan.after:
            open_steps.append(step.model_copy(update={"start": step.start or last}))
        update = {
            "base": state.base.model_copy(update={"tree": base}),
            "last": scan.snapshot.model_copy(update={"tree": last}),
            "details": details.save(workspace.store),
            "steps": open_steps,
            "stepping": bool(plan.after),
            "rescues": len(details.rescued),
        }
        return Row(state=state.model_copy(update=update), edits=interval.edits)

    def _save_if_changed(self, state: TrackerState) -> None:
        if state != self.state:
            if self._save:
                self._save(state)
            self.state = state
