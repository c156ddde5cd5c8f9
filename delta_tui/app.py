"""The Textual application: its theme, its palette, and how it ends."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterable
from functools import partial

from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.screen import Screen

from delta_core.base.loading import give_way
from delta_tui import themes
from delta_tui.commands import COMMANDS
from delta_tui.control.launcher import Launcher
from delta_tui.screens.main import MainScreen
from delta_tui.terminal import escape
from delta_tui.terminal.preferences import ThemeFile

_WIDTHS = [(0, "-narrow"), (110, "-medium"), (170, "-wide")]


class DeltaApp(App[None]):
    TITLE = "Delta"
    CSS_PATH = "app.tcss"
    HORIZONTAL_BREAKPOINTS = _WIDTHS
    BINDINGS = [
        Binding("ctrl+p", "command_palette", "commands", priority=True),
        Binding("ctrl+q", "quit", "quit", priority=True),
    ]

    def __init__(self, launcher: Launcher) -> None:
        # With its own colours Textual only turns them grey. With the terminal's it drops them.
        colourless = "NO_COLOR" in os.environ
        super().__init__(ansi_color=colourless or None)
        self.failure: BaseException | None = None
        """Why the app ended, if not by the user's wish."""
        self._launcher = launcher
        escape.install()
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        self._theme_file = ThemeFile()
        saved = "ansi-dark" if colourless else self._theme_file.read()
        # Assigning a theme parses the styles a second time, which the usual one can do without.
        self.set_reactive(App.theme, themes.DARK.name)
        self.stylesheet.set_variables(self.get_css_variables())
        self.theme = self._remembered = saved if saved in self.available_themes else self.theme

    def on_load(self) -> None:
        # From Python 3.12 Textual starts tasks eagerly, though not under test. Delta's code relies
        # on a new task waiting for its turn.
        asyncio.get_running_loop().set_task_factory(None)

    def get_default_screen(self) -> MainScreen:
        self.main = MainScreen(self._launcher, self._fail)
        # Textual would lay the screen out once without this, and then again.
        self.main.add_class([name for least, name in _WIDTHS if self.size.width >= least][-1])
        return self.main

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        for name, command in COMMANDS.items():
            yield SystemCommand(f"/{name}", command.help, partial(self.main.commander.pick, name))

    def watch_theme(self, name: str) -> None:
        if self.is_running and name != self._remembered:
            self._remembered = name
            self._theme_file.write(name)

    async def on_event(self, event: events.Event) -> None:
        # Here keys are still in order, and not yet bound for the widget that has the focus.
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            give_way()
            typing = isinstance(event, events.Paste) or event.is_printable
            if typing and self.screen_stack and self.screen is self.main:
                self.main.action_leave_pane()
        await super().on_event(event)

    async def on_unmount(self) -> None:
        await self.main.session.close()

    def _fail(self, error: BaseException) -> None:
        self.failure = error
        self.exit()

    def _handle_exception(self, error: Exception) -> None:
        self.failure = self.failure or error
        super()._handle_exception(error)

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables, which may hold secrets."""
        self.panic()
