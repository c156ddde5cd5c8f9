"""Snapshots around an agent's calls, and records them as evidence."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from delta_core.bash.test_commands import mostly_waits
from delta_core.journal.entries import StepTaken
from delta_core.runtime.runtime import Bench
from delta_core.schema.activity import Step
from delta_core.schema.tool_calls import Action, Outcome

_OUTPUT_KEPT = 1500


class StepRecorder:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self.answering = False
        """While answering, a command that changes no file needs no review."""

    @asynccontextmanager
    async def watching(
        self, writes: Sequence[str] = (), command: str = ""
    ) -> AsyncIterator[list[str]]:
        """On any exit, the list holds the paths that changed."""
        tracker = await self._bench.pending.begin(self._bench.project.bar)
        waiting = command if await asyncio.to_thread(mostly_waits, command) else ""
        async with tracker.step(writes, waiting=waiting) as touched:
            try:
                yield touched
            finally:
                self._bench.pending.note_jobs()

    def begin(self, action: Action) -> None:
        """If Delta is killed while a command runs, the next review still learns of it."""
        if action.kind == "execute":
            step = Step(command=action.script, output="[Delta was stopped while this ran]")
            self._bench.channel.record(StepTaken(step=step, acted=not self.answering, running=True))

    def record(self, action: Action, outcome: Outcome, changed: list[str], changes: bool) -> None:
        """`changes` says that the call was no mere read."""
        command = action.script if action.kind == "execute" else ""
        if action.kind == "edit" and not changed and not outcome.failed:
            # No snapshot shows an edit outside the workspace, so it is reviewed as a command.
            outside = [path for path in action.paths if self.from_root(path).startswith("../")]
            command = f"{action.tool} {outside[-1]}" if outside else ""
        if command or changed:
            output = outcome.text[-_OUTPUT_KEPT:] if command else ""
            step = Step(
                command=command, exit_code=outcome.exit_code, output=output, changed=changed
            )
            acted = bool(command) and not self.answering and changes
            self._bench.channel.record(StepTaken(step=step, acted=acted))

    def from_root(self, path: str) -> str:
        return os.path.relpath(path, self._bench.workspace.root)
