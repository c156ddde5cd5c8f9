"""Snapshots around an agent's calls, and records them as evidence."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from delta_core.bash.test_commands import runs_tests_or_sleeps
from delta_core.journal.entries import StepTaken
from delta_core.journal.event_log import EventLog
from delta_core.runtime.active_project import ActiveProject
from delta_core.runtime.pending import PendingChange
from delta_core.schema.activity import Step
from delta_core.schema.tool_calls import Action, Outcome

_OUTPUT_KEPT = 1500


class StepRecorder:
    """Adds the agent's calls to the pending change."""

    def __init__(self, log: EventLog, project: ActiveProject, pending: PendingChange) -> None:
        self._log = log
        self._project = project
        self._pending = pending
        self.answering = False
        """While answering, a command that changes no file needs no review."""

    @asynccontextmanager
    async def watching(
        self, writes: Sequence[str] = (), command: str = ""
    ) -> AsyncIterator[list[str]]:
        """Takes snapshots around the block. On any exit, the list has the changed paths."""
        tracker = await self._pending.begin(self._project.current.standards)
        waiting = command if await asyncio.to_thread(runs_tests_or_sleeps, command) else ""
        async with tracker.step(writes, waiting=waiting) as touched:
            try:
                yield touched
            finally:
                self._pending.note_jobs()

    def begin(self, action: Action) -> None:
        """Records that a command starts, so that a review learns of it even if Delta is killed."""
        if action.kind == "execute":
            step = Step(command=action.script, output="[Delta was stopped while this ran]")
            self._log.record(StepTaken(step=step, acted=not self.answering, running=True))

    def record(self, action: Action, outcome: Outcome, changed: list[str], changes: bool) -> None:
        """Records a finished call for the reviewer. `changes` says that it was no mere read."""
        command = action.script if action.kind == "execute" else ""
        if action.kind == "edit" and not changed and not outcome.failed:
            # No snapshot shows an edit outside the workspace, so it is reviewed as a command.
            outside = [path for path in action.paths if self.from_root(path).startswith("../")]
            command = f"{action.tool} {outside[-1]}" if outside else ""
        if command or changed:
            output = outcome.text[-_OUTPUT_KEPT:] if command else ""
            step = Step(
                command=command,
                exit_code=outcome.exit_code,
                output=output,
                changed=changed,
                piped=list(outcome.piped),
            )
            acted = bool(command) and not self.answering and changes
            self._log.record(StepTaken(step=step, acted=acted))

    def from_root(self, path: str) -> str:
        return os.path.relpath(path, self._project.workspace.root)
