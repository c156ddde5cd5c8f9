"""Runs a slow import in a thread, so that the event loop keeps running meanwhile."""

import asyncio
import threading
from concurrent.futures import Future
from importlib import import_module

# Two threads that enter a circle of imports at different modules can each see one half loaded.
_one_at_a_time = threading.Lock()
_loaded: set[str] = set()


async def load(module: str) -> None:
    """Import a module, so that a later `import` statement returns at once.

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
        with _one_at_a_time:
            import_module(module)
    except BaseException as error:
        done.set_exception(error)
    else:
        _loaded.add(module)
        done.set_result(None)
