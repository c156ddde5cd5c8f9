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
_READ_DELAY_SECONDS = 0.005
"""After this the pipe is read as it fills, in case a report is too big for it."""


class CommandStatus(NamedTuple):
    """What the driver reports after each command."""

    exit_code: int | None
    """None in the report that a shell sends as it exits."""
    newest_job: int
    """The id of the latest background job, or 0 if there is none."""
    trace: bytes
    """What bash noted about the command's pipes, for `pipe_codes.py` to read."""
    folder: Path | None
    """The current folder, or None if the interpreter can't tell it."""
    variables: bytes
    """The exported variables, in a form that only the same program reads."""


class InterpreterChannel:
    """Delta's end of the protocol: sends commands, and calls `on_report` with each report."""

    def __init__(self, on_report: Callable[[CommandStatus], None]) -> None:
        self.token = os.urandom(8).hex()
        self._on_report = on_report
        self._loop = asyncio.get_running_loop()
        self._received = bytearray()
        self._last_field = f"\0{self.token}.\0".encode()
        self._fields = re.compile(
            rb"\0(?:%s)\0(\w+)\0(\d+)\0([^\0]*)\0([^\0]*)\0([^\0]*)\Z" % self.token.encode()
        )
        self._channel, theirs = socket.socketpair()
        self._reports, writing_end = os.pipe()
        self.driver_fds = (theirs.detach(), writing_end)
        """The driver's ends of the socket and the pipe. Close them once the driver has started."""
        self._channel.setblocking(False)
        os.set_blocking(self._reports, False)
        self._loop.add_reader(self._channel, self._on_wakeup)
        self._timer: asyncio.TimerHandle | None = None
        self._closed = False

    def send(self, message: bytes) -> None:
        """Send a message without blocking. What doesn't fit follows as the socket drains."""
        if self._closed:
            return
        self._stop_reading_reports()
        self._timer = self._loop.call_later(
            _READ_DELAY_SECONDS, self._loop.add_reader, self._reports, self.receive
        )
        if rest := self._send(bytearray(message)):
            self._loop.add_writer(self._channel, self._send_more, rest)

    def receive(self) -> None:
        """Read from the report pipe, and pass on each report that is now complete."""
        if self._closed:
            return
        try:
            data = os.read(self._reports, 1 << 16)
        except BlockingIOError:
            return
        if not data:
            self._stop_reading_reports()
        self._received += data
        while (end := self._received.find(self._last_field)) >= 0:
            if fields := self._fields.search(bytes(self._received[:end])):
                self._on_report(_parse_report(*fields.groups()))
            del self._received[: end + len(self._last_field)]
        del self._received[:-_REPORT_BYTES]

    def close(self) -> None:
        """Close Delta's ends of the socket and the pipe. A second call does nothing."""
        if not self._closed:
            self._closed = True
            self._stop_reading_reports()
            self._loop.remove_reader(self._channel)
            self._loop.remove_writer(self._channel)
            self._channel.close()
            os.close(self._reports)

    def _stop_reading_reports(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._loop.remove_reader(self._reports)

    def _on_wakeup(self) -> None:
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


def _parse_report(
    status: bytes, newest_job: bytes, trace: bytes, folder: bytes, variables: bytes
) -> CommandStatus:
    place = Path(os.fsdecode(folder.removesuffix(b"\n"))) if folder else None
    exit_code = int(status) if status.isdigit() else None
    return CommandStatus(exit_code, int(newest_job), trace, place, variables)
