"""A full-screen view over the conversation, with a title and its keys."""

from __future__ import annotations

from abc import abstractmethod

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Static

from delta_tui.render.lines import KEY, MUTED, Part, styled
from delta_tui.state import ViewState
from delta_tui.widgets.key_bar import KeyBar
from delta_tui.widgets.stage_strip import SCRIPTED


class View(Screen[str]):
    """A screen that shows the data it is given, and is dismissed with what the user picked.

    The result is None if the user went back without picking anything.
    """

    # With priority it is handled at once, so the keys behind it go to the prompt and not here.
    BINDINGS = [Binding("escape", "back", "back", priority=True)]

    def __init__(self, state: ViewState, name: str, about: Part = "") -> None:
        super().__init__()
        self.state = state
        heading = styled(("Δ  ", KEY), (name, "bold"), "  ")
        if state.scripted:
            heading = styled(heading, SCRIPTED, "  ")
        self._title = Static(classes="title")
        self._title.content = heading + styled(about).stylize_before(MUTED)

    @abstractmethod
    def body(self) -> ComposeResult:
        """Yield the widgets between the title and the keys."""

    def action_back(self) -> None:
        self.dismiss()

    def compose(self) -> ComposeResult:
        yield self._title
        yield from self.body()
        yield KeyBar()
