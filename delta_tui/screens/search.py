"""A view whose list narrows as the user types."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input

from delta_core.base.text import escape_controls
from delta_tui.render.lines import Part
from delta_tui.render.row import Row
from delta_tui.screens.view import View
from delta_tui.state import ViewState
from delta_tui.widgets.row_list import RowList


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
