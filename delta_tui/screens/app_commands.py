"""The slash commands that only the app has. To add one, add an entry to `register`.

Each view is imported when it is first opened, to keep the first frame quick.
"""

from __future__ import annotations

import asyncio
from functools import partial
from typing import Any

from textual.app import App

from delta_core.conversation.slash_commands import Command
from delta_core.errors import UsageError
from delta_tui.control.controller import ConversationController
from delta_tui.control.slash_commands import SlashCommands
from delta_tui.render.modes import MODES
from delta_tui.state import ViewState
from delta_tui.terminal.clipboard import copy


class AppCommands:
    """Opens views with the data that they show, switches conversations, and changes the app."""

    def __init__(
        self,
        app: App[Any],
        controller: ConversationController,
        commands: SlashCommands,
        state: ViewState,
    ) -> None:
        self._app, self._controller, self._commands, self._state = app, controller, commands, state

    def register(self) -> None:
        """Add the commands to the registry, each at its place in the help."""
        add = self._commands.add
        add(Command("help", "Keys and commands"), self._show_help, before="review")
        add(Command("new", "Start a new conversation"), self._start_new, before="review")
        add(
            Command("resume", "Pick an earlier conversation", "[ID]"), self._resume, before="review"
        )
        add(
            Command("diff", "The whole change, with its findings"), self._show_diff, before="review"
        )
        add(
            Command("rules", "Search the rules, with their checks and record", "[TEXT]"),
            self._show_rules,
            before="undo",
        )
        add(
            Command("permissions", "Change the mode, or remove saved rules", "[MODE]", (*MODES,)),
            self._change_permissions,
            before="budget",
        )
        add(
            Command("cost", "Tokens, cache use and dollars by stage"),
            self._show_cost,
            before="budget",
        )
        self._commands.intercept("model", self._choose_model)
        add(Command("panes", "Hide or show the side panes"), self._toggle_panes)
        add(Command("theme", "Change the colours", "[NAME]"), self._change_theme)
        add(
            Command("copy", "Copy the last reply or command", "[command]", ("command",)), self._copy
        )
        add(Command("demo", "Watch a demo that needs no key"), self._start_demo)
        add(Command("quit", "Leave Delta"), self._quit)

    async def _show_help(self, _: str) -> None:
        from delta_tui.screens.help import HelpView

        self._app.push_screen(HelpView(self._state, self._commands.registry))

    async def _start_new(self, _: str) -> None:
        await self._controller.require_idle()
        self._controller.open(self._controller.launcher.open_another)

    async def _start_demo(self, _: str) -> None:
        await self._controller.require_idle()
        self._controller.open(self._controller.launcher.open_demo)

    async def _resume(self, wanted: str) -> None:
        conversation = await self._controller.require_idle()
        from delta_core.journal import history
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

    async def _show_diff(self, rule_id: str) -> None:
        conversation = await self._controller.get_conversation()
        from delta_tui.screens.diff import DiffView

        if (change := await conversation.change()) is None or change.empty:
            self._controller.say("There is no change to show yet.")
        else:
            view = DiffView(self._state, change, conversation.root, conversation.waive, rule_id)
            self._app.push_screen(view)

    async def _show_rules(self, query: str) -> None:
        conversation = await self._controller.get_conversation()
        from delta_tui.screens.rules import RulesView

        book, suite = conversation.rulebook, conversation.suite
        self._app.push_screen(RulesView(self._state, book, suite, conversation.root, query))

    async def _show_cost(self, _: str) -> None:
        from delta_tui.screens.cost import CostView

        self._app.push_screen(CostView(self._state))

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

    async def _toggle_panes(self, _: str) -> None:
        await self._app.run_action("screen.toggle_panes")

    async def _change_theme(self, name: str) -> None:
        app = self._app
        if not name:
            app.search_themes()
        elif known := next((t for t in (name, f"delta-{name}") if t in app.available_themes), None):
            app.theme = known
        else:
            raise UsageError(f"There is no theme {name!r}.", "/theme alone lists them.")

    async def _copy(self, what: str) -> None:
        if text := self._state.last_command if what == "command" else self._state.last_reply:
            copy(self._app, text)
        else:
            self._controller.say("There is nothing to copy yet.")

    async def _quit(self, _: str) -> None:
        self._app.exit()
