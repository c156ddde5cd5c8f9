"""The conversation, its four panes and the prompt, and the wiring between them."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.screen import Screen
from textual.widget import Widget

from delta_core.conversation.slash_commands import CommandRegistry
from delta_tui.control.attention import Attention
from delta_tui.control.controller import ConversationController
from delta_tui.control.launcher import Launcher
from delta_tui.control.messages import ConversationOpened, EndRead, EventsArrived, NoticePosted
from delta_tui.control.question_presenter import QuestionPresenter
from delta_tui.control.slash_commands import SlashCommands
from delta_tui.render.modes import find_next_mode
from delta_tui.screens.app_commands import AppCommands
from delta_tui.state import ViewState
from delta_tui.terminal import preferences
from delta_tui.terminal.clipboard import copy
from delta_tui.widgets.feedback_pane import FeedbackPane
from delta_tui.widgets.key_bar import KeyBar
from delta_tui.widgets.pane_summary import PaneSummary
from delta_tui.widgets.plan_pane import PlanPane
from delta_tui.widgets.prompt.completions import Completions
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

_TICK_SECONDS = 0.125
_IDLE = "Ask a question, or describe a change"
_HINTS = {"working": "Add a message, or press Esc to interrupt"}


class MainScreen(Screen[None]):
    """Passes the user's input to the controller, and the controller's messages to the widgets."""

    AUTO_FOCUS = "Prompt"
    ALLOW_IN_MAXIMIZED_VIEW = "StageStrip, KeyBar"
    BINDINGS = [
        Binding("escape", "interrupt", "interrupt"),
        Binding("tab", "app.focus_next", "panes"),
        Binding("shift+tab", "next_mode", "mode", priority=True),
        Binding("f1", "command('help')", "help"),
        Binding("f2", "command('diff')", "diff"),
        Binding("f3", "command('rules')", "rules"),
        Binding("ctrl+o", "zoom", "zoom"),
        Binding("ctrl+t", "toggle_panes", "hide/show panes"),
        Binding("ctrl+c", "cancel", show=False),
    ]

    def __init__(self, launcher: Launcher, appearance: preferences.Appearance) -> None:
        super().__init__(classes="-panes-hidden" if appearance.read("panes_hidden") else None)
        self._appearance = appearance
        self.state = state = ViewState(scripted=launcher.demo)
        registry = CommandRegistry()
        self.strip, self.status = StageStrip(state), StatusLine(state)
        self.transcript, self.tools = Transcript(state), ToolsPane(state)
        self.panes = PlanPane(state), self.tools, ScoresPane(state), FeedbackPane(state)
        self.summary = PaneSummary(self.panes)
        self.request, self.completions = RequestPanel(), Completions()
        self.prompt = Prompt(self.completions, registry)
        self.prompt.placeholder = _IDLE
        self.questions = QuestionPresenter(self.request, self.prompt, self.post_message)
        self.controller = ConversationController(launcher, self.questions, self.post_message)
        self.commands = SlashCommands(registry, self.controller)
        AppCommands(self.app, self.controller, self.commands, state).register()
        self._event_widgets = (self.strip, self.status, self.transcript, *self.panes)
        self._attention = Attention(self.app)
        self._activity = ""

    def compose(self) -> ComposeResult:
        yield self.strip
        yield self.summary
        with Container(id="desk"):
            yield self.transcript
            yield Container(*self.panes, id="panes")
            yield Container(self.request, self.completions, self.prompt, id="input")
        yield self.status
        yield KeyBar()

    def on_mount(self) -> None:
        self._ticker = self.set_interval(_TICK_SECONDS, self._tick, pause=True)
        self.call_after_refresh(self.controller.open_first)

    @property
    def focus_chain(self) -> list[Widget]:
        return [self.maximized] if self.maximized else [self.prompt, *self.panes, self.transcript]

    def watch_focused(self, focused: Widget | None) -> None:
        """Hidden panes come into view for as long as one of them has the focus."""
        if focused is not None:
            self.set_class(focused in self.panes, "-in-panes")

    def on_end_read(self, message: EndRead) -> None:
        """Show the end of a long conversation while the whole of it is read."""
        self.transcript.begin_request()  # the events start in the middle of one
        for event in message.events:
            self.state.apply(event)
            self.transcript.show(event)

    def on_conversation_opened(self, message: ConversationOpened) -> None:
        """Clear the screen, and replay the events that the conversation already holds."""
        opened = message.opened
        self.state.reset(scripted=opened.scripted, no_access=opened.no_access)
        for widget in self._event_widgets:
            widget.reset()
        past = opened.conversation.past
        self._show(past)
        last = next((e for e in reversed(past) if e.type in ("user_message", "result")), None)
        if last and last.type == "user_message":
            from delta_core.events import Result  # not needed for the first frame

            self._show([Result(status="cancelled", summary="Cut short. /retry goes on from here.")])
        if not opened.scripted:
            self.prompt.earlier_prompts.load(preferences.load_prompts(opened.conversation.root))

    def on_events_arrived(self, message: EventsArrived) -> None:
        self._show(message.events)

    def on_notice_posted(self, message: NoticePosted) -> None:
        self.transcript.say(message.text, message.level)

    def _show(self, events: Sequence[Event]) -> None:
        for event in events:
            self.state.apply(event)
            for widget in self._event_widgets:
                widget.show(event)
        if self.summary.display:
            self.summary.refresh()

    def on_activity_changed(self) -> None:
        activity = "waiting" if self.questions.hint else self.controller.activity
        self.prompt.placeholder = self.questions.hint or _HINTS.get(activity, _IDLE)
        if activity == self._activity or not self.is_running:
            return
        current = self.controller.current
        ring = bool(current and current.conversation.settings.notify)
        self._attention.update(activity, ring=ring, prompt_visible=self.is_active)
        self._activity = activity
        self.strip.set_activity(activity)
        self.summary.set_class(activity == "waiting", "-crowded-out")
        self.refresh_bindings()
        if activity == "working" and self.app.animation_level != "none":
            self._ticker.resume()
        else:
            self._ticker.pause()
        if activity == "waiting":
            self.action_leave_pane()

    def _tick(self) -> None:
        self.strip.tick()
        self.transcript.calls.tick()
        self.tools.calls.tick()

    def on_screen_resume(self) -> None:
        self.questions.enable_keys_when_drawn()

    def on_prompt_submitted(self, message: Prompt.Submitted) -> None:
        self.transcript.follow()
        self.commands.submit(message.text)

    def on_prompt_wants_files(self) -> None:
        async def list_files() -> None:
            work_dir = (await self.controller.get_conversation()).work_dir
            # This imports the git package, which the first frame doesn't need.
            from delta_tui.widgets.prompt.file_names import file_names

            self.prompt.set_files(await asyncio.to_thread(file_names, work_dir))

        self.controller.spawn(list_files())

    def on_request_panel_clicked(self, message: RequestPanel.Clicked) -> None:
        self.questions.click(message.answer)

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        if rule_id := getattr(message.row.value, "id", None):
            self.commands.run("diff", rule_id)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "interrupt" or bool(self._activity)

    def action_command(self, name: str) -> None:
        """Run a command from a key or the palette. If it needs arguments, start typing it."""
        while self.app.screen is not self:
            self.app.pop_screen()
        if (command := self.commands.registry.find(name)) and command.needs_arguments:
            self.prompt.set_draft(f"/{name} {self.prompt.draft}")
            self.action_leave_pane()
        else:
            self.commands.run(name)

    def action_interrupt(self) -> None:
        self.action_leave_pane()
        if unsent := self.controller.interrupt():
            self.prompt.set_draft("\n".join(filter(None, (*unsent, self.prompt.draft))))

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

    def action_next_mode(self) -> None:
        async def switch() -> None:
            conversation = await self.controller.get_conversation()
            mode, approval = find_next_mode(conversation.mode, conversation.settings.plan_approval)
            conversation.set_mode(mode, plan_approval=approval)

        self.controller.spawn(switch())

    def action_page(self, direction: int) -> None:
        body = self.request.body
        cut = self.request.display and not (body.viewport.at_end and body.viewport.top == (0, 0))
        (body if cut else self.transcript).page(direction)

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

    def action_cancel(self) -> None:
        if selected := self.get_selected_text():
            copy(self.app, selected)
        elif self.prompt.draft:
            self.prompt.set_draft("")
        elif self._activity:
            self.action_interrupt()
        else:
            raise SkipAction  # Textual then says how to quit
