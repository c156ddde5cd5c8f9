"""The app as the pipeline sees it: the `Frontend` of one conversation."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from delta_tui.control.messages import EventsArrived, Post
from delta_tui.control.protocol import AppConversation
from delta_tui.control.question_presenter import QuestionPresenter

if TYPE_CHECKING:
    from delta_core import events

STREAM_SECONDS = 0.08
"""Streamed text is collected for this long and drawn together, because each redraw delays keys."""
_STREAMED = ("text_delta", "tool_output")


class AppFrontend:
    """Posts a conversation's events to the screen, and puts its questions to the user.

    Events are held back until `attach`, so a conversation that fails to open shows nothing.
    """

    def __init__(
        self,
        post: Post,
        questions: QuestionPresenter,
        get_conversation: Callable[[], Awaitable[AppConversation]],
    ) -> None:
        self._post, self._questions, self._get_conversation = post, questions, get_conversation
        self._waiting: list[events.Event] = []
        self._attached = False
        self._timer: asyncio.TimerHandle | None = None

    def attach(self) -> None:
        """Start posting events, beginning with those held back."""
        self._attached = True
        self.flush()

    def detach(self) -> None:
        """Stop posting events, because the conversation is leaving the screen."""
        self._attached = False

    def show(self, event: events.Event) -> None:
        """Queue an event for the screen. Streamed text waits a moment, and all else goes now."""
        self._waiting.append(event)
        if event.type not in _STREAMED:
            self.flush()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(STREAM_SECONDS, self.flush)

    def flush(self) -> None:
        """Post the collected events now."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._attached and self._waiting:
            waiting, self._waiting = self._waiting, []
            self._post(EventsArrived(waiting))

    async def permit(self, request: events.PermissionAsked) -> events.PermissionAnswered | None:
        """Ask the user whether a call may run, once the events before it are on screen."""
        self.flush()
        conversation = await self._get_conversation()
        return await self._questions.permit(request, conversation.work_dir)

    async def ask(self, question: events.QuestionAsked) -> events.QuestionAnswered | None:
        """Put a question to the user, once the events before it are on screen."""
        self.flush()
        return await self._questions.ask(question)
