"""One line that stands in for the four panes while they are hidden."""

from collections.abc import Sequence

from textual.content import Content
from textual.widget import Widget

from delta_tui.render.lines import FAINT, Lines, assemble, fit, join_with_dots
from delta_tui.widgets.pane import Pane


class PaneSummary(Widget):
    """Names each pane with its gist. The first pane's is cut short if they don't all fit."""

    ALLOW_SELECT = False

    def __init__(self, panes: Sequence[Pane]) -> None:
        super().__init__()
        self._panes = panes

    def render(self) -> Content:
        parts: Lines = []
        for pane in self._panes:
            if gist := pane.summarize():
                parts.append(assemble((pane.TITLE, "bold"), " ", gist))
            else:
                parts.append(assemble((pane.TITLE, FAINT)))
        rest = join_with_dots(*parts[1:])
        return join_with_dots(fit(parts[0], self.size.width - rest.cell_length - 3), rest)

    async def on_click(self) -> None:
        await self.run_action("screen.toggle_panes")
