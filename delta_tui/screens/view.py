"""A full-screen view over the conversation, with a title and its keys."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Static

from delta_tui.render.lines import KEY, MUTED, Part, styled
from delta_tui.widgets.key_bar import KeyBar
from delta_tui.widgets.stage_strip import SCRIPTED

if TYPE_CHECKING:
    from delta_tui.screens.main import MainScreen


class View(Screen[None]):
    # With priority it is handled at once, so the keys behind it go to the prompt and not here.
    BINDINGS = [Binding("escape", "back", "back", priority=True)]

    def __init__(self, main: MainScreen, name: str, about: Part = "") -> None:
        super().__init__()
        self.main = main
        self._heading = styled(("Δ  ", KEY), (name, "bold"), "  ")
        if main.strip.scripted:
            self._heading = styled(self._heading, SCRIPTED, "  ")
        self._title = Static(classes="title")
        self.describe(about)

    @abstractmethod
    def body(self) -> ComposeResult: ...

    def describe(self, about: Part) -> None:
        self._title.content = self._heading + styled(about).stylize_before(MUTED)

    def action_back(self) -> None:
        self.dismiss()

    def compose(self) -> ComposeResult:
        yield self._title
        yield from self.body()
        yield KeyBar()
