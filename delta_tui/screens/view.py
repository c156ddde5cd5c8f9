"""The bases of the full-screen views that open over the conversation: plain, or with a search."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Input, Static

from delta_core.base.text import escape_controls
from delta_tui.render.lines import KEY, MUTED, Part, assemble
from delta_tui.render.row import Row
from delta_tui.state import ViewState
from delta_tui.widgets.key_bar import KeyBar
from delta_tui.widgets.row_list import RowList
from delta_tui.widgets.stage_strip import SCRIPTED


class View(Screen[str]):
    """A screen that shows the data it is given, and is dismissed with what the user picked.

    The result is None if the user went back without picking anything.
    """

    # Priority makes Esc close the view at once, so the keys typed after it reach the prompt.
    BINDINGS = [Binding("escape", "back", "back", priority=True)]
    IS_PICKER = False
    """Choosing a row dismisses the view, with that row's value."""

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

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        # A second Enter can arrive after the view has closed.
        if self.IS_PICKER and self.is_active:
            self.dismiss(str(message.row.value))

    def compose(self) -> ComposeResult:
        yield self._title
        yield from self.compose_body()
        yield KeyBar()


class SearchView(View):
    """A search box above a list. The arrow keys move in the list while the box has the focus."""

    DEFAULT_CLASSES = "-search"
    BINDINGS = [
        Binding("up", "list('move(-1)')", "move", key_display="↑↓"),
        Binding("down", "list('move(1)')", show=False),
        Binding("pageup", "list('turn(-1)')", show=False),
        Binding("pagedown", "list('turn(1)')", show=False),
        Binding("enter", "list('choose')", "open", priority=True),
    ]

    def __init__(self, state: ViewState, name: str, about: Part, query: str = "") -> None:
        super().__init__(state, name, about)
        self.search_text = escape_controls(query)
        self.list = RowList()
        self.list.can_focus, self.list.always_marked = False, True
        self.list.placeholder = "Nothing matches."

    @abstractmethod
    def build_rows(self) -> Iterable[Row]:
        """Yield the rows for which `matches` is true."""

    def matches(self, *texts: str) -> bool:
        """Say whether every word of the search is in one of the texts, ignoring case."""
        whole = " ".join(texts).casefold()
        return all(word in whole for word in self.search_text.casefold().split())

    def compose_body(self) -> ComposeResult:
        search = Input(self.search_text, placeholder="Type to search", select_on_focus=False)
        search.cursor_blink = False
        self.list.replace(self.build_rows())
        yield search
        yield self.list

    def on_input_changed(self) -> None:
        self._search()

    async def action_list(self, action: str) -> None:
        self._search()
        await self.app.run_action(action, self.list)

    def _search(self) -> None:
        if (query := self.query_one(Input).value) != self.search_text:
            self.search_text = query
            self.list.replace(self.build_rows())
