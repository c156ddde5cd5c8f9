"""A `RowView` with a cursor: rows can be opened, chosen and copied."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.message import Message

from delta_tui.render.lines import assemble
from delta_tui.render.row import Row
from delta_tui.terminal.clipboard import copy
from delta_tui.widgets.row_view import RowView

_CURSOR = assemble(("▌", "$primary"))


class RowList(RowView, can_focus=True):
    """A scrolling list whose cursor moves over the selectable rows."""

    BINDINGS = [
        Binding("up", "move(-1)", "move", key_display="↑↓"),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "turn(-1)", show=False),
        Binding("pagedown", "turn(1)", show=False),
        Binding("home", "first", show=False),
        Binding("end", "last", show=False),
        Binding("enter", "choose", "open"),
        Binding("ctrl+c", "copy", "copy"),
    ]

    @dataclass
    class Chosen(Message):
        """The user has chosen a row that has no details to open."""

        row: Row

    cursor: int | None = None
    always_marked = False
    """Shows the cursor without the focus too, for a list that a search box steers."""

    @property
    def current(self) -> Row | None:
        """The row under the cursor, or None if there is no cursor."""
        if self.cursor is None or self.cursor >= len(self.rows):
            return None
        return self.rows[self.cursor]

    def replace(self, rows: Iterable[Row], *, rewind: bool = True) -> None:
        super().replace(rows, rewind=rewind)
        if rewind or self.current is None:
            marked = self.always_marked or self.has_focus
            self.cursor = self._find_selectable(-1, 1) if marked else None

    def select(self, index: int | None) -> None:
        """Move the cursor to a row, and scroll it into view. None does nothing."""
        if index is not None:
            self.cursor = index
            self.reveal(index)
            self.post_message(self.Scrolled(self))

    def draw_margin(self, y: int) -> Content:
        if (self.has_focus or self.always_marked) and y < len(self.window):
            index, line = self.window[y]
            if index == self.cursor and not (index and self.rows[index].gap and line == 0):
                return _CURSOR
        return super().draw_margin(y)

    def on_focus(self) -> None:
        direction = -1 if self.FOLLOW else 1
        self._keep_cursor_in_view(direction)
        if self.cursor is None and not self.FOLLOW:
            self.cursor = self._find_selectable(-1, 1)

    def on_blur(self) -> None:
        self.viewport.following = self.FOLLOW and self.viewport.at_end

    def on_click(self, event: events.Click) -> None:
        offset, window = event.get_content_offset(self), self.viewport.window()
        if offset and offset.y < len(window) and not self.text_selection:
            index = window[offset.y][0]
            if self.rows[index].selectable:
                self.cursor = index
                self.action_choose()

    def action_move(self, step: int) -> None:
        if not (window := self.viewport.window()):
            return
        # A row that is cut off at the edge is scrolled through before the cursor leaves it.
        if step > 0:
            index, line = window[-1]
            is_cut_off = line < len(self.viewport.lines(index)) - 1
        else:
            index, line = window[0]
            is_cut_off = line > 0
        start = -1 if self.cursor is None else self.cursor
        target = self._find_selectable(start, step)
        if target is None or (index == self.cursor and is_cut_off):
            self.scroll_lines(step)
        else:
            self.select(target)

    def action_turn(self, direction: int) -> None:
        self.page(direction)
        self._keep_cursor_in_view(direction)

    def action_first(self) -> None:
        self.viewport.go_to((0, 0))
        self._keep_cursor_in_view(1, force=True)

    def action_last(self) -> None:
        self.viewport.go_to((len(self.rows), 0))
        self._keep_cursor_in_view(-1, force=True)

    def action_choose(self) -> None:
        if (row := self.current) and row.details:
            self.viewport.hold()
            row.open = not row.open
            self.redraw(row)
            self.select(self.cursor)
        elif row:
            self.redraw()
            self.post_message(self.Chosen(row))

    def action_copy(self) -> None:
        if selected := self.screen.get_selected_text():
            copy(self.app, selected)
        elif row := self.current:
            shown = (line.plain.rstrip() for line in self.viewport.lines(self.cursor or 0))
            copy(self.app, row.text or "\n".join(shown).strip())

    def _find_selectable(self, start: int, step: int) -> int | None:
        """Return the next selectable row after `start`, in the direction of `step`, or None."""
        count = len(self.rows)
        end = count if step > 0 else -1
        for index in range(min(start + step, count), end, step):
            if index < count and self.rows[index].selectable:
                return index
        return None

    def _keep_cursor_in_view(self, direction: int, *, force: bool = False) -> None:
        """Move a cursor that is out of view to the first row in view, or for -1 to the last."""
        shown = [index for index, _ in self.viewport.window() if self.rows[index].selectable]
        if shown and (force or self.cursor not in shown):
            self.cursor = shown[0 if direction > 0 else -1]
        self.redraw()
        self.post_message(self.Scrolled(self))
