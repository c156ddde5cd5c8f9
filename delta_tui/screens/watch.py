"""The screen of `delta tui --watch`: the app's panes, following an agent that runs elsewhere."""

from __future__ import annotations

from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widget import Widget

from delta_core.conversation.slash_commands import CommandRegistry
from delta_tui.control.watch_controller import SessionsChanged, SessionShown, WatchController
from delta_tui.screens.conversation import ConversationScreen
from delta_tui.screens.watch_commands import WatchCommands
from delta_tui.state import ViewState
from delta_tui.terminal.preferences import Appearance
from delta_tui.widgets.session_bar import SessionBar

_HINT = "Only watching: /waive, /override, /sessions"
_ROOM_FOR_TWO_PANES = 70


class WatchScreen(ConversationScreen):
    """Shows one hooked session at a time. Its prompt takes commands, and sends no messages."""

    BINDINGS = [
        Binding("ctrl+n", "next_session", "next session"),
        # These two are only in the help, which leaves room for the one above at 80 columns.
        Binding("ctrl+o", "zoom", show=False),
        Binding("ctrl+t", "toggle_panes", show=False),
    ]
    controller: WatchController

    def __init__(self, work_dir: Path, appearance: Appearance) -> None:
        registry = CommandRegistry([])
        super().__init__(ViewState(watching=True), registry, appearance)
        self.bar = SessionBar()
        self.prompt.placeholder = _HINT
        self.controller = WatchController(work_dir, self.post_message, self._is_user_busy)
        self.commands = WatchCommands(self.app, registry, self.controller, self.state)
        self._has_other_tabs = self._has_verdict = False

    def compose_header(self) -> ComposeResult:
        yield self.bar

    def on_mount(self) -> None:
        self.call_after_refresh(self.controller.start)

    def on_session_shown(self, message: SessionShown) -> None:
        self.state.reset(scripted=False)
        self.state.watched_agent = message.agent
        self.clear()
        self.show(message.past)

    def on_sessions_changed(self, message: SessionsChanged) -> None:
        self.bar.update(message.sessions, message.shown)
        self.set_ticking(message.is_active)
        self._has_verdict = bool(message.shown and message.shown.has_verdict)
        self._arrange_panes()
        self._has_other_tabs = len(message.sessions) > 1
        self.refresh_bindings()

    def on_resize(self) -> None:
        self.set_class(self.size.width < _ROOM_FOR_TWO_PANES, "-slim")

    def watch_focused(self, focused: Widget | None) -> None:
        super().watch_focused(focused)
        self._arrange_panes()

    def _arrange_panes(self) -> None:
        """Keep the scores and feedback in view, unless the user is going through all the panes."""
        self.set_class(self._has_verdict and not self.has_class("-in-panes"), "-verdict")

    def on_session_bar_picked(self, message: SessionBar.Picked) -> None:
        self.controller.pick(message.conversation_id)

    def action_next_session(self) -> None:
        self.controller.pick_next()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"interrupt": False, "next_session": self._has_other_tabs}.get(action, True)

    def _is_user_busy(self) -> bool:
        return bool(self.prompt.draft) or not self.is_active or self.focused is not self.prompt
