import asyncio
import contextlib
import time

from delta_core.shell.sessions import process_tree


def alive(pid):
    return any(process.pid == int(pid) for process in process_tree.processes())


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


async def interrupted(run, *arguments, at="ready", **options):
    """Cancels a command once it has printed `at`, and returns all that it streamed."""
    seen = []

    def on_output(text):
        seen.append(text)
        if at in "".join(seen):
            task.cancel()

    task = asyncio.ensure_future(run(*arguments, on_output=on_output, **options))
    with contextlib.suppress(asyncio.CancelledError):
        await task
    assert task.cancelled()
    return "".join(seen)
