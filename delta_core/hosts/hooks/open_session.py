"""A hooked session with its journal open: the parts of a conversation that a hook needs."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from delta_core.base.crash import to_user_error
from delta_core.base.record import as_json
from delta_core.base.secrets import redact
from delta_core.base.storage import private_dir, report_write_errors, write_atomically
from delta_core.base.text import truncate_middle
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
from delta_core.hosts.hooks.claude_mod import ModModel
from delta_core.hosts.hooks.dialect import MAX_TEXT
from delta_core.hosts.hooks.reviewing_model import TimedModel
from delta_core.hosts.hooks.session import Session
from delta_core.review.project import NotTrusted, Project, Standards, load_standards, open_project
from delta_core.settings import Options

_JOURNAL_WAIT_SECONDS = 5
HOW_TO_TRUST = "Read it, then accept it by running `delta review --checks-only` in a terminal."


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
    """What a hook needs to follow a session's work, even if the settings are not trusted."""

    session: Session
    workspace: Workspace
    log: EventLog
    frontend: HookFrontend
    pending: PendingChange
    options: Options
    last_tracked: TrackerState | None
    """The newest state of any of the session's changes when it was opened. None if it had none."""
    mod: ModModel | None = None
    """The model that came with the event. None means that Claude Code's mod did not send it."""

    @property
    def state(self) -> ConversationState:
        """The conversation as its journal has it."""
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
        model = TimedModel(self.log, deadline, self.mod)
        runtime = await Runtime.open(self.options, self.workspace, self.log, model)
        # The budget is for the request, which spans many processes.
        runtime.model.usage = self.state.usage.model_copy(deep=True)
        try:
            yield replace(runtime, pending=self.pending)
        finally:
            self.frontend.verdicts.unlink(missing_ok=True)
            await runtime.close()

    def fit_objection(self, text: str) -> str:
        """Shortens a text that the agent would cut off, and names a file that holds all of it."""
        if len(text) <= MAX_TEXT:
            return text
        path = private_dir(journal.locate_logs(self.session.journal)) / "feedback.txt"
        with report_write_errors(path):
            write_atomically(path, redact(text).encode(errors="replace"))
        return f"{truncate_middle(text, MAX_TEXT - 500)}\nThe whole text is in {path}."


@asynccontextmanager
async def open_session(session: Session) -> AsyncIterator[OpenSession]:
    """Opens the journal of a session that the caller has locked, and saves the session after."""
    workspace = await Workspace.open(session.root)
    if not session.conversation_id:
        session.conversation_id = journal.new_id()
        session.save()
    state = ConversationState()
    last_tracked: TrackerState | None = None

    def take(entry: JournalEntry) -> None:
        nonlocal last_tracked
        state.apply(entry)
        if isinstance(entry, UserMessage):
            state.usage = Usage()
        elif isinstance(entry, TrackerStateSaved):
            last_tracked = entry.tracker_state

    with closing(await _open_journal(session.journal, take)) as stored:
        frontend = HookFrontend(session.verdicts)
        log = EventLog(stored, state, frontend)
        pending = PendingChange(workspace, log, has_jobs=lambda: False, in_hook=True)
        options = Options(work_dir=session.root)
        try:
            yield OpenSession(session, workspace, log, frontend, pending, options, last_tracked)
        finally:
            session.save()


async def _open_journal(path: Path, take: Callable[[JournalEntry], None]) -> journal.Journal:
    """Opens a journal and replays it to `take`. It waits a little if another Delta has it open."""
    private_dir(path.parent)
    give_up = time.monotonic() + _JOURNAL_WAIT_SECONDS
    while True:
        try:
            return await asyncio.to_thread(journal.Journal, path, take)
        except journal.InUse:
            if time.monotonic() > give_up:
                raise
            await asyncio.sleep(0.1)


def explain_error(error: BaseException) -> str:
    """An error's cause and remedy, for a user who cannot pass flags to a hook."""
    if isinstance(error, NotTrusted):
        return f"{error.cause} {HOW_TO_TRUST}"
    return str(to_user_error(error))
