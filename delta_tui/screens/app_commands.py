"""The app's slash commands that act on a conversation.

Each view is imported when it is first opened, to keep the first frame quick.
"""

from __future__ import annotations

import asyncio
from functools import partial
from typing import Any

from textual.app import App

from delta_core.errors import UsageError
from delta_tui.control.controller import ConversationController
from delta_tui.control.slash_commands import SlashCommands
from delta_tui.render.modes import MODES
from delta_tui.screens.view_commands import ViewCommands
from delta_tui.state import ViewState


class AppCommands:
    """Switches conversations and changes their set-up, beside the `ViewCommands`."""

    def __init__(
        self,
        app: App[Any],
        controller: ConversationController,
        commands: SlashCommands,
        state: ViewState,
    ) -> None:
        self._app, self._controller, self._commands, self._state = app, controller, commands, state

    def register(self) -> None:
        """Give each of the app's commands its handler."""
        ViewCommands(self._app, self._controller, self._commands, self._state).register()
        handle = self._commands.handle
        handle("new", self._start_new)
        handle("resume", self._resume)
        handle("model", self._choose_model)
        handle("permissions", self._change_permissions)
        handle("demo", self._start_demo)

    async def _start_new(self, _: str) -> None:
        await self._controller.require_idle()
        self._controller.open(self._controller.launcher.open_another)

    async def _start_demo(self, _: str) -> None:
        await self._controller.require_idle()
        self._controller.open(self._controller.launcher.open_demo)

    async def _resume(self, wanted: str) -> None:
        conversation = await self._controller.require_idle()
        from delta_core.conversation.journal import history
        from delta_tui.screens.resume import ResumeView

        if self._state.scripted:
            raise UsageError("The demo has no earlier conversations.")
        if not wanted:
            found = await asyncio.to_thread(history.list_conversations, conversation.root)
            others = [summary for summary in found if summary.id != conversation.id]
            self._app.push_screen(ResumeView(self._state, others), self._resume_choice)
        elif wanted != conversation.id:
            self._controller.open(partial(self._controller.launcher.open_another, resume=wanted))

    def _resume_choice(self, conversation_id: str | None) -> None:
        if conversation_id:
            self._commands.run("resume", conversation_id)

    async def _change_permissions(self, mode: str) -> None:
        conversation = await self._controller.get_conversation()
        from delta_tui.screens.permissions import PermissionsView

        if not mode:
            view = PermissionsView(
                self._state,
                conversation.mode,
                conversation.settings,
                conversation.saved_rules,
                conversation.set_mode,
            )
            self._app.push_screen(view)
        elif mode in MODES:
            conversation.set_mode(mode)
            self._controller.say(f"Permission mode: {mode}. {MODES[mode]}")
        else:
            raise UsageError(f"There is no mode {mode!r}.", f"Use one of: {', '.join(MODES)}.")

    async def _choose_model(self, arguments: str) -> None:
        """Ask for the role or the model, if `arguments` lacks one of them."""
        models = (await self._controller.get_conversation()).settings.models
        from delta_tui.screens.models import ModelNamesView, RolesView

        def go_on(role: str | None, name: str | None) -> None:
            if role and name is not None:
                self._commands.run("model", f"{role} {name}".strip())

        if len(arguments.split()) > 1:
            await self._commands.run_shared("model", arguments)
        elif arguments in dict(models):
            names = ModelNamesView(self._state, models, arguments)
            self._app.push_screen(names, lambda name: go_on(arguments, name))
        else:
            roles = RolesView(self._state, models, arguments)
            self._app.push_screen(roles, lambda role: go_on(role, arguments))
