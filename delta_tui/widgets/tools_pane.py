"""Every tool call, live."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual.content import Content

from delta_tui.render.lines import MUTED, assemble
from delta_tui.render.tool_call import ToolCalls, is_listed
from delta_tui.widgets.pane import Pane

if TYPE_CHECKING:
    from delta_core.events import Event


class ToolsPane(Pane):
    """Lists the tool calls, and keeps the newest in view."""

    TITLE = "Tools"
    PLACEHOLDER = "Reads, edits and commands."
    FOLLOW = True

    def reset(self) -> None:
        super().reset()
        self.calls = ToolCalls(self.redraw)

    def show(self, event: Event) -> None:
        self.calls.show(event)
        if event.type == "tool_started" and is_listed(event):
            self.add(self.calls.start(event).row)
            self.set_label(self._describe_count())

    def summarize(self) -> Content:
        return assemble((self._describe_count(), MUTED))

    def _describe_count(self) -> str:
        return f"{len(self.rows):,}" if self.rows else ""
