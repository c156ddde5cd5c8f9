"""A permission request or a question, inline above the prompt."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Static

from delta_tui.render.lines import KEY, styled
from delta_tui.render.row import Row
from delta_tui.widgets.row_view import RowView


@dataclass(frozen=True)
class Option:
    key: str
    label: str
    answer: str


class RequestPanel(Widget):
    @dataclass
    class Clicked(Message):
        answer: str

    def __init__(self) -> None:
        super().__init__()
        self.body = RowView()
        self._options = Static()

    def compose(self) -> ComposeResult:
        yield self.body
        yield self._options

    def open(self, title: str, rows: Sequence[Row]) -> None:
        self.border_title = styled(title)
        self.body.replace(rows)
        self.body.refresh(layout=True)
        self.display = True
        self.call_after_refresh(self._say_what_is_hidden)

    def offer(self, options: Sequence[Option], note: Content | None = None) -> None:
        choices = Content("   ").join(
            styled((f" {option.key} ", f"{KEY} on $panel"), f" {option.label}").stylize(
                Style.from_meta({"answer": option.answer})
            )
            for option in options
        )
        self._options.update(Content("\n").join(filter(None, (choices, note))))

    def close(self) -> None:
        self.display = False
        self.remove_class("-tall")
        self.body.replace([])

    def on_click(self, event: events.Click) -> None:
        if answer := event.style.meta.get("answer"):
            self.post_message(self.Clicked(answer))

    def on_row_view_scrolled(self) -> None:
        self._say_what_is_hidden()

    def on_resize(self) -> None:
        self.call_after_refresh(self._say_what_is_hidden)

    def _say_what_is_hidden(self) -> None:
        port = self.body.port
        if not port.at_end:
            self.border_subtitle = "▼ more below: PgDn scrolls, ^o enlarges"
        else:
            self.border_subtitle = "" if port.top == (0, 0) else "▲ more above: PgUp"
