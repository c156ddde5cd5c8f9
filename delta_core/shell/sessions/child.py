"""Starts a program, reads its output, and ends it along with every process that it started."""

import asyncio
import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from delta_core.base.tasks import run_uninterrupted
from delta_core.shell.sessions import process_tree
from delta_core.shell.sessions.process_tree import ProcessTree

Sink = Callable[[int, bytes], None]
"""Takes a stream (0 for stdout, 1 for stderr) and bytes from it."""

NON_INTERACTIVE_ENV = {
    "PAGER": "cat", "GIT_PAGER": "cat", "MANPAGER": "cat", "GH_PAGER": "cat", "AWS_PAGER": "",
    "SYSTEMD_PAGER": "cat", "EDITOR": "false", "VISUAL": "false", "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0", "TERM": "dumb",
    "PYTHONUNBUFFERED": "1",
}  # fmt: skip
"""Turns off pagers, editors and prompts, since nobody is there to answer them.

With `true` as its editor, git keeps a prepared message and refuses an empty one.
"""
_PIPE_BYTES = 1 << 20
_THROTTLE_SECONDS = 0.01


class ChildProcess:
    """A running program whose output goes to `sink`. `exited` resolves to its exit code.

    A program that a signal killed gets 128 plus the signal's number, as in a shell.
    """

    def __init__(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        stdin: bytes | None,
        sink: Sink,
        pass_fds: Sequence[int] = (),
    ) -> None:
        """Start the program, or raise `OSError`. With None for `stdin`, it reads /dev/null."""
        self.sink = sink
        self.throttled = False
        """Set while nobody waits for output, so that a noisy job cannot keep Delta busy."""
        self._loop = asyncio.get_running_loop()
        mark, born = process_tree.make_mark(), process_tree.clock()
        # A session of its own has no terminal, so nothing can prompt through /dev/tty.
        self._process = subprocess.Popen(
            argv,
            cwd=cwd,
            env={**env, mark: "1"},
            stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=pass_fds,
            start_new_session=True,
        )
        self.tree = ProcessTree(self._process.pid, mark, born)
        self._watchdog = start_watchdog(self.tree)
        self.exited: asyncio.Future[int] = self._loop.create_future()
        threading.Thread(target=self._wait_for_exit, args=(stdin,), daemon=True).start()
        pipes = (self._process.stdout, self._process.stderr)
        self._pipes = {stream: pipe for stream, pipe in enumerate(pipes) if pipe}
        for stream, pipe in self._pipes.items():
            os.set_blocking(pipe.fileno(), False)
            self._listen(stream)

    def drain(self) -> None:
        """Pass the sink all the output written so far. One read is enough to empty a pipe."""
        for stream in list(self._pipes):
            self._read(stream)

    async def end(self) -> None:
        """End the program and all that it started. Cancelling does not cut this short."""
        await run_uninterrupted(self._end())

    async def _end(self) -> None:
        await asyncio.to_thread(self._end_processes)
        self.drain()
        for stream in list(self._pipes):
            self._close(stream)

    def _end_processes(self) -> None:
        process_tree.end_all(self.tree.members)
        self._watchdog.kill()
        self._watchdog.wait()
        if self._watchdog.stdin:
            self._watchdog.stdin.close()

    def _wait_for_exit(self, stdin: bytes | None) -> None:
        if stdin is not None:
            # Write in another thread: a job that holds the pipe unread must not hide the exit.
            threading.Thread(target=self._write_stdin, args=(stdin,), daemon=True).start()
        code = self._process.wait()
        if code < 0:  # The negative of the signal that ended it.
            code = 128 - code
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self.exited.set_result, code)

    def _write_stdin(self, data: bytes) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            pipe.write(data)

    def _listen(self, stream: int) -> None:
        if stream in self._pipes:
            self._loop.add_reader(self._pipes[stream].fileno(), self._on_readable, stream)

    def _on_readable(self, stream: int) -> None:
        self._read(stream)
        if self.throttled and stream in self._pipes:
            self._loop.remove_reader(self._pipes[stream].fileno())
            self._loop.call_later(_THROTTLE_SECONDS, self._listen, stream)

    def _read(self, stream: int) -> None:
        size = 1 << 16
        try:
            data = os.read(self._pipes[stream].fileno(), size)
            if len(data) == size:  # The pipe may have been enlarged.
                with contextlib.suppress(BlockingIOError):
                    data += os.read(self._pipes[stream].fileno(), _PIPE_BYTES)
        except BlockingIOError:
            return
        if data:
            self.sink(stream, data)
        else:
            self._close(stream)

    def _close(self, stream: int) -> None:
        pipe = self._pipes.pop(stream)
        self._loop.remove_reader(pipe.fileno())
        pipe.close()


def start_watchdog(watched: ProcessTree) -> subprocess.Popen[bytes]:
    """Start a watchdog that ends the tree if Delta dies. Kill the watchdog once the tree has ended.

    It waits on a pipe that only Delta holds, so even `kill -9` leaves no process behind.
    """
    cleanup = [sys.executable, "-I", "-S", process_tree.__file__, *map(str, watched)]
    return subprocess.Popen(
        ["/bin/sh", "-c", 'read line; exec "$@"', "delta-watchdog", *cleanup],
        cwd="/",
        env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
