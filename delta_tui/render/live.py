"""Text that is still streaming in."""

from __future__ import annotations

from typing import TYPE_CHECKING

from delta_tui.render import entries
from delta_tui.render.lines import Lines, hang
from delta_tui.render.row import Row

if TYPE_CHECKING:
    from delta_tui.render.markdown import MarkdownStream

_THOUGHT_TAIL = 600


class LiveText:
    """The row of a reply or thought that is still arriving."""

    def __init__(self, *, thought: bool) -> None:
        self.row = Row(self._draw_thought if thought else self._draw_reply, gap=True)
        self._stream: MarkdownStream | None = None
        self._indented: Lines = []

    def _draw_thought(self, width: int) -> Lines:
        text = self.row.text
        return entries.draw_thought(
            f"…{text[-_THOUGHT_TAIL:]}" if text[_THOUGHT_TAIL:] else text, width
        )

    def _draw_reply(self, width: int) -> Lines:
        from delta_tui.render.markdown import MarkdownStream  # not needed for the first frame

        if self._stream is None or self._stream.width != width - 2:
            self._stream, self._indented = MarkdownStream(width - 2), []
        ending = self._stream.read(self.row.text)
        self._indented += self._hang(self._stream.settled[len(self._indented) :])
        return self._indented + self._hang(ending)

    def _hang(self, lines: Lines) -> Lines:
        return hang(lines, "  " if self._indented else entries.BULLET)
