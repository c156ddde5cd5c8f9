"""The protocol between Delta and the driver inside a bash or Python.

A command is one line on a socket. The driver writes a report to a pipe, then one byte to the
socket: bash writes line by line, and waking Delta for each line would slow every command down.
"""

import asyncio
import os
import re
import socket
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

_REPORT_BYTES = 8_000_000
_UNWATCHED_SECONDS = 0.005
"""After this the pipe is read as it fills, in case a report is too big for it."""


class CommandStatus(NamedTuple):
    exit_code: int | None
    """None in the last words of a shell that is exiting."""
    newest_job: int
    folder: Path | None
    variables: bytes
    """The exported ones, in a form that only the same program reads."""


class InterpreterChannel:
    def __init__(self, on_report: Callable[[CommandStatus], None]) -> None:
        self.token = os.urandom(8).hex()
        self._on_report = on_report
        self._loop = asyncio.get_running_loop()
        self._received = bytearray()
        self._last_field = f"\0{self.token}.\0".encode()
        self._fields = re.compile(
            rb"\0(?:%s)\0(\w+)\0(\d+)\0([^\0]*)\0([^\0]*)\Z" % self.token.encode()
        )
        self._channel, theirs = socket.socketpair()
        self._reports, writing_end = os.pipe()
        self.far_ends = (theirs.detach(), writing_end)
        """For the driver. The caller closes them once it has started."""
        self._channel.setblocking(False)
        os.set_blocking(self._reports, False)
        self._loop.add_reader(self._channel, self._on_ring)
        self._timer: asyncio.TimerHandle | None = None
        self._closed = False

    def send(self, message: bytes) -> None:
        if self._closed:
            return
        self._unwatch()
        self._timer = self._loop.call_later(
            _UNWATCHED_SECONDS, self._loop.add_reader, self._reports, self.receive
        )
        if rest := self._send(bytearray(message)):
            self._loop.add_writer(self._channel, self._send_more, rest)

    def receive(self) -> None:
        if self._closed:
            return
        try:
            data = os.read(self._reports, 1 << 16)
        except BlockingIOError:
            return
        if not data:
            self._unwatch()
        self._received += data
        while (end := self._received.find(self._last_field)) >= 0:
            if fields := self._fields.search(bytes(self._received[:end])):
                self._on_report(_report(*fields.groups()))
            del self._received[: end + len(self._last_field)]
        del self._received[:-_REPORT_BYTES]

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._unwatch()
            self._loop.remove_reader(self._channel)
            self._loop.remove_writer(self._channel)
            self._channel.close()
            os.close(self._reports)

    def _unwatch(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._loop.remove_reader(self._reports)

    def _on_ring(self) -> None:
        try:
            if not self._channel.recv(4096):
                raise ConnectionError
        except BlockingIOError:
            return
        except OSError:
            self._loop.remove_reader(self._channel)
        self.receive()

    def _send(self, rest: bytearray) -> bytearray:
        try:
            del rest[: self._channel.send(rest)]
        except BlockingIOError:
            pass
        except OSError:  # The driver has died, which its exit will tell.
            rest.clear()
        return rest

    def _send_more(self, rest: bytearray) -> None:
        if not self._send(rest):
            self._loop.remove_writer(self._channel)


def _report(status: bytes, newest_job: bytes, folder: bytes, variables: bytes) -> CommandStatus:
    place = Path(os.fsdecode(folder.removesuffix(b"\n"))) if folder else None
    return CommandStatus(
        int(status) if status.isdigit() else None, int(newest_job), place, variables
    )
