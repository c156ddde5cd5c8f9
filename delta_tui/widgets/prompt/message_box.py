"""A text box where Enter sends, unless it is part of a paste."""

from __future__ import annotations

import asyncio
import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial

from textual import events
from textual.geometry import Size
from textual.widgets import TextArea

from delta_core.base.text import escape_controls

BURST_SECONDS = 0.03
"""Keys this close together come from a paste in a terminal that doesn't bracket them."""
_SHARE_OF_SCREEN = 0.25


class MessageBox(TextArea):
    """A text area that keeps keys in order, and tells typing from pasting by their timing."""

    def __init__(self) -> None:
        super().__init__(highlight_cursor_line=False)
        self.cursor_blink = False  # a blink would wake an idle app twice a second
        self.last_typed = self.draft_begun = self._last_key = -math.inf
        self._unwritten: list[str] = []
        self._enter: events.Key | None = None
        self._pasting = False

    @abstractmethod
    def handle_enter(self, at: float) -> None:
        """Act on an Enter that was not part of a paste. `at` is when it was pressed."""

    @abstractmethod
    def intercept(self, event: events.Key) -> bool:
        """Take a key before the box does, unless it was pasted. Return True if it is used up."""

    @property
    def draft(self) -> str:
        """The text in the box, with the keys that were still queued."""
        self._flush_typing()
        return self.text

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        most = max(int(viewport.height * _SHARE_OF_SCREEN), 1)
        return min(super().get_content_height(container, viewport, width), most)

    def set_draft(self, text: str) -> None:
        """Replace the text in the box, and put the cursor at its end."""
        self._unwritten.clear()
        self.replace(escape_controls(text), (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def type_in(self, text: str, at: float) -> None:
        """Insert text after the keys that are already queued, so that a burst is one edit."""
        if not self._unwritten:
            self.call_later(self._flush_typing)
            if not self.text:
                self.draft_begun = at
        self._unwritten.append(text)
        self.last_typed = at

    def after_input(self, seconds: float, callback: Callable[[], None]) -> None:
        """Call back after a delay, through the same queues as keys so that it overtakes none."""
        asyncio.get_running_loop().call_later(
            seconds, self.app.call_later, self.call_later, callback
        )

    async def on_key(self, event: events.Key) -> None:
        event.prevent_default()
        if self._take_if_pasted(event) or self.intercept(event):
            event.stop()
        elif event.is_printable and event.character:
            self.type_in(event.character, event.time)
            event.stop()
        elif event.key == "enter":
            self._hold(event)
            event.stop()
        else:
            await self._edit(event)

    async def on_paste(self, event: events.Paste) -> None:
        event.prevent_default()
        event.stop()
        self.type_in(event.text.replace("\r\n", "\n").replace("\r", "\n"), event.time)

    def _take_if_pasted(self, event: events.Key) -> bool:
        """Insert a key that is part of a paste, and return True. Otherwise return False."""
        burst, self._last_key = event.time - self._last_key < BURST_SECONDS, event.time
        self._pasting &= burst
        is_text = event.is_printable or event.key in ("enter", "ctrl+j", "tab")
        if self._enter and burst and is_text:
            self._enter, self._pasting = None, True
            self.type_in("\n", event.time)
            if event.key == "ctrl+j":  # the second half of CRLF
                return True
        elif self._enter:
            self._send(self._enter)
        if event.key == "ctrl+j":
            self._pasting = burst
            self.type_in("\n", event.time)
        elif self._pasting and event.key == "enter":
            self._hold(event)
        elif self._pasting and is_text:
            self.type_in(event.character or "\t", event.time)
        else:
            return False
        return True

    def _hold(self, enter: events.Key) -> None:
        """Wait a moment before acting on Enter, to see whether pasted keys follow it."""
        self._enter = enter
        self.after_input(BURST_SECONDS, partial(self._send, enter))

    def _send(self, enter: events.Key) -> None:
        if self._enter is enter:
            self._enter = None
            self._flush_typing()
            if not self._pasting:  # the last line end of a paste sends nothing
                self.handle_enter(enter.time)

    async def _edit(self, event: events.Key) -> None:
        # Left to bubble, an editing key or Esc would be overtaken by the letters typed after it.
        self._flush_typing()
        active = self.screen.active_bindings.get(event.key)
        if (
            active
            and (active.node is self or event.key == "escape")
            and await self.app.run_action(active.binding.action, active.node)
        ):
            event.stop()
            if active.binding.action.startswith("delete"):
                self.last_typed = event.time

    def _flush_typing(self) -> None:
        if self._unwritten:
            text = escape_controls("".join(self._unwritten))
            self._unwritten.clear()
            result = self.replace(text, *self.selection, maintain_selection_offset=False)
            self.move_cursor(result.end_location)
