"""A list that shows part of a conversation."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.binding import Binding

from delta_tui.state import ViewState
from delta_tui.widgets.row_list import RowList

if TYPE_CHECKING:
    from delta_core.events import Event


class Pane(RowList):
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
        """Forgets the conversation."""
        self.replace([])
        self.label("")

    @abstractmethod
    def show(self, event: Event) -> None:
        """Must be quick, because resuming replays every event. Rows draw themselves later."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """While there is something to interrupt, that is what Esc does."""
        return (
            action != "leave" or self.is_maximized or not self.screen.check_action("interrupt", ())
        )

    async def action_leave(self) -> None:
        await self.run_action("screen.leave_pane")

    def label(self, text: str) -> None:
        """A few of Delta's own words after the title."""
        self._label = text
        self.check_idle()

    def when_idle(self, update: Callable[[], None]) -> None:
        """Once for a whole run of events."""
        self._due = update
        self.check_idle()

    def on_idle(self) -> None:
        if update := self._due:
            self._due = None
            update()
        title = f"{self.TITLE} · {self._label}" if self._label else self.TITLE
        if title != self.border_title:
            self.border_title = title
