"""The slash commands that show something or change the app, which also work while watching.

Each view is imported when it is first opened, to keep the first frame quick.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from textual.app import App

from delta_core.errors import UsageError
from delta_tui.control.base_controller import Controller
from delta_tui.control.slash_commands import CommandRunner
from delta_tui.state import ViewState
from delta_tui.terminal.clipboard import copy

if TYPE_CHECKING:
    from delta_core.base.schema.rulebook import Due, Level


class ViewCommands:
    """Opens views with the data that they show, and changes how the app looks."""

    def __init__(
        self, app: App[Any], controller: Controller, commands: CommandRunner, state: ViewState
    ) -> None:
        self._app, self._controller, self._commands, self._state = app, controller, commands, state

    def register(self) -> None:
        """Give each of these commands its handler."""
        handle = self._commands.handle
        handle("help", self._show_help)
        handle("diff", self._show_diff)
        handle("rules", self._show_rules)
        handle("cost", self._show_cost)
        handle("panes", self._toggle_panes)
        handle("theme", self._change_theme)
        handle("copy", self._copy)
        handle("quit", self._quit)

    async def _show_help(self, _: str) -> None:
        from delta_tui.screens.help import HelpView

        self._app.push_screen(HelpView(self._state, self._commands.registry))

    async def _show_diff(self, rule_id: str) -> None:
        conversation = await self._controller.get_conversation()
        from delta_tui.screens.diff import DiffView

        if (change := await conversation.change()) is None or change.empty:
            self._controller.say("There is no change to show yet.")
        else:
            view = DiffView(
                self._state,
                change,
                conversation.root,
                conversation.waive,
                rule_id,
                self._commands.run,
            )
            self._app.push_screen(view)

    async def _show_rules(self, query: str) -> None:
        conversation = await self._controller.get_conversation()
        from delta_tui.screens.rules import RulesView

        book, suite = conversation.rulebook, conversation.suite

        def set_level(rule_id: str, level: Level, due: Due) -> None:
            self._controller.spawn(conversation.set_level(rule_id, level, due))

        view = RulesView(self._state, book, suite, conversation.root, query, set_level)
        self._app.push_screen(view)

    async def _show_cost(self, _: str) -> None:
        from delta_tui.screens.cost import CostView

        self._app.push_screen(CostView(self._state))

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
