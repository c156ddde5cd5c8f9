"""The answers that a request offers, each with its key."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual.content import Content
from textual.geometry import Size
from textual.style import Style
from textual.widget import Widget

from delta_tui.render.lines import KEY, Lines, assemble, wrap

_GAP = "   "


@dataclass(frozen=True)
class Option:
    """One choice: the key that picks it, its label, and the answer that it gives."""

    key: str
    label: str
    answer: str


class Choices(Widget):
    """The row of clickable choices under a request."""

    def __init__(self) -> None:
        super().__init__()
        self._options: Sequence[Option] = ()
        self._note: Content | None = None

    def offer(self, options: Sequence[Option], note: Content | None) -> None:
        """Show these choices, with `note` under them unless it is None."""
        self._options, self._note = options, note
        self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._draw_lines(width))

    def render(self) -> Content:
        return Content("\n").join(self._draw_lines(self.size.width))

    def _draw_lines(self, width: int) -> Lines:
        """Fill lines with whole choices, so that no key is parted from its words."""
        lines: Lines = []
        for option in self._options:
            key = assemble((f" {option.key} ", f"{KEY} on $panel"), " ")
            clickable = Style.from_meta({"answer": option.answer})
            first, *rest = (line.stylize(clickable) for line in wrap(option.label, width, key))
            room = width - lines[-1].cell_length - len(_GAP) if lines else 0
            if not rest and first.cell_length <= room:
                lines[-1] += assemble(_GAP, first)
            else:
                lines += [first, *rest]
        return lines + (wrap(self._note, width) if self._note else [])
