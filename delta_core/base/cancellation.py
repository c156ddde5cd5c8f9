"""Runs tasks so that a cancellation or an error leaves none half done or still running."""

import asyncio
from collections.abc import Awaitable, Coroutine, Iterable
from typing import TypeVar

T = TypeVar("T")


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
