"""Text that is still streaming in."""

from __future__ import annotations

from typing import TYPE_CHECKING

from delta_tui.render import entries
from delta_tui.render.lines import Lines, hang
from delta_tui.render.row import Row

if TYPE_CHECKING:
    from delta_tui.render.markdown import Stream

_THOUGHT_TAIL = 600


class LiveText:
    def __init__(self, *, thought: bool) -> None:
        self.row = Row(self._thought if thought else self._reply, gap=True)
        self._stream: Stream | None = None
        self._indented: Lines = []

    def _thought(self, width: int) -> Lines:
        text = self.row.text
        return entries.thought(f"…{text[-_THOUGHT_TAIL:]}" if text[_THOUGHT_TAIL:] else text, width)

    def _reply(self, width: int) -> Lines:
        from delta_tui.render.markdown import Stream  # not needed for the first frame

        if self._stream is None or self._stream.width != width - 2:
            self._stream, self._indented = Stream(width - 2), []
        ending = self._stream.read(self.row.text)
        self._indented += self._hang(self._stream.settled[len(self._indented) :])
        return self._indented + self._hang(ending)

    def _hang(self, lines: Lines) -> Lines:
        return hang(lines, "  " if self._indented else entries.BULLET)
