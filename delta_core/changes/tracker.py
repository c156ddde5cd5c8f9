"""Follows one change of the agent's, step by step."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

from delta_core.base.cancellation import run_uninterrupted
from delta_core.changes.attribution import Attributor, Author
from delta_core.changes.tracker_state import TrackerState
from delta_core.schema.changes import ChangeSet
from delta_core.workspace.limits import Oversized
from delta_core.workspace.workspace import Workspace


class Tracker:
    """Follows one change.

    Edits during a step are the agent's, and those between steps the user's.
    """

    def __init__(
        self, workspace: Workspace, state: TrackerState, save: Callable[[TrackerState], None]
    ) -> None:
        self.state = state
        self._workspace = workspace
        self._save = save
        self._attributor = Attributor(workspace)
        self._lock = asyncio.Lock()
        self._steps = 0
        self._background = False

    @classmethod
    async def begin(cls, workspace: Workspace, save: Callable[[TrackerState], None]) -> "Tracker":
        """Takes the baseline snapshot. `save` is called with this state and every later one."""
        state = await asyncio.to_thread(Attributor(workspace).begin)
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

    def step(
        self, writes: Sequence[str] = (), *, waiting: str = ""
    ) -> AbstractAsyncContextManager[list[str]]:
        """Wraps a changing call. On any exit, the list holds the paths that changed.

        `waiting` is a command that takes long and writes little, so the user works on meanwhile.
        """
        return self._step("shared" if writes or waiting else "agent", writes, waiting)

    @asynccontextmanager
    async def _step(
        self, author: Author, writes: Sequence[str] = (), command: str = ""
    ) -> AsyncIterator[list[str]]:
        start = await self._update(writes, entering=True)
        touched: list[str] = []
        try:
            yield touched
        finally:
            await run_uninterrupted(self._leave(author, command, start, touched))

    async def holds_work(self) -> bool:
        """Whether the change is not empty, even if it is too large to describe."""
        try:
            return not (await self.change()).empty
        except Oversized:
            return True

    async def change(self) -> ChangeSet:
        """The agent's change up to now."""
        return await asyncio.to_thread(self._attributor.describe, await self._update())

    async def describe_recorded(self) -> ChangeSet:
        """The change as the state has it, whatever has happened to the files since."""
        return await asyncio.to_thread(self._attributor.describe, self.state)

    @asynccontextmanager
    async def checkout(self) -> AsyncIterator[Path]:
        """The project's folder, for checks to run in. What they write joins the change."""
        async with self._step("shared"):
            yield self._workspace.root

    async def _update(self, writes: Sequence[str] = (), *, entering: bool = False) -> TrackerState:
        async with self._lock:
            state = await asyncio.to_thread(
                self._attributor.update, self.state, self._author(), writes
            )
            self._save_with_flags(state, stepping=entering or self._steps > 0)
            if entering:
                self._steps += 1
            return self.state

    async def _leave(
        self, author: Author, command: str, start: TrackerState, touched: list[str]
    ) -> None:
        async with self._lock:
            # If the update fails, the state still says "stepping", so the next one is uncertain.
            self._steps -= 1
            author = "agent" if self._steps else author
            state = await asyncio.to_thread(
                self._attributor.update, self.state, author, (), command
            )
            self._save_with_flags(state, stepping=self._steps > 0)
        compare = self._workspace.trees.compare
        touched += await asyncio.to_thread(compare, start.last.tree, state.last.tree)

    def _author(self) -> Author:
        if self._steps:
            return "agent"
        return "unknown" if self.state.stepping or self.state.background else "user"

    def _save_with_flags(self, state: TrackerState, *, stepping: bool) -> None:
        self._save_if_changed(
            state.model_copy(update={"stepping": stepping, "background": self._background})
        )

    def _save_if_changed(self, state: TrackerState) -> None:
        if state != self.state:
            self._save(state)
            self.state = state
