"""A full-screen view over the conversation, with a title and its keys."""

from __future__ import annotations

from abc import abstractmethod

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Static

from delta_tui.render.lines import KEY, MUTED, Part, assemble
from delta_tui.state import ViewState
from delta_tui.widgets.key_bar import KeyBar
from delta_tui.widgets.stage_strip import SCRIPTED


class View(Screen[str]):
    """A screen that shows the data it is given, and is dismissed with what the user picked.

    The result is None if the user went back without picking anything.
    """

    # Priority makes Esc close the view at once, so the keys typed after it reach the prompt.
    BINDINGS = [Binding("escape", "back", "back", priority=True)]

    def __init__(self, state: ViewState, name: str, about: Part = "") -> None:
        super().__init__()
        self.state = state
        heading = assemble(("Δ  ", KEY), (name, "bold"), "  ")
        if state.scripted:
            heading = assemble(heading, SCRIPTED, "  ")
        self._title = Static(classes="title")
        self._title.content = heading + assemble(about).stylize_before(MUTED)

    @abstractmethod
    def compose_body(self) -> ComposeResult:
        """Yield the widgets between the title and the keys."""

    def action_back(self) -> None:
        self.dismiss()

    def compose(self) -> ComposeResult:
        yield self._title
        yield from self.compose_body()
        yield KeyBar()
