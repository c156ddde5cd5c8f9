"""A list that shows part of a conversation."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.binding import Binding
from textual.content import Content

from delta_tui.state import ViewState
from delta_tui.widgets.row_list import RowList

if TYPE_CHECKING:
    from delta_core.events import Event


class Pane(RowList):
    """The base of the transcript and the four panes, which build their rows from events."""

    TITLE = ""
    BINDINGS = [Binding("escape", "leave", "back")]

    def __init__(self, state: ViewState) -> None:
        super().__init__()
        self.state = state
        self.border_title = self.TITLE
        self._label = ""
        self._due: Callable[[], None] | None = None
        self.reset()

    def reset(self) -> None:
        """Clear the pane, because another conversation has opened."""
        self.replace([])
        self.set_label("")

    @abstractmethod
    def show(self, event: Event) -> None:
        """Take in an event. This must be quick, because resuming replays every event."""

    def summarize(self) -> Content:
        """Draw the pane's gist in a few words, for when it is hidden. Empty if it has none."""
        return Content()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Let Esc leave the pane only if it is zoomed, or there is nothing to interrupt."""
        return (
            action != "leave" or self.is_maximized or not self.screen.check_action("interrupt", ())
        )

    async def action_leave(self) -> None:
        await self.run_action("screen.leave_pane")

    def set_label(self, text: str) -> None:
        """Show a few words after the title. They are read as markup, so never pass outside text."""
        self._label = text
        self.check_idle()

    def when_idle(self, update: Callable[[], None]) -> None:
        """Call `update` once, after the current run of events."""
        self._due = update
        self.check_idle()

    def on_idle(self) -> None:
        if update := self._due:
            self._due = None
            update()
        title = f"{self.TITLE} · {self._label}" if self._label else self.TITLE
        if title != self.border_title:
            self.border_title = title
