"""The scrolling list behind every pane. Only the rows in view cost anything."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from rich.segment import Segment
from textual import events
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.selection import Selection
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget

from delta_tui.render.lines import BLANK, FAINT, Lines, assemble, wrap
from delta_tui.render.row import Row
from delta_tui.render.viewport import Place, Viewport

MARGINS = 2
"""A column for the cursor on the left, and one for the scroll bar on the right."""
_SPACE, _THUMB = Content(" "), assemble(("▐", "$foreground 22%"))


class RowView(Widget):
    """Scrolls through rows without a widget for each, so that long conversations stay quick."""

    PLACEHOLDER = ""
    FOLLOW = False
    """Keeps the end in view until the user scrolls away from it."""

    @dataclass
    class Scrolled(Message):
        """The lines in view, or the cursor, have moved."""

        view: RowView

    def __init__(self, rows: Iterable[Row] = (), *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.viewport = Viewport(follow=self.FOLLOW)
        self.viewport.rows += rows
        self.placeholder = self.PLACEHOLDER
        self.share = 1.0
        """The most of the screen's height that it takes, where its height is `auto`."""
        self._frame: Lines | None = None
        self._strips: LRUCache[tuple[int, ...], tuple[Content, Strip]] = LRUCache(256)
        self._painting = False
        self.window: list[Place] = []
        self._thumb = range(0)

    @property
    def rows(self) -> list[Row]:
        return self.viewport.rows

    def add(self, row: Row) -> Row:
        """Put a row at the end of the list, and return it."""
        self.rows.append(row)
        self.redraw()
        return row

    def replace(self, rows: Iterable[Row], *, rewind: bool = True) -> None:
        """Show other rows. Without `rewind`, the view stays where it has been scrolled to."""
        self.viewport.rows = list(rows)
        if rewind:
            self.viewport.rewind()
        self.redraw()

    def redraw(self, row: Row | None = None) -> None:
        """Repaint the list. Pass a row if its content has changed."""
        if row:
            self.viewport.forget(row)
        if self._frame is not None:
            self._frame = None
            self.refresh()

    def reveal(self, index: int) -> None:
        """Scroll the row at `index` into view."""
        self.fit_viewport()
        self.viewport.reveal(index)
        self.redraw()

    def scroll_lines(self, count: int) -> None:
        """Scroll down by a number of lines, or up if that is negative."""
        self.viewport.scroll(count)
        self.redraw()
        self.post_message(self.Scrolled(self))

    def page(self, direction: int) -> None:
        """Scroll by one screen: down if `direction` is 1, and up if it is -1."""
        self.scroll_lines(direction * max(self.viewport.height - 1, 1))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.scroll_lines(-2)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.scroll_lines(2)

    def on_resize(self) -> None:
        self.fit_viewport()
        self.redraw()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self.viewport.resize(max(width - MARGINS, 4), self.viewport.height)
        height, most = 0, max(int(viewport.height * self.share), 1)
        for index in range(len(self.rows)):
            height += len(self.viewport.lines(index))
            if height >= most:
                return most
        return height

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        visible = "\n".join(line.plain.rstrip() for line in self._draw_visible_lines())
        return selection.extract(visible), "\n"

    def render_lines(self, crop: Region) -> list[Strip]:
        self._painting = True
        try:
            return super().render_lines(crop)
        finally:
            self._painting = False

    def render_line(self, y: int) -> Strip:
        lines = self._draw_visible_lines()
        line = lines[y] if y < len(lines) else BLANK
        if self.text_selection and (span := self.text_selection.get_span(y)):
            chosen = Style.from_styles(self.screen.get_component_styles("screen--selection"))
            start, end = span
            if end < 0:  # the selection goes on past this line
                end = len(line)
            line = line.stylize(chosen, start, end)
        left, right = self.draw_margin(y), _THUMB if y in self._thumb else _SPACE
        if not self._painting:
            # Offsets are slow to add, and only the mouse's look-ups need them.
            body = self._make_strip(line, self.viewport.width).apply_offsets(0, y)
            return Strip.join([self._make_strip(left, 1), body])
        # Equal text may differ in style, so the key is the object, which the entry keeps alive.
        key = id(line), id(left), id(right), self.viewport.width
        if (entry := self._strips.get(key)) is None:
            strips = map(self._make_strip, (left, line, right), (1, self.viewport.width, 1))
            entry = self._strips[key] = line, Strip.join(strips).simplify()
        return entry[1]

    def draw_margin(self, y: int) -> Content:
        """Draw the column to the left of line `y`."""
        return _SPACE

    def fit_viewport(self) -> None:
        """Give the viewport the widget's current size."""
        size = max(self.size.width - MARGINS, 4), max(self.size.height, 1)
        if size != (self.viewport.width, self.viewport.height):
            self.viewport.resize(*size)
            self._frame = None

    def _draw_visible_lines(self) -> Lines:
        self.fit_viewport()
        if self._frame is None:
            self.window = self.viewport.window()
            self._thumb = self._measure_thumb()
            self._frame = [self.viewport.lines(index)[line] for index, line in self.window]
            self._frame = self._frame or wrap((self.placeholder, FAINT), self.viewport.width)
        return self._frame

    def _measure_thumb(self) -> range:
        """Place the scroll bar's thumb by rows, since the lines out of view are not known."""
        at_end, height = self.viewport.at_end, self.viewport.height
        if at_end and self.viewport.top == (0, 0):
            return range(0)
        first, last = self._measure_share(self.window[0]), self._measure_share(self.window[-1])
        size = max(min(round((last - first) * height), height - 1), 1)
        start = height - size if at_end else min(round(first * height), height - size)
        return range(start, start + size)

    def _measure_share(self, place: Place) -> float:
        """Return how far through the list a line is, from 0 to 1."""
        index, line = place
        return (index + line / len(self.viewport.lines(index))) / len(self.rows)

    def _make_strip(self, line: Content, width: int) -> Strip:
        base = self.visual_style
        parts = line.render(base, end="")
        if self.app.current_theme.ansi:
            # The terminal's own colours can't be a faint tint, and would hide the text on them.
            parts = [(text, replace(style, background=base.background)) for text, style in parts]
        strip = Strip([Segment(text, style.rich_style) for text, style in parts if text])
        return strip.adjust_cell_length(width, base.rich_style)
