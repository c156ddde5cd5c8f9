"""The screen on which the user works with Delta's own pipeline."""

from __future__ import annotations

import asyncio

from textual.app import ComposeResult
from textual.binding import Binding
from textual.events import ScreenResume

from delta_core.conversation.slash_commands import COMMANDS, CommandRegistry, parse_command
from delta_tui.control.attention import Attention
from delta_tui.control.controller import ConversationController
from delta_tui.control.launcher import Launcher
from delta_tui.control.messages import ConversationOpened
from delta_tui.control.question_presenter import QuestionPresenter
from delta_tui.control.slash_commands import SlashCommands
from delta_tui.render.modes import find_next_mode
from delta_tui.screens.app_commands import AppCommands
from delta_tui.screens.conversation import ConversationScreen
from delta_tui.state import ViewState
from delta_tui.terminal import preferences
from delta_tui.widgets.request_panel import RequestPanel
from delta_tui.widgets.stage_strip import StageStrip

_IDLE = "Ask a question, or describe a change"
_HINTS = {"working": "Add a message, or press Esc to interrupt"}


class MainScreen(ConversationScreen):
    """Adds the stages, the requests and the interrupting of a conversation that Delta drives."""

    BINDINGS = [
        Binding("escape", "interrupt", "interrupt"),
        Binding("shift+tab", "next_mode", "mode", priority=True),
    ]
    controller: ConversationController
    commands: SlashCommands

    def __init__(self, launcher: Launcher, appearance: preferences.Appearance) -> None:
        state, registry = ViewState(scripted=launcher.demo), CommandRegistry(COMMANDS)
        super().__init__(state, registry, appearance)
        self.strip = StageStrip(state)
        self.event_widgets.append(self.strip)
        self.prompt.placeholder = _IDLE
        self.questions = QuestionPresenter(self.request, self.prompt, self.post_message)
        self.controller = ConversationController(launcher, self.questions, self.post_message)
        self.commands = SlashCommands(registry, self.controller)
        AppCommands(self.app, self.controller, self.commands, state).register()
        self._attention = Attention(self.app)
        self._activity = ""

    def compose_header(self) -> ComposeResult:
        yield self.strip

    def on_mount(self) -> None:
        self.call_after_refresh(self.controller.open_first)

    def on_conversation_opened(self, message: ConversationOpened) -> None:
        """Clear the screen, and replay the events that the conversation already holds."""
        opened = message.opened
        self.state.reset(scripted=opened.scripted, no_access=opened.no_access)
        self.clear()
        past = opened.conversation.past
        self.show(past)
        last = next((e for e in reversed(past) if e.type in ("user_message", "result")), None)
        if last and last.type == "user_message":
            from delta_core.events import Result  # not needed for the first frame

            self.show([Result(status="cancelled", summary="Cut short. /retry goes on from here.")])
        self.commands.registry.set_custom(opened.custom_commands)
        if not opened.scripted:
            self.prompt.earlier_prompts.load(preferences.load_prompts(opened.conversation.root))
        if parse_command(opened.request):
            self.commands.submit(opened.request)
        # The import slows all else down, so the conversation is drawn first.
        self.transcript.call_after_refresh(self.controller.preload)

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
        self.set_ticking(activity == "working")
        if activity == "waiting":
            self.action_leave_pane()

    def tick(self) -> None:
        self.strip.tick()
        super().tick()

    def on_screen_resume(self, event: ScreenResume) -> None:
        self.questions.enable_keys_when_drawn()

    def on_prompt_wants_files(self) -> None:
        async def list_files() -> None:
            work_dir = (await self.controller.get_conversation()).work_dir
            # This imports the git package, which the first frame doesn't need.
            from delta_tui.widgets.prompt.file_names import list_file_names

            self.prompt.set_files(await asyncio.to_thread(list_file_names, work_dir))

        self.controller.spawn(list_files())

    def on_request_panel_clicked(self, message: RequestPanel.Clicked) -> None:
        self.questions.click(message.answer)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "interrupt" or bool(self._activity)

    def action_interrupt(self) -> None:
        self.action_leave_pane()
        if unsent := self.controller.interrupt():
            self.prompt.set_draft("\n".join(filter(None, (*unsent, self.prompt.draft))))

    def action_next_mode(self) -> None:
        async def switch() -> None:
            conversation = await self.controller.get_conversation()
            mode, approval = find_next_mode(conversation.mode, conversation.settings.plan_approval)
            conversation.set_mode(mode, plan_approval=approval)

        self.controller.spawn(switch())

    def action_page(self, direction: int) -> None:
        """Scroll an open request that is too long for its panel, or else the conversation."""
        viewport = self.request.body.viewport
        if self.request.display and not (viewport.at_end and viewport.top == (0, 0)):
            self.request.body.page(direction)
        else:
            self.transcript.page(direction)
