"""Runs work beside the event loop: tasks that a cancellation leaves tidy, and slow imports."""

import asyncio
import threading
from collections.abc import Awaitable, Coroutine, Iterable
from concurrent.futures import Future
from importlib import import_module
from typing import TypeVar

T = TypeVar("T")

# Two threads that enter a circle of imports at different modules can each see one half loaded.
_one_import_at_a_time = threading.Lock()
_loaded: set[str] = set()


async def run_uninterrupted(work: Coroutine[None, None, T]) -> T:
    """Finishes `work` however often the caller is cancelled, then passes the cancellation on."""
    task = asyncio.ensure_future(work)
    cancelled = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled from (None if task.cancelled() else task.exception())
    return task.result()


async def run_together(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but the first error ends the other jobs, and is raised as itself."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def load(module: str) -> None:
    """Imports a module in a thread, so that a later `import` statement returns at once.

    The thread is a daemon, unlike those of `asyncio.to_thread`, so quitting doesn't wait for it.
    """
    if module in _loaded:
        return
    done: Future[None] = Future()
    done.set_running_or_notify_cancel()
    threading.Thread(target=_import, args=(module, done), daemon=True).start()
    await asyncio.wrap_future(done)


def _import(module: str, done: Future[None]) -> None:
    try:
        with _one_import_at_a_time:
            import_module(module)
    except BaseException as error:
        done.set_exception(error)
    else:
        _loaded.add(module)
        done.set_result(None)
