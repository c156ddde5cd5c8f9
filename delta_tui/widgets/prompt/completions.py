"""The list of completions above the prompt. It never takes the focus."""

from textual.content import Content
from textual.widgets import Static

from delta_tui.render.lines import FAINT, KEY, MUTED, assemble, fit, shade
from delta_tui.widgets.prompt.completion import Suggestion

_SHOWN = 7
_NAME_WIDTH = 24


class Completions(Static):
    """Shows suggestions, one of which is selected."""

    def __init__(self) -> None:
        super().__init__()
        self._suggestions: list[Suggestion] = []
        self._index = 0

    @property
    def current(self) -> Suggestion | None:
        return self._suggestions[self._index] if self._suggestions else None

    def offer(self, suggestions: list[Suggestion]) -> None:
        if suggestions != self._suggestions:
            self._suggestions, self._index = suggestions, 0
            self.display = bool(suggestions)
            self.refresh(layout=True)

    def move(self, step: int) -> None:
        self._index = (self._index + step) % len(self._suggestions)
        self.refresh()

    def get_content_height(self, *_: object, **__: object) -> int:
        return min(len(self._suggestions), _SHOWN)

    def render(self) -> Content:
        first, width, lines = max(self._index - _SHOWN + 1, 0), self.size.width, []
        for suggestion in self._suggestions[first : first + _SHOWN]:
            chosen = suggestion is self.current
            name = assemble(
                (suggestion.text, KEY if chosen else ""), (f" {suggestion.usage}", FAINT)
            )
            gap = " " * max(_NAME_WIDTH - name.cell_length, 1)
            line = fit(assemble("▌" if chosen else " ", name, gap, (suggestion.help, MUTED)), width)
            lines += shade([line], width, "$panel") if chosen else [line]
        return Content("\n").join(lines)
