"""The Textual application: its theme, its palette, and how it ends."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import cast

from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.screen import Screen

from delta_tui import themes
from delta_tui.control.launcher import Launcher
from delta_tui.control.messages import OpenFailed
from delta_tui.render.lines import assemble
from delta_tui.screens.conversation import WIDTHS, ConversationScreen
from delta_tui.screens.main import MainScreen
from delta_tui.terminal.base_classes import TerminalApp
from delta_tui.terminal.preferences import Appearance


class BaseApp(TerminalApp):
    """What `delta tui` is with and without `--watch`."""

    TITLE = "Delta"
    CSS_PATH = "app.tcss"
    HORIZONTAL_BREAKPOINTS = WIDTHS
    BINDINGS = [
        Binding("ctrl+p", "command_palette", "commands", priority=True),
        Binding("ctrl+q", "quit", "quit", priority=True),
    ]
    main: ConversationScreen

    def __init__(self) -> None:
        # For NO_COLOR, use the terminal's colours: Textual drops those, but only greys its own.
        colourless = "NO_COLOR" in os.environ
        super().__init__(ansi_color=colourless or None)
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        self._appearance = Appearance()
        saved = "ansi-dark" if colourless else str(self._appearance.read("theme"))
        # Set the default theme directly, because assigning it would parse the styles again.
        self.set_reactive(App.theme, themes.DARK.name)
        self.stylesheet.set_variables(self.get_css_variables())
        self.theme = self._saved_theme = saved if saved in self.available_themes else self.theme

    @abstractmethod
    def make_main_screen(self) -> ConversationScreen:
        """Return the screen that the app starts on, and that views open over."""

    def get_default_screen(self) -> ConversationScreen:
        self.main = self.make_main_screen()
        return self.main

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        for command in self.main.commands.registry:
            run = partial(self.main.action_command, command.name)
            # A file can supply the help. The palette reads markup in a string, but not in this.
            about = cast(str, assemble(command.help))
            yield SystemCommand(f"/{command.name}", about, run)

    def watch_theme(self, name: str) -> None:
        if self.is_running and name != self._saved_theme:
            self._saved_theme = name
            self._appearance.write("theme", name)

    async def on_event(self, event: events.Event) -> None:
        # Move the focus to the prompt when the user types. This is the last point at which keys
        # are in order and not yet addressed to the focused widget.
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            typing = isinstance(event, events.Paste) or event.is_printable
            if typing and self.screen_stack and self.screen is self.main:
                self.main.action_leave_pane()
        await super().on_event(event)

    async def on_unmount(self) -> None:
        await self.main.controller.close()

    def on_open_failed(self, message: OpenFailed) -> None:
        self.failure = message.error
        self.exit()


class DeltaApp(BaseApp):
    """The app behind `delta tui`. The launcher says which conversation it opens."""

    main: MainScreen

    def __init__(self, launcher: Launcher) -> None:
        super().__init__()
        self._launcher = launcher

    def make_main_screen(self) -> MainScreen:
        return MainScreen(self._launcher, self._appearance)


class WatchApp(BaseApp):
    """The app behind `delta tui --watch`, which follows the hooked agents of a checkout."""

    def __init__(self, work_dir: Path) -> None:
        super().__init__()
        self._work_dir = work_dir

    def make_main_screen(self) -> ConversationScreen:
        from delta_tui.screens.watch import WatchScreen  # the other app starts without it

        return WatchScreen(self._work_dir, self._appearance)
