"""The start of a long conversation, which gets its rows only when the user scrolls back."""

from __future__ import annotations

import asyncio

from delta_core.base.text import pluralize
from delta_tui.control.protocol import AppConversation
from delta_tui.render.lines import FAINT
from delta_tui.render.row import Row
from delta_tui.state import ViewState
from delta_tui.widgets.row_view import RowView
from delta_tui.widgets.tools_pane import ToolsPane
from delta_tui.widgets.transcript import Transcript

_EVENTS_AT_ONCE = 200


class EarlierRequests:
    """Marks where the requests before `conversation.past` belong, and fills them in on demand."""

    def __init__(
        self, conversation: AppConversation, transcript: Transcript, tools: ToolsPane
    ) -> None:
        self._conversation, self._transcript, self._tools = conversation, transcript, tools
        count = pluralize(conversation.earlier_requests, "earlier request")
        self._marker = transcript.add(Row.of((f"Loading {count}…", FAINT), gap=True))
        tools.is_partial = True

    def is_wanted_by(self, view: RowView) -> bool:
        """Whether the user has scrolled back in a list that lacks these requests."""
        scrolled_back = not view.viewport.at_end or view.viewport.top == (0, 0)
        return view in (self._transcript, self._tools) and scrolled_back

    async def fill_in(self) -> None:
        """Read the requests, and put their rows above the others without moving the view."""
        # The rows are built in panes that are never shown, so a running request is not disturbed.
        state = ViewState()
        transcript, tools = Transcript(state), ToolsPane(state)
        for number, event in enumerate(await self._conversation.read_earlier_events()):
            state.apply(event)
            transcript.show(event)
            tools.show(event)
            if number % _EVENTS_AT_ONCE == 0:
                await asyncio.sleep(0)
        # A request follows these, which ends their calls and mutes their last approval.
        transcript.begin_request()
        transcript.calls.interrupt_unfinished()
        tools.calls.interrupt_unfinished()
        # The marker is gone if another conversation has opened meanwhile.
        if self._marker in self._transcript.rows[:2]:
            self._transcript.replace_start(2, [self._transcript.rows[0], *transcript.rows[1:]])
            self._tools.add_earlier(tools.rows)
