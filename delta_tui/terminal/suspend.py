"""Lends the terminal to another program, such as the user's editor."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from textual.app import App, SuspendNotSupported

from delta_core.errors import DeltaError
from delta_tui.terminal.toast import show_toast

T = TypeVar("T")


async def run_suspended(app: App[Any], program: Callable[[], T]) -> T | None:
    """Run `program` with the terminal to itself. If it fails, tell the user and return None."""
    try:
        # Events keep arriving, and must not be drawn over the program.
        with app.batch_update(), app.suspend():
            # An exception inside would leave the app suspended.
            (outcome,) = await asyncio.gather(asyncio.to_thread(program), return_exceptions=True)
    except SuspendNotSupported:
        outcome = DeltaError("This terminal can't be handed to an editor.")
    app.refresh(layout=True)
    if isinstance(outcome, BaseException):
        show_toast(app, outcome)
        return None
    return outcome
