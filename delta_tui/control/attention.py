"""Rings the terminal's bell when Delta needs the user."""

import time
from typing import Any

from textual.screen import Screen

_LONG_ENOUGH_TO_LOOK_AWAY = 10


class Attention:
    def __init__(self, screen: Screen[Any]) -> None:
        self._screen = screen
        self._working_since: float | None = None

    def update(self, activity: str, *, ring: bool) -> None:
        app, now = self._screen.app, time.monotonic()
        since = self._working_since
        self._working_since = now if activity == "working" else None
        if activity == "waiting":
            if not self._screen.is_active:
                app.notify("Delta is waiting for you. Esc goes back.", severity="warning")
        elif (
            activity or since is None or (app.app_focus and now - since < _LONG_ENOUGH_TO_LOOK_AWAY)
        ):
            return
        if ring:
            app.bell()
