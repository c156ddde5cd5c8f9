"""Follows one change of the agent's, step by step."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from delta_core.base.cancellation import run_uninterrupted
from delta_core.base.schema.changes import ChangeSet
from delta_core.changes.attribution import Attributor
from delta_core.changes.describing import describe_change
from delta_core.changes.reach import is_outside
from delta_core.changes.snapshots.limits import Oversized
from delta_core.changes.snapshots.trees import TreeEntry
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker_state import Intent, OpenStep, StepKind, TrackerState

_COMMAND_KEPT = 2_000


class Tracker:
    """Follows one change. All that it knows is in `state`, so another process can go on from it."""

    def __init__(
        self,
        workspace: Workspace,
        state: TrackerState,
        save: Callable[[TrackerState], None] | None,
    ) -> None:
        """With no `save`, it only looks at a change that another conversation may be running."""
        self.state = state
        self._workspace = workspace
        self._save = save
        self._attributor = Attributor(workspace, only_looks=save is None)
        self._lock = asyncio.Lock()
        self._running: set[str] = set()
        """The steps that a `with` block of this object will end."""
        self._background = False

    @classmethod
    async def begin(
        cls,
        workspace: Workspace,
        save: Callable[[TrackerState], None],
        after: TrackerState | None = None,
    ) -> "Tracker":
        """Takes the baseline snapshot. `save` is called with this state and every later one.

        `after` is a change that ended with a job running. Its last snapshot is then the baseline.
        """
        attributor = Attributor(workspace)
        begin = partial(attributor.begin_after, after) if after else attributor.begin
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

    async def begin_step(
        self, name: str, kind: StepKind = "working", intent: Intent | None = None
    ) -> None:
        """Opens a step, which stays open until this process or another calls `end_step(name)`.

        If a step of that name is still open, its end was missed, and it counts as crashed.
        """
        intent = intent or Intent()
        async with self._lock:
            before = [step for step in self._list_live_steps() if step.name != name]
            step = OpenStep(
                name=name,
                kind=kind,
                writes=list(intent.writes),
                command=intent.command[:_COMMAND_KEPT],
                began_ns=time.time_ns(),
                ends_with_process=name in self._running,
            )
            await self._record(before, [*before, step], intent)

    def continue_step(self, name: str, writes: Sequence[str] = (), command: str = "") -> None:
        """Vouches for a step that spans processes. To any that doesn't, it counts as crashed.

        Call it before `begin_step`, and in the process that goes on with the step. `writes` and
        `command` are what the agent has reported doing in it meanwhile.
        """
        self._running.add(name)
        update = {"writes": list(writes), "command": command[-_COMMAND_KEPT:]}
        steps = [s.model_copy(update=update) if s.name == name else s for s in self.state.steps]
        self.state = self.state.model_copy(update={"steps": steps})

    async def rewind(self, earlier: Mapping[str, TreeEntry | None]) -> None:
        """Puts earlier versions of files in a new change's baseline, as edits of unknown author."""
        tree = await asyncio.to_thread(self._workspace.trees.patch, self.state.base.tree, earlier)
        start = self.state.base.model_copy(update={"tree": tree})
        self.state = self.state.model_copy(update={"base": start, "last": start, "stepping": True})
        await self.update()

    async def end_step(self, name: str, written: Sequence[str] = ()) -> list[str]:
        """Closes a step, and returns the paths that changed during it.

        `written` are files that the agent reports having edited, where it gave no notice before.
        """
        async with self._lock:
            steps = self._list_live_steps()
            if name not in (step.name for step in steps):
                # The step's beginning was missed, so nothing shows who made the latest edits.
                self.state = self.state.model_copy(update={"stepping": True})
            # If recording fails, the saved state keeps the step, which then counts as crashed.
            self._running.discard(name)
            await self._record(steps, [s for s in steps if s.name != name], None, written)
            state = self.state
        start = next((step.start for step in steps if step.name == name), state.last.tree)
        return await asyncio.to_thread(self._list_changed, start, state)

    def _list_changed(self, start: str, state: TrackerState) -> list[str]:
        """What differs from the tree `start`, except files elsewhere that only came into view."""
        trees = self._workspace.trees
        return [
            path
            for path, (old, new) in trees.compare(start, state.last.tree).items()
            if old or not is_outside(path) or trees.leaf(state.base.tree, path) != new
        ]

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

        self._running.add(name)
        try:
            await self.begin_step(name, kind, intent)
        except BaseException:
            self._running.discard(name)
            raise
        try:
            yield touched
        finally:
            await run_uninterrupted(leave())

    async def update(self, intent: Intent | None = None) -> TrackerState:
        """Records what has changed by now. `intent` is the next call within an open step."""
        async with self._lock:
            during = self._list_live_steps()
            writes = list(intent.writes) if intent else []
            after = [step.model_copy(update={"writes": step.writes + writes}) for step in during]
            await self._record(during, after, intent)
            return self.state

    async def amend(self, amend: Callable[[TrackerState], TrackerState]) -> None:
        """Replaces the state with what `amend`, which may block, makes of it."""
        async with self._lock:
            state = await asyncio.to_thread(amend, self.state)
            self._save_if_changed(state.model_copy(update={"background": self._background}))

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

    def _list_live_steps(self) -> list[OpenStep]:
        return [s for s in self.state.steps if not s.ends_with_process or s.name in self._running]

    async def _record(
        self,
        during: list[OpenStep],
        after: list[OpenStep],
        intent: Intent | None,
        written: Sequence[str] = (),
    ) -> None:
        """Updates the state. `during` were open since the last snapshot, and `after` stay open."""
        state = await asyncio.to_thread(
            self._attributor.update, self.state, during, after, intent, written
        )
        self._save_if_changed(state.model_copy(update={"background": self._background}))

    def _save_if_changed(self, state: TrackerState) -> None:
        if state != self.state:
            if self._save:
                self._save(state)
            self.state = state
