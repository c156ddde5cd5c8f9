"""The change to Textual's `Screen` that it has no public way to make."""

from functools import cached_property

from textual.screen import Screen
from textual.timer import Timer

_FRAME_SECONDS = 0.002


class QuickScreen(Screen[None]):
    """A screen that draws a key at once, even just after a spinner or streamed text.

    After each frame, Textual holds the next for up to two of its frame times, which is 33 ms. What
    changes often in Delta sets its own pace, so a short frame time adds few frames.
    """

    @cached_property
    def _update_timer(self) -> Timer:
        return self.set_interval(_FRAME_SECONDS, self._on_timer_update, pause=True)
