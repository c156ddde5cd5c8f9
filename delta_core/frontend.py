"""What the app, `delta run` and `delta serve` each implement."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from delta_core.events import (
    Event,
    PermissionAnswered,
    PermissionAsked,
    QuestionAnswered,
    QuestionAsked,
)

Ask = Callable[[QuestionAsked], Awaitable[QuestionAnswered | None]]
"""Puts a question to the user. None means that there is nobody to ask."""


class Frontend(Protocol):
    """Called on the event loop. A wait for an answer is cancelled when its request is."""

    def show(self, event: Event) -> None:
        """Receives every event, questions and their answers too. Must not block."""

    async def permit(self, request: PermissionAsked) -> PermissionAnswered | None:
        """None means that there is nobody to ask."""

    async def ask(self, question: QuestionAsked) -> QuestionAnswered | None:
        """None means that there is nobody to ask."""
