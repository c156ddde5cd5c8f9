"""A passing message, for when the conversation is not on screen."""

from typing import Any

from textual.app import App

from delta_core.base.text import escape_controls


def show_toast(app: App[Any], message: str | BaseException) -> None:
    """Show a message or an error briefly, as plain text."""
    if isinstance(message, str):
        app.notify(escape_controls(message), timeout=3, markup=False)
    else:
        app.notify(escape_controls(str(message)), severity="error", markup=False)
