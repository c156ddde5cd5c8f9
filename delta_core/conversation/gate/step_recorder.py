"""Snapshots around an agent's calls, and records them as evidence."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from delta_core.base.schema.activity import STEP_OUTPUT_CHARS, Step
from delta_core.base.schema.tool_calls import Action, Outcome
from delta_core.base.secrets import redact
from delta_core.changes.tracker import choose_step_kind
from delta_core.changes.tracker_state import Intent, StepKind
from delta_core.conversation.active_project import ActiveProject
from delta_core.conversation.journal.entries import StepTaken
from delta_core.conversation.journal.event_log import EventLog
from delta_core.conversation.pending import PendingChange


class StepRecorder:
    """Adds the agent's calls to the pending change."""

    def __init__(self, log: EventLog, project: ActiveProject, pending: PendingChange) -> None:
        self._log = log
        self._project = project
        self._pending = pending
        self._written: list[str] = []
        """The files that the agent has edited in the running turn."""
        self._has_run_program = False
        """Whether an outside agent has made a changing call in its turn that is no edit."""
        self.answering = False
        """While answering, a command that changes no file needs no review."""

    @asynccontextmanager
    async def watch_call(self, action: Action) -> AsyncIterator[list[str]]:
        """Takes snapshots around a call. On any exit, the list has the changed paths."""
        intent = _read_intent(action)
        kind = await asyncio.to_thread(choose_step_kind, intent)
        async with self._watch(kind, intent) as touched:
            yield touched

    def watch_turn(
        self, has_jobs: Callable[[], bool], *, working: bool
    ) -> AbstractAsyncContextManager[list[str]]:
        """The same for an outside agent's turn. `working` is false while it answers or plans."""
        self._pending.outside_agent_has_jobs = has_jobs
        return self._watch("working" if working else "reading", Intent())

    async def expect(self, action: Action) -> None:
        """Follows what an outside agent's call is about to touch, which a snapshot may skip."""
        if tracker := self._pending.tracker:
            intent = _read_intent(action)
            # What has happened up to now is sorted before a command can claim it.
            edited = [*self._written, *intent.writes]
            tracker.only_edited = () if self._has_run_program else edited
            await tracker.update(intent)
        self._has_run_program |= action.kind != "edit"

    @asynccontextmanager
    async def _watch(self, kind: StepKind, intent: Intent) -> AsyncIterator[list[str]]:
        self._written, self._has_run_program = [], False
        tracker = await self._pending.begin(self._project.current.standards)
        tracker.only_edited = ()
        async with tracker.step(kind, intent, self._written) as touched:
            try:
                yield touched
            finally:
                self._pending.note_jobs()
                tracker.only_edited = () if self._has_run_program else self._written

    def begin(self, action: Action) -> None:
        """Records that a command starts, so that a review learns of it even if Delta is killed."""
        if action.kind == "execute":
            step = Step(
                command=action.script,
                output="[This is still running, or Delta was stopped while it ran]",
            )
            self._log.record(StepTaken(step=step, acted=not self.answering, running=True))

    def record(self, action: Action, outcome: Outcome, changed: list[str], changes: bool) -> None:
        """Records a finished call for the reviewer. `changes` says that it was no mere read."""
        command = action.script if action.kind == "execute" else ""
        if action.kind == "edit" and not outcome.failed:
            self._written += action.paths
        self._has_run_program |= changes and action.kind != "edit"
        if command or changed:
            output = redact(outcome.text)[-STEP_OUTPUT_CHARS:] if command else ""
            step = Step(
                command=command,
                exit_code=outcome.exit_code,
                output=output,
                changed=changed,
                piped=list(outcome.piped),
            )
            acted = bool(command) and not self.answering and changes
            self._log.record(StepTaken(step=step, acted=acted))

    def make_relative(self, path: str) -> str:
        """An absolute path, from the project's root."""
        return os.path.relpath(path, self._project.workspace.root)


def _read_intent(action: Action) -> Intent:
    writes = action.paths if action.kind == "edit" else ()
    command = action.script if action.command else ""
    return Intent(writes, command, action.cwd or "")
