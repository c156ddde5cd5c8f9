"""A passing message, for when the conversation is not on screen."""

from typing import Any

from textual.app import App

from delta_core.text import visible


def toast(app: App[Any], message: str | BaseException) -> None:
    if isinstance(message, str):
        app.notify(visible(message), timeout=3, markup=False)
    else:
        app.notify(visible(str(message)), severity="error", markup=False)
