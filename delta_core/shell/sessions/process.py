"""Runs one program to its end."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from delta_core.base.schema.command_result import CommandResult
from delta_core.base.secrets import child_environment
from delta_core.shell.sessions.capture import Capture
from delta_core.shell.sessions.child import NON_INTERACTIVE_ENV, ChildProcess


async def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    timeout: float,
    stdin: bytes | None = None,
    env: Mapping[str, str] | None = None,
    on_output: Callable[[str], None] | None = None,
    log_dir: Path | None = None,
    adopt: Callable[[ChildProcess], None] | None = None,
) -> CommandResult:
    """Run a program until it exits or times out, and return its output.

    Processes that it leaves running are ended, unless `adopt` is given: that callback then gets the
    child and must end it later. `env` is the whole environment, and None means the user's without
    the model's credentials. A program that cannot start exits 127 (not found) or 126, as in a
    shell.
    """
    capture = Capture(on_output, log_dir)
    environment = {**(child_environment() if env is None else env), **NON_INTERACTIVE_ENV}
    try:
        child = ChildProcess(argv, cwd, environment, stdin, capture.add)
    except (OSError, ValueError) as error:
        name = getattr(error, "filename", None) or argv[0]
        reason = f"Cannot run {name}: {getattr(error, 'strerror', error)}.\n"
        capture.add(1, reason.encode(errors="replace"))
        shell_code = 127 if isinstance(error, FileNotFoundError) else 126
        return capture.result(shell_code, timeout)
    exit_code, adopted = None, False
    try:
        await asyncio.wait([child.exited], timeout=timeout)
        if child.exited.done():
            exit_code = child.exited.result()
            child.drain()
        if adopt and exit_code is not None:
            left = await asyncio.to_thread(child.tree.members)
            if adopted := bool(left):
                child.sink, child.throttled = lambda stream, data: None, True
                adopt(child)
    finally:
        try:
            if not adopted:
                await child.end()
        finally:
            capture.flush()
    return capture.result(exit_code, timeout)
