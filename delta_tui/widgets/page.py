"""Text to read, which scrolls and has no cursor."""

from textual.binding import Binding

from delta_tui.widgets.row_view import RowView


class Page(RowView, can_focus=True):
    """A `RowView` that the keyboard scrolls."""

    BINDINGS = [
        Binding("up", "lines(-1)", "scroll", key_display="↑↓"),
        Binding("down", "lines(1)", show=False),
        Binding("pageup", "pages(-1)", show=False),
        Binding("pagedown,space", "pages(1)", show=False),
    ]

    def action_lines(self, count: int) -> None:
        self.scroll_lines(count)

    def action_pages(self, direction: int) -> None:
        self.page(direction)
