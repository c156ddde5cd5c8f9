"""Turns a request to end the process into an orderly cancellation."""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
T = TypeVar("T")


async def cancel_on_signals(work: Coroutine[Any, Any, T]) -> T:
    """Runs `work`, and cancels it on SIGTERM or SIGHUP, so that a CI job's checks end with it."""
    task = asyncio.create_task(work)
    for number in (signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    return await task


@contextmanager
def interrupt_on_signals(handler: Callable[[], None]) -> Iterator[None]:
    """Turns a signal into an interrupt, so that children end and the journal stays whole."""
    loop = asyncio.get_running_loop()
    numbers = ENDING_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    for number in numbers:
        loop.add_signal_handler(number, handler)
    try:
        yield
    finally:
        for number in numbers:
            loop.remove_signal_handler(number)
