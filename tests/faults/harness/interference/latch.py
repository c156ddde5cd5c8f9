"""Holds a shell command back until the sequence lets it go, with no sleeping."""

import asyncio
import os
import select
from pathlib import Path

from tests.faults.harness.interference.agent import TIMEOUT_SECONDS


class Latch:
    """A named pipe that a command reads a line from before it goes on."""

    def __init__(self, path: Path) -> None:
        os.mkfifo(path)
        self._path = path
        self._pipe = -1

    def hold(self, command: str) -> str:
        """Return a command line that waits for `release`, and then runs `command`."""
        return f"{{ read -r _ && {command}; }} < {self._path}"

    async def wait_for_command(self) -> None:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while self._pipe < 0:
                try:
                    self._pipe = os.open(self._path, os.O_WRONLY | os.O_NONBLOCK)
                except OSError:
                    # Opening fails for as long as the pipe has no reader.
                    await asyncio.sleep(0.002)

    def release(self) -> None:
        """Let the command run, and wait until it ends. One that was killed does nothing."""
        ended = select.poll()
        ended.register(self._pipe, select.POLLERR)
        if not ended.poll(0):
            os.write(self._pipe, b"\n")
            ended.poll(TIMEOUT_SECONDS * 1000)
        self.close()

    def close(self) -> None:
        os.close(self._pipe)
