"""The one way out of the pipeline: to the journal first, then to the front end."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from delta_core.conversation.journal.entries import HistoryBegan, HistoryGrew, StateEntry
from delta_core.conversation.journal.journal import Journal
from delta_core.conversation.journal.state import ConversationState
from delta_core.errors import DeltaError
from delta_core.events import (
    LIVE_ONLY,
    Event,
    Notice,
    Owed,
    PermissionAnswered,
    PermissionAsked,
    QuestionAnswered,
    QuestionAsked,
    StageStarted,
)
from delta_core.frontend import Frontend
from delta_core.model.base import Message


class EventLog:
    """Writes each entry to the journal, applies it to `state`, and shows it if it is an event.

    This is the only way in which the conversation's state changes. Emitting `Reviewed`, for
    example, is what counts a review round. It is also the built-in agent's `History`.
    """

    def __init__(self, journal: Journal, state: ConversationState, frontend: Frontend) -> None:
        """`state` has taken in all that the journal holds so far."""
        self.journal = journal
        self.state = state
        self._frontend = frontend
        self._one_question = asyncio.Lock()
        if journal.damaged:
            # The API would refuse a history with a hole in it, so the agent starts a fresh one.
            self.state.prefix = ""

    @property
    def prefix(self) -> str:
        return self.state.prefix

    @property
    def messages(self) -> list[Message]:
        return self.state.messages

    @property
    def user_additions(self) -> list[str]:
        return self.state.request.additions

    def restart_messages(self, prefix: str, opening: Message | None) -> None:
        """Starts the built-in agent's history afresh, with `opening` or else empty."""
        self.record(HistoryBegan(prefix=prefix, opening=opening))

    def add_message(self, message: Message) -> None:
        """Adds a message to the built-in agent's history."""
        self.record(HistoryGrew(message=message))

    def record(self, entry: StateEntry) -> None:
        """Stores a change of state that no front end sees."""
        self.journal.append(entry)
        self.state.apply(entry)
        self._announce_owed()

    def emit(self, event: Event) -> None:
        """Stores an event, updates the state with it, and shows it."""
        if not isinstance(event, LIVE_ONLY):
            self.journal.append(event)
        self._deliver(event)

    def emit_anyway(self, event: Event) -> None:
        """Emits an ending or an error, which the user must see even when the disk is full."""
        with suppress(DeltaError):
            self.journal.append(event)
        self._deliver(event)

    def inform(self, text: str) -> None:
        """Shows the user a notice."""
        self.emit(Notice(text=text))

    def warn(self, text: str) -> None:
        """Shows the user a warning."""
        self.emit(Notice(text=text, level="warning"))

    @contextmanager
    def side_stage(self) -> Iterator[None]:
        """Wraps a stage that runs in the middle of another, and announces the other again after."""
        stage = None if self.state.request.status else self.state.request.stage
        yield
        if stage:
            self.emit(StageStarted(stage=stage.stage, attempt=stage.attempt, limit=stage.limit))

    async def ask(self, question: QuestionAsked) -> QuestionAnswered | None:
        """Puts a question to the user. None means that there is nobody to ask."""
        async with self._one_question:
            self.emit(question)
            if answer := await self._frontend.ask(question):
                self.emit(answer)
            return answer

    async def permit(self, request: PermissionAsked) -> PermissionAnswered | None:
        """Asks the user to allow a call. None means that there is nobody to ask."""
        async with self._one_question:
            self.emit(request)
            if answer := await self._frontend.permit(request):
                self.emit(answer)
            return answer

    def _deliver(self, event: Event) -> None:
        self.state.apply(event)
        self._frontend.show(event)
        self._announce_owed()

    def _announce_owed(self) -> None:
        """Emits `Owed` if the list has changed, as by a review, a decision or an undo."""
        if (owed := self.state.change.list_owed()) != self.state.announced_owed:
            self.emit_anyway(Owed(rules=owed))
