"""A window on a list of rows. Its place is a row and a line, so the rest is never measured."""

from collections.abc import Iterator
from itertools import islice

from textual.cache import LRUCache

from delta_tui.render.lines import BLANK, Lines
from delta_tui.render.row import Row

Place = tuple[int, int]
"""A row's index, and a line of that row."""


class Viewport:
    """Tracks which lines of a list are in view, and draws only the rows that they are in."""

    def __init__(self, *, follow: bool) -> None:
        self.rows: list[Row] = []
        self.follows = self.following = follow
        self.width = self.height = 1
        self._top: Place = (0, 0)
        self._drawn: LRUCache[Row, Lines] = LRUCache(512)

    def resize(self, width: int, height: int) -> None:
        """Take a new size. A new width means that every row must be drawn again."""
        if width != self.width:
            self._drawn.clear()
        self.width, self.height = width, max(height, 1)

    def forget(self, row: Row) -> None:
        """Drop a row's cached lines, so that it is drawn again."""
        self._drawn.discard(row)

    def lines(self, index: int) -> Lines:
        """Return the lines of the row at `index`, drawing it if they are not cached."""
        row = self.rows[index]
        if (lines := self._drawn.get(row)) is None:
            gap = [BLANK] if row.gap and index > 0 else []
            lines = gap + row.draw(self.width)
            if row.open and row.details:
                lines += row.details(self.width)
            lines = self._drawn[row] = lines or [BLANK]
        return lines

    def window(self) -> list[Place]:
        """Return the place of each line in view."""
        return list(islice(self._walk_from(self.top), self.height))

    @property
    def top(self) -> Place:
        """The place of the first line in view."""
        last = self._find_last_top()
        if self.following or self._top >= last:
            return last
        index, line = self._top
        return index, min(line, len(self.lines(index)) - 1)

    @property
    def at_end(self) -> bool:
        """Whether the last line of the list is in view."""
        return self.top == self._find_last_top()

    def go_to(self, place: Place) -> None:
        """Put a place at the top of the view, or as near to it as the list's end allows."""
        self._top = place
        self.following = self.follows and place >= self._find_last_top()

    def rewind(self) -> None:
        """Go back to the start, or to the end if the list follows its newest row."""
        self._top, self.following = (0, 0), self.follows

    def hold(self) -> None:
        """Stop following the end, so that the view stays where it is while rows grow."""
        self._top, self.following = self.top, False

    def scroll(self, lines: int) -> None:
        """Move the view down by a number of lines, or up if that is negative."""
        if not self.rows:
            return
        if lines < 0:
            self.go_to(self._step_back(self.top, -lines))
        else:
            self.go_to(self._step_ahead(self.top, lines))

    def reveal(self, index: int) -> None:
        """Scroll as little as it takes to show a row, or the start of a tall one."""
        lowest = self._step_back((index, len(self.lines(index)) - 1), self.height - 1)
        self.go_to(min(max(self.top, lowest), (index, 0)))

    def _find_last_top(self) -> Place:
        """Return the top of the view when it is scrolled to the end."""
        if not self.rows:
            return 0, 0
        last = len(self.rows) - 1
        return self._step_back((last, len(self.lines(last)) - 1), self.height - 1)

    def _step_back(self, place: Place, count: int) -> Place:
        index, line = place[0], place[1] - count
        while line < 0 and index > 0:
            index -= 1
            line += len(self.lines(index))
        return index, max(line, 0)

    def _step_ahead(self, place: Place, count: int) -> Place:
        return next(islice(self._walk_from(place), count, None), self._find_last_top())

    def _walk_from(self, place: Place) -> Iterator[Place]:
        first, start = place
        for index in range(first, len(self.rows)):
            for line in range(start if index == first else 0, len(self.lines(index))):
                yield index, line
