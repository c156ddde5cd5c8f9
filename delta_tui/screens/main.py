"""The conversation, its four panes and the prompt, and the wiring between them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.screen import Screen
from textual.widget import Widget

from delta_tui.control.attention import Attention
from delta_tui.control.controller import ConversationController
from delta_tui.control.launcher import Launcher, Opened
from delta_tui.control.question_presenter import QuestionPresenter
from delta_tui.control.slash_commands import SlashCommands
from delta_tui.terminal import preferences
from delta_tui.terminal.clipboard import copy
from delta_tui.widgets.feedback_pane import FeedbackPane
from delta_tui.widgets.key_bar import KeyBar
from delta_tui.widgets.plan_pane import PlanPane
from delta_tui.widgets.prompt.completions import Completions
from delta_tui.widgets.prompt.file_names import file_names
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
    AUTO_FOCUS = "Prompt"
    ALLOW_IN_MAXIMIZED_VIEW = "StageStrip, KeyBar"
    BINDINGS = [
        Binding("escape", "interrupt", "interrupt"),
        Binding("tab", "app.focus_next", "panes"),
        Binding("f1", "command('help')", "help"),
        Binding("f2", "command('diff')", "diff"),
        Binding("f3", "command('rules')", "rules"),
        Binding("ctrl+o", "zoom", "zoom"),
        Binding("ctrl+c", "cancel", show=False),
    ]

    def __init__(self, launcher: Launcher, fail: Callable[[BaseException], None]) -> None:
        super().__init__()
        self.strip, self.status, self.transcript = StageStrip(), StatusLine(), Transcript()
        self.tools, self.feedback = ToolsPane(), FeedbackPane()
        self.panes = PlanPane(), self.tools, ScoresPane(), self.feedback
        self.request, self.completions = RequestPanel(), Completions()
        self.prompt = Prompt(self.completions)
        self.asker = QuestionPresenter(self.request, self.prompt, self.update_activity)
        self.session = ConversationController(self, launcher, fail)
        self.commander = SlashCommands(self)
        self.strip.scripted = self.transcript.welcome.scripted = launcher.demo
        self.prompt.placeholder = _IDLE
        self._views = (self.strip, self.status, self.transcript, *self.panes)
        self._attention = Attention(self)
        self._activity = ""

    def compose(self) -> ComposeResult:
        yield self.strip
        with Container(id="desk"):
            yield self.transcript
            yield Container(*self.panes, id="panes")
            yield Container(self.request, self.completions, self.prompt, id="input")
        yield self.status
        yield KeyBar()

    def on_mount(self) -> None:
        self._ticker = self.set_interval(_TICK_SECONDS, self._tick, pause=True)
        self.call_after_refresh(self.session.open, self.session.launcher.first)

    @property
    def focus_chain(self) -> list[Widget]:
        return [self.maximized] if self.maximized else [self.prompt, *self.panes, self.transcript]

    def begin(self, opened: Opened) -> None:
        """Shows a conversation that has just opened, with all that it already holds."""
        for view in self._views:
            view.reset()
        self.strip.scripted = opened.scripted
        self.transcript.greet(has_credentials=opened.has_credentials, scripted=opened.scripted)
        past = opened.conversation.past
        self.show(past)
        last = next((e for e in reversed(past) if e.type in ("user_message", "result")), None)
        if last and last.type == "user_message":
            from delta_core.events import Result  # not needed for the first frame

            self.show([Result(status="cancelled", summary="Cut short. /retry goes on from here.")])
        if not opened.scripted:
            self.prompt.recall.load(preferences.saved_prompts(opened.conversation.root))

    def show(self, events: Sequence[Event]) -> None:
        for view in self._views:
            for event in events:
                view.show(event)

    def update_activity(self) -> None:
        activity = "waiting" if self.asker.hint else self.session.activity
        self.prompt.placeholder = self.asker.hint or _HINTS.get(activity, _IDLE)
        if activity == self._activity or not self.is_running:
            return
        current = self.session.current
        self._attention.update(
            activity, ring=bool(current and current.conversation.settings.notify)
        )
        self._activity = activity
        self.strip.set_activity(activity)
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
        self.asker.arm()

    def on_prompt_submitted(self, message: Prompt.Submitted) -> None:
        self.transcript.follow()
        self.commander.submit(message.text)

    def on_prompt_wants_files(self) -> None:
        async def list_files() -> None:
            work_dir = (await self.session.opened()).work_dir
            self.prompt.set_files(await asyncio.to_thread(file_names, work_dir))

        self.session.spawn(list_files())

    def on_request_panel_clicked(self, message: RequestPanel.Clicked) -> None:
        self.asker.click(message.answer)

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        if rule_id := getattr(message.row.value, "id", None):
            self.commander.run("diff", rule_id)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "interrupt" or bool(self._activity)

    def action_command(self, name: str) -> None:
        self.commander.pick(name)

    def action_interrupt(self) -> None:
        self.action_leave_pane()
        if unsent := self.session.interrupt():
            self.prompt.set_draft("\n".join(filter(None, (*unsent, self.prompt.draft))))

    def action_leave_pane(self) -> None:
        if self.maximized:
            self.minimize()
        if self.focused is not self.prompt:
            self.set_focus(self.prompt)

    def action_page(self, direction: int) -> None:
        body = self.request.body
        cut = self.request.display and not (body.port.at_end and body.port.top == (0, 0))
        (body if cut else self.transcript).page(direction)

    def action_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused is self.prompt and self.request.display:
            self.request.zoom()
        else:
            pane = self.focused if isinstance(self.focused, RowList) else self.transcript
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
