"""Turns a request to end the process into an orderly cancellation."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


async def cancel_on_signals(work: Coroutine[Any, Any, T]) -> T:
    """Runs `work`, and cancels it on SIGTERM or SIGHUP, so that a CI job's checks end with it."""
    task = asyncio.create_task(work)
    for number in (signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    return await task
