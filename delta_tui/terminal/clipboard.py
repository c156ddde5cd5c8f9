"""Copying: through the terminal, which works over SSH, and through the desktop's own tool."""

import asyncio
import os
import shutil
import subprocess
from contextlib import suppress
from typing import Any

from textual.app import App

from delta_core.base.text import escape_controls, pluralize
from delta_tui.terminal.toast import show_toast

# Each with a variable that shows that its desktop is here.
_TOOLS = (
    ("TERM_PROGRAM", ["pbcopy"]),
    ("WAYLAND_DISPLAY", ["wl-copy"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard"]),
)


def copy(app: App[Any], text: str) -> None:
    """Put text on the clipboard, and tell the user."""
    text = escape_controls(text)  # it may well be pasted into a terminal
    app.copy_to_clipboard(text)
    if not app.is_headless:
        asyncio.get_running_loop().run_in_executor(None, _copy_on_desktop, text)
    show_toast(app, f"Copied {pluralize(len(text), 'character')}.")


def _copy_on_desktop(text: str) -> None:
    for variable, command in _TOOLS:
        if variable in os.environ and shutil.which(command[0]):
            quiet = subprocess.DEVNULL
            with suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(command, input=text.encode(), stdout=quiet, stderr=quiet, timeout=2)
            return
