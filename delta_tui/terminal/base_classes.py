"""The changes to Textual's `App` and `Screen` that it has no public way to make."""

import asyncio
from functools import cached_property

from textual.app import App
from textual.screen import Screen
from textual.timer import Timer

from delta_tui.terminal import escape

_FRAME_SECONDS = 0.002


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


class QuickScreen(Screen[None]):
    """A screen that draws a key at once, even just after a spinner or streamed text.

    After each frame, Textual holds the next for up to two of its frame times, which is 33 ms. What
    changes often in Delta sets its own pace, so a short frame time adds few frames.
    """

    @cached_property
    def _update_timer(self) -> Timer:
        return self.set_interval(_FRAME_SECONDS, self._on_timer_update, pause=True)
