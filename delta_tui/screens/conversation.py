"""What the main screen and the watching one share: a conversation, its panes and a prompt."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding
from textual.events import ScreenResume
from textual.widget import Widget

from delta_core.conversation.slash_commands import CommandRegistry
from delta_tui.control.base_controller import Controller
from delta_tui.control.messages import EventsArrived, NoticePosted
from delta_tui.control.slash_commands import CommandRunner
from delta_tui.state import ViewState
from delta_tui.terminal import preferences
from delta_tui.terminal.base_classes import QuickScreen
from delta_tui.terminal.clipboard import copy
from delta_tui.widgets.feedback_pane import FeedbackPane
from delta_tui.widgets.group import Group
from delta_tui.widgets.key_bar import KeyBar
from delta_tui.widgets.pane import Pane
from delta_tui.widgets.pane_summary import PaneSummary
from delta_tui.widgets.plan_pane import PlanPane
from delta_tui.widgets.prompt.completion import Completions
from delta_tui.widgets.prompt.prompt import Prompt
from delta_tui.widgets.request_panel import RequestPanel
from delta_tui.widgets.row_list import RowList
from delta_tui.widgets.scores_pane import ScoresPane
from delta_tui.widgets.stage_strip import StageStrip
from delta_tui.widgets.status_line import StatusLine
from delta_tui.widgets.tools_pane import ToolsPane
from delta_tui.widgets.transcript import Transcript

if TYPE_CHECKING:
    from delta_core.events import Event

WIDTHS = [(0, "-narrow"), (110, "-medium"), (170, "-wide")]
"""The least width at which each class of the style sheet applies."""
_TICK_SECONDS = 0.125


class ConversationScreen(QuickScreen):
    """Shows a controller's events in the widgets, and passes the user's input to its commands."""

    AUTO_FOCUS = "Prompt"
    BLANK = True  # its widgets cover it, so rendering its own lines would be wasted
    ALLOW_IN_MAXIMIZED_VIEW = "StageStrip, SessionBar, KeyBar"
    BINDINGS = [
        Binding("tab", "app.focus_next", "panes"),
        Binding("f1", "command('help')", "help"),
        Binding("f2", "command('diff')", "diff"),
        Binding("f3", "command('rules')", "rules"),
        Binding("ctrl+o", "zoom", "zoom"),
        Binding("ctrl+t", "toggle_panes", "hide/show panes"),
        Binding("ctrl+c", "cancel", show=False),
    ]
    controller: Controller
    commands: CommandRunner

    def __init__(
        self, state: ViewState, registry: CommandRegistry, appearance: preferences.Appearance
    ) -> None:
        # Give the width class now, or Textual would style and lay the screen out twice.
        width = [name for least, name in WIDTHS if self.app.size.width >= least][-1]
        hidden = " -panes-hidden" if appearance.read("panes_hidden") else ""
        super().__init__(classes=width + hidden)
        self._shown_before = False
        self.state, self._appearance = state, appearance
        self.status = StatusLine(state)
        self.transcript, self.tools = Transcript(state), ToolsPane(state)
        self.panes = PlanPane(state), self.tools, ScoresPane(state), FeedbackPane(state)
        self.summary = PaneSummary(self.panes)
        self.request, self.completions = RequestPanel(), Completions()
        self.prompt = Prompt(self.completions, registry)
        self.event_widgets: list[StageStrip | StatusLine | Pane] = [
            self.status,
            self.transcript,
            *self.panes,
        ]

    @abstractmethod
    def compose_header(self) -> ComposeResult:
        """Yield the widgets above the conversation."""

    def compose(self) -> ComposeResult:
        yield from self.compose_header()
        yield self.summary
        with Group(id="desk"):
            yield self.transcript
            yield Group(*self.panes, id="panes")
            yield Group(self.request, self.completions, self.prompt, id="input")
        yield self.status
        yield KeyBar()

    def on_mount(self) -> None:
        self._ticker = self.set_interval(_TICK_SECONDS, self.tick, pause=True)

    def on_screen_resume(self, event: ScreenResume) -> None:
        # The first time, every widget has only just been styled, so Textual needn't do it again.
        event.refresh_styles &= self._shown_before
        self._shown_before = True

    def clear(self) -> None:
        """Empty the widgets, because another conversation takes their place."""
        for widget in self.event_widgets:
            widget.reset()

    def show(self, events: Sequence[Event]) -> None:
        """Pass each event to the shared state first, and then to every widget."""
        for event in events:
            self.state.apply(event)
            for widget in self.event_widgets:
                widget.show(event)
        if self.summary.display:
            self.summary.refresh()

    def set_ticking(self, is_working: bool) -> None:
        """Run the clocks only during work, so that an idle app draws nothing."""
        if is_working and self.app.animation_level != "none":
            self._ticker.resume()
        else:
            self._ticker.pause()

    def tick(self) -> None:
        """Advance the clocks of the calls that are running."""
        self.transcript.calls.tick()
        self.tools.calls.tick()

    @property
    def focus_chain(self) -> list[Widget]:
        return [self.maximized] if self.maximized else [self.prompt, *self.panes, self.transcript]

    def watch_focused(self, focused: Widget | None) -> None:
        """Hidden panes come into view for as long as one of them has the focus."""
        if focused is not None:
            self.set_class(focused in self.panes, "-in-panes")

    def on_events_arrived(self, message: EventsArrived) -> None:
        self.show(message.events)

    def on_notice_posted(self, message: NoticePosted) -> None:
        self.transcript.say(message.text, message.level)

    def on_prompt_submitted(self, message: Prompt.Submitted) -> None:
        self.transcript.follow()
        self.commands.submit(message.text)

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        if rule_id := getattr(message.row.value, "id", None):
            self.commands.run("diff", rule_id)

    def action_command(self, name: str) -> None:
        """Run a command from a key or the palette. If it needs arguments, start typing it."""
        while self.app.screen is not self:
            self.app.pop_screen()
        if (command := self.commands.registry.find(name)) and command.needs_arguments:
            self.prompt.set_draft(f"/{name} {self.prompt.draft}")
            self.action_leave_pane()
        else:
            self.commands.run(name)

    def action_leave_pane(self) -> None:
        if self.maximized:
            self.minimize()
        if self.focused is not self.prompt:
            self.set_focus(self.prompt)

    def action_toggle_panes(self) -> None:
        """Hide or show the panes. A narrow screen has room for them or for the conversation."""
        if self.has_class("-narrow") and self.focused not in self.panes:
            self.action_leave_pane()
            self.set_focus(self.panes[0])
            return
        if not self.has_class("-narrow"):
            self.toggle_class("-panes-hidden")
            self._appearance.write("panes_hidden", self.has_class("-panes-hidden"))
        self.action_leave_pane()

    def action_page(self, direction: int) -> None:
        self.transcript.page(direction)

    def action_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused is self.prompt and self.request.display:
            self.request.zoom()
        else:
            pane = self.focused if isinstance(self.focused, RowList) else self.transcript
            if pane is not self.focused:
                self.transcript.point_at_last_call()
            self.set_focus(pane)
            self.maximize(pane, container=False)

    async def action_cancel(self) -> None:
        if selected := self.get_selected_text():
            copy(self.app, selected)
        elif self.prompt.draft:
            self.prompt.set_draft("")
        elif not await self.app.run_action("interrupt", self):
            raise SkipAction  # Textual then says how to quit
