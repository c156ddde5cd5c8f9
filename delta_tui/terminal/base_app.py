"""The changes to Textual's `App` that it has no public way to make."""

import asyncio

from textual.app import App

from delta_tui.terminal import escape


class TerminalApp(App[None]):
    """An app that never loses Esc, starts tasks lazily, and leaves crash reports to its caller."""

    def __init__(self, *, ansi_color: bool | None = None) -> None:
        super().__init__(ansi_color=ansi_color)
        self.failure: BaseException | None = None
        """The error that ended the app. None if it is running, or the user quit."""
        escape.install()

    def on_load(self) -> None:
        # From Python 3.12 Textual makes new tasks start inside `create_task`, though not under
        # test. Turn that off, because Delta's code stores a new task before the task can run.
        asyncio.get_running_loop().set_task_factory(None)

    def _handle_exception(self, error: Exception) -> None:
        self.failure = self.failure or error
        super()._handle_exception(error)

    def _fatal_error(self) -> None:
        """Exit without Textual's own report, which prints local variables that may hold secrets."""
        self.panic()
