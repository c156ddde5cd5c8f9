"""A permission request or a question, inline above the prompt."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from delta_tui.render.lines import assemble
from delta_tui.render.row import Row
from delta_tui.widgets.choices import Choices, Option
from delta_tui.widgets.row_view import RowView

_SHARE, _ENLARGED_SHARE = 0.35, 0.57


class RequestPanel(Widget):
    """Shows what is asked in a scrolling body, with the choices under it."""

    @dataclass
    class Clicked(Message):
        """The user has clicked a choice."""

        answer: str

    def __init__(self) -> None:
        super().__init__()
        self.body = RowView()
        self._choices = Choices()
        self._drawn: Callable[[], None] | None = None

    def compose(self) -> ComposeResult:
        yield self.body
        yield self._choices

    def open(self, title: str, rows: Sequence[Row]) -> None:
        """Show the panel with a new request, at its usual height."""
        self.border_title = assemble(title)
        self.body.share = _SHARE
        self.body.replace(rows)
        self.body.refresh(layout=True)
        self.display = True
        self.call_after_refresh(self._say_what_is_hidden)

    def offer(self, options: Sequence[Option], note: Content | None = None) -> None:
        """Show the answers to choose from, with `note` under them unless it is None."""
        self._choices.offer(options, note)

    def zoom(self) -> None:
        """Switch between the usual and the enlarged height."""
        self.body.share = _ENLARGED_SHARE if self.body.share == _SHARE else _SHARE
        self.body.clear_cached_dimensions()
        self.body.refresh(layout=True)

    def when_drawn(self, callback: Callable[[], None]) -> None:
        """Call back while the next frame is drawn. A key could beat a callback after the frame."""
        self._drawn = callback
        self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn:
            self._drawn()
        return super().render_lines(crop)

    def close(self) -> None:
        """Hide the panel, because its request has been answered or withdrawn."""
        self.display, self._drawn = False, None
        self.body.replace([])

    def on_click(self, event: events.Click) -> None:
        if answer := event.style.meta.get("answer"):
            self.post_message(self.Clicked(answer))

    def on_row_view_scrolled(self) -> None:
        self._say_what_is_hidden()

    def on_resize(self) -> None:
        self.call_after_refresh(self._say_what_is_hidden)

    def _say_what_is_hidden(self) -> None:
        # The body may have its new size before it has been told so.
        self.body.fit_viewport()
        viewport = self.body.viewport
        if not viewport.at_end:
            self.border_subtitle = "▼ more below: PgDn scrolls, ^o enlarges"
        else:
            self.border_subtitle = "" if viewport.top == (0, 0) else "▲ more above: PgUp"
