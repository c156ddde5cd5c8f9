"""Rings the terminal's bell when Delta needs the user."""

import time
from typing import Any

from textual.app import App

_LONG_ENOUGH_TO_LOOK_AWAY = 10


class Attention:
    """Calls the user when Delta waits for an answer, or ends work that they weren't watching."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._working_since: float | None = None

    def update(self, activity: str, *, ring: bool, prompt_visible: bool) -> None:
        """Take note of a new activity. `ring` is whether the settings allow the bell."""
        app, now = self._app, time.monotonic()
        since = self._working_since
        self._working_since = now if activity == "working" else None
        if activity == "waiting":
            if not prompt_visible:
                app.notify("Delta is waiting for you. Esc goes back.", severity="warning")
        elif activity or since is None:
            return  # no work has just ended
        elif app.app_focus and now - since < _LONG_ENOUGH_TO_LOOK_AWAY:
            return
        if ring:
            app.bell()
