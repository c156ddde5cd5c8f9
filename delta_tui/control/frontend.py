"""The app as the pipeline sees it: the `Frontend` of one conversation."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from delta_tui.terminal.clock import key_clock

if TYPE_CHECKING:
    from delta_core import events
    from delta_tui.screens.main import MainScreen

STREAM_SECONDS = 0.08
"""Streamed pieces are drawn together, this often."""
_TYPING_SECONDS = 0.3
_AFTER_KEY = 0.02
_STREAMED = ("text_delta", "tool_output")


class AppFrontend:
    """Holds events back until `attach`, so a conversation that fails to open shows nothing."""

    def __init__(self, screen: MainScreen) -> None:
        self._screen = screen
        self._waiting: list[events.Event] = []
        self._attached = False
        self._timer: asyncio.TimerHandle | None = None

    def attach(self) -> None:
        self._attached = True
        self.flush()

    def detach(self) -> None:
        self._attached = False

    def show(self, event: events.Event) -> None:
        self._waiting.append(event)
        if event.type not in _STREAMED:
            self._screen.call_later(self.flush)
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(STREAM_SECONDS, self._stream, 0)

    def _stream(self, waited: float) -> None:
        """A key that comes during a frame waits for it, so while the user types, frames are
        fewer and come just after a key has been drawn."""
        since_key = key_clock() - self._screen.prompt.last_typed
        in_gap = _AFTER_KEY < since_key <= 2 * _AFTER_KEY and waited >= _TYPING_SECONDS
        if since_key > _TYPING_SECONDS or in_gap or waited > 2 * _TYPING_SECONDS:
            self._screen.call_later(self.flush)
        else:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_AFTER_KEY / 2, self._stream, waited + _AFTER_KEY / 2)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._attached:
            waiting, self._waiting = self._waiting, []
            self._screen.show(waiting)

    async def permit(self, request: events.PermissionAsked) -> events.PermissionAnswered | None:
        self.flush()
        conversation = await self._screen.session.opened()
        return await self._screen.asker.permit(request, conversation.work_dir)

    async def ask(self, question: events.QuestionAsked) -> events.QuestionAnswered | None:
        self.flush()
        return await self._screen.asker.ask(question)
