"""A hooked session with its journal open: the parts of a conversation that a hook needs."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from delta_core.base.record import as_json
from delta_core.base.secrets import redact
from delta_core.base.storage import private_dir
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker_state import TrackerState
from delta_core.conversation.journal import journal
from delta_core.conversation.journal.entries import JournalEntry, TrackerStateSaved
from delta_core.conversation.journal.event_log import EventLog
from delta_core.conversation.journal.state import ConversationState
from delta_core.conversation.pending import PendingChange
from delta_core.conversation.runtime import Runtime
from delta_core.events import (
    Event,
    Notice,
    PermissionAsked,
    QuestionAsked,
    Reviewed,
    Usage,
    UserMessage,
    VerdictsArrived,
)
from delta_core.hosts.hooks.session import Session
from delta_core.hosts.hooks.timed_model import TimedModel
from delta_core.review.project import Project, Standards, load_standards, open_project
from delta_core.settings import Options

_JOURNAL_WAIT_SECONDS = 5


class HookFrontend:
    """Keeps warnings for the hook's answer, and verdicts for a watcher. It has nobody to ask."""

    def __init__(self, verdicts: Path) -> None:
        self.warnings: list[str] = []
        self.verdicts = verdicts

    def show(self, event: Event) -> None:
        if isinstance(event, Notice) and event.level != "info":
            self.warnings.append(event.text)
        with suppress(OSError):
            if isinstance(event, VerdictsArrived):
                with self.verdicts.open("a", encoding="ascii") as file:
                    file.write(f"{redact(as_json(event))}\n")
            elif isinstance(event, Reviewed):
                self.verdicts.unlink()

    async def permit(self, request: PermissionAsked) -> None:
        return None

    async def ask(self, question: QuestionAsked) -> None:
        return None


@dataclass
class OpenSession:
    """Tracking needs only these parts, so it works even if the settings are not trusted."""

    session: Session
    workspace: Workspace
    log: EventLog
    frontend: HookFrontend
    pending: PendingChange
    options: Options
    last_tracked: TrackerState | None
    """The newest state of any of the session's changes when it was opened. None if it had none."""

    @property
    def state(self) -> ConversationState:
        return self.log.state

    async def read_project(self, standards: Standards | None = None) -> Project:
        """The rules and settings in force, trusted or not. Run nothing that they name."""
        standards = standards or self.state.pinned
        standards = standards or await load_standards(self.options, self.workspace)
        options = replace(self.options, trust=True)
        return await open_project(options, None, workspace=self.workspace, pinned=standards)

    @asynccontextmanager
    async def open_runtime(self, deadline: float) -> AsyncIterator[Runtime]:
        """Adds what a review needs. The model must answer by `deadline`, a Unix time.

        Raises `UsageError` if the settings are broken or not trusted.
        """
        model = TimedModel(self.log, deadline)
        runtime = await Runtime.open(self.options, self.workspace, self.log, model)
        # The budget is for the request, which spans many processes.
        runtime.model.usage = self.state.usage.model_copy(deep=True)
        try:
            yield replace(runtime, pending=self.pending)
        finally:
            self.frontend.verdicts.unlink(missing_ok=True)
            await runtime.close()


@asynccontextmanager
async def open_session(session: Session) -> AsyncIterator[OpenSession]:
    """Opens the journal of a session that the caller has locked, and saves the session after."""
    workspace = await Workspace.open(session.root)
    if not session.conversation_id:
        session.conversation_id = journal.new_id()
        session.save()
    private_dir(session.journal.parent)
    state, tracked = ConversationState(), list[TrackerState]()

    def take(entry: JournalEntry) -> None:
        state.apply(entry)
        if isinstance(entry, UserMessage):
            state.usage = Usage()
        elif isinstance(entry, TrackerStateSaved):
            tracked[:] = [entry.tracker_state]

    give_up = time.monotonic() + _JOURNAL_WAIT_SECONDS
    while True:
        try:
            stored = await asyncio.to_thread(journal.Journal, session.journal, take)
            break
        except journal.InUse:
            if time.monotonic() > give_up:
                raise
            await asyncio.sleep(0.1)
    with closing(stored):
        frontend = HookFrontend(session.verdicts)
        log = EventLog(stored, state, frontend)
        pending = PendingChange(workspace, log, has_jobs=lambda: False, in_hook=True)
        options, last = Options(work_dir=session.root), next(iter(tracked), None)
        try:
            yield OpenSession(session, workspace, log, frontend, pending, options, last)
        finally:
            session.save()
