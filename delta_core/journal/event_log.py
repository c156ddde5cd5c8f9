"""The one way out of the pipeline: to the journal first, then to the front end."""

import asyncio
from contextlib import suppress

from delta_core.errors import DeltaError
from delta_core.events import (
    LIVE_ONLY,
    Event,
    Notice,
    PermissionAnswered,
    PermissionAsked,
    QuestionAnswered,
    QuestionAsked,
)
from delta_core.frontend import Frontend
from delta_core.journal.entries import StateEntry
from delta_core.journal.journal import Journal
from delta_core.journal.state import ConversationState


class EventLog:
    def __init__(self, journal: Journal, memory: ConversationState, frontend: Frontend) -> None:
        """`memory` has taken in all that the journal holds so far."""
        self.journal = journal
        self.memory = memory
        self._frontend = frontend
        self._one_question = asyncio.Lock()
        if journal.damaged:
            # The API would refuse a history with a hole in it, so the agent starts a fresh one.
            self.memory.prefix = ""

    def record(self, entry: StateEntry) -> None:
        self.journal.append(entry)
        self.memory.apply(entry)

    def emit(self, event: Event) -> None:
        if not isinstance(event, LIVE_ONLY):
            self.journal.append(event)
        self._deliver(event)

    def emit_anyway(self, event: Event) -> None:
        """For endings and errors, which the user must see even when the disk is full."""
        with suppress(DeltaError):
            self.journal.append(event)
        self._deliver(event)

    def inform(self, text: str) -> None:
        self.emit(Notice(text=text))

    def warn(self, text: str) -> None:
        self.emit(Notice(text=text, level="warning"))

    async def ask(self, question: QuestionAsked) -> QuestionAnswered | None:
        async with self._one_question:
            self.emit(question)
            if answer := await self._frontend.ask(question):
                self.emit(answer)
            return answer

    async def permit(self, request: PermissionAsked) -> PermissionAnswered | None:
        async with self._one_question:
            self.emit(request)
            if answer := await self._frontend.permit(request):
                self.emit(answer)
            return answer

    def _deliver(self, event: Event) -> None:
        self.memory.apply(event)
        self._frontend.show(event)
