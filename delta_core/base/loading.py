"""Runs a slow import beside the event loop, and keeps the loop responsive meanwhile."""

import asyncio
import gc
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from importlib import import_module

# The loop's thread gives up the interpreter at every system call, and waits this long to get it
# back. Python's default of 5 ms adds up to a visible lag for each key.
_SWITCH_SECONDS = 0.0002
_KEY_SECONDS = 0.04
_IMPORTER = "delta-import"
_one_at_a_time = threading.Lock()
_loaded: set[str] = set()


class _Brake:
    """Finds no module, but is asked about each one, and so can hold the import up."""

    until = 0.0

    def find_spec(self, fullname: str, path: object, target: object = None, /) -> None:
        left = self.until - time.monotonic()
        if left > 0 and threading.current_thread().name == _IMPORTER:
            time.sleep(left)


_brake = _Brake()


def give_way() -> None:
    """Holds a running import for as long as a key takes to draw. Sharing would double that time."""
    _brake.until = time.monotonic() + _KEY_SECONDS


async def load(module: str) -> None:
    """Imports a module, so that a later `import` statement returns at once."""
    if module not in _loaded:
        await _in_daemon(lambda: _import(module))


def _import(module: str) -> None:
    with _one_at_a_time:
        if module not in _loaded:
            with _giving_way():
                import_module(module)
            _loaded.add(module)


@contextmanager
def _giving_way() -> Iterator[None]:
    interval, collecting = sys.getswitchinterval(), gc.isenabled()
    sys.setswitchinterval(_SWITCH_SECONDS)
    # A full collection stops every thread, and a big import sets off several that free nothing.
    gc.disable()
    sys.meta_path = [_brake, *sys.meta_path]
    try:
        yield
    finally:
        # A new list, since another thread may be going through the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not _brake]
        gc.freeze()
        if collecting:
            gc.enable()
        sys.setswitchinterval(interval)


async def _in_daemon(work: Callable[[], None]) -> None:
    """Like `asyncio.to_thread`, except that quitting doesn't wait for the work."""
    done: Future[None] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            work()
        except BaseException as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    threading.Thread(target=run, name=_IMPORTER, daemon=True).start()
    await asyncio.wrap_future(done)
