"""One live bash or Python, and the protocol with the driver inside it.

A command is one line on a socket. The driver answers with a report: the exit code, its newest job,
its folder and its exported variables, between two tokens. Output stays on the ordinary pipes.
"""

import asyncio
import os
import re
import signal
import socket
from collections.abc import Callable, Mapping
from pathlib import Path

from delta_core.shell import family
from delta_core.shell.child import Child, Sink
from delta_core.shell.family import Process
from delta_core.shell.programs import ABORT, Program, encoded

Wrap = Callable[[list[str]], list[str]]
"""Puts a command line inside a sandbox."""

_ABORT_SECONDS = 2.0
_REPORT_BYTES = 8_000_000


class Interpreter:
    def __init__(
        self,
        program: Program,
        executable: str,
        work_dir: Path,
        env: Mapping[str, str],
        wrap: Wrap | None,
        sink: Sink,
    ) -> None:
        self.folder: Path | None = None
        self.variables: bytes | None = None
        self._loop = asyncio.get_running_loop()
        self._answer: asyncio.Future[int] = self._loop.create_future()
        self._received = bytearray()
        self._newest_job = 0
        self._began = (0.0, 0)
        token = os.urandom(8).hex()
        self._last_field = f"\0{token}.\0".encode()
        self._report = re.compile(rb"\0(?:%s)\0(\w+)\0(\d+)\0([^\0]*)\0([^\0]*)\Z" % token.encode())
        self._channel, theirs = socket.socketpair()
        with theirs:
            argv, stdin, self._greeting = program.launch(theirs.fileno(), token)
            argv[0] = executable
            try:
                self.child = Child(
                    wrap(argv) if wrap else argv, work_dir, env, stdin, sink, [theirs.fileno()]
                )
            except BaseException:
                self._channel.close()
                raise
        self._wrapped = wrap is not None
        self.own = [self.child.family.leader]
        """The sandbox's processes, if any, then the interpreter's."""
        self._channel.setblocking(False)
        self._loop.add_reader(self._channel.fileno(), self._receive)
        self.child.exited.add_done_callback(self._on_exit)

    @property
    def alive(self) -> bool:
        return not self.child.exited.done()

    async def ready(self, timeout: float) -> bool:
        await self._exchange(self._greeting, timeout)
        if self._wrapped:
            table = await asyncio.to_thread(self.child.family.members)
            while inner := [p.pid for p in table if p.parent == self.own[-1]]:
                self.own.append(inner[0])
        return self.alive and self.variables is not None

    async def run(self, command: bytes, timeout: float) -> int | None:
        """None if the time ran out. Then, or after a cancellation, call `abort`."""
        self._answer = self._loop.create_future()
        self._began = (family.clock(), family.newest_pid() or self._newest_job)
        return await self._exchange(encoded(command), timeout)

    async def abort(self) -> None:
        """Ends the running command's processes, and the interpreter too if it doesn't come back."""
        deadline = self._loop.time() + _ABORT_SECONDS
        while True:
            # The signal goes first, or the command would go on to its next step.
            if self.alive:
                family.send(self.own[-1], ABORT, signal.SIGCONT)
            await asyncio.to_thread(family.end_all, self._command_processes)
            await asyncio.wait([self._answer], timeout=0.05)
            if self._answer.done():
                return
            if self._loop.time() > deadline:
                family.send(self.own[-1], signal.SIGKILL)
                await asyncio.wait([self.child.exited], timeout=_ABORT_SECONDS)
                return

    async def end(self) -> None:
        if self._channel.fileno() >= 0:
            self._loop.remove_reader(self._channel.fileno())
            self._loop.remove_writer(self._channel.fileno())
            self._channel.close()
        await self.child.end()

    async def _exchange(self, message: bytes, timeout: float) -> int | None:
        try:
            sent = self._channel.send(message)
        except OSError:  # It has died, which `_on_exit` reports, or the socket is full.
            sent = 0
        if sent < len(message):
            self._loop.add_writer(self._channel.fileno(), self._send, bytearray(message[sent:]))
        await asyncio.wait([self._answer], timeout=timeout)
        return self._answer.result() if self._answer.done() else None

    def _send(self, rest: bytearray) -> None:
        try:
            del rest[: self._channel.send(rest)]
        except BlockingIOError:
            return
        except OSError:
            rest.clear()
        if not rest:
            self._loop.remove_writer(self._channel.fileno())

    def _receive(self) -> bool:
        try:
            data = self._channel.recv(1 << 16)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if not data:
            self._loop.remove_reader(self._channel.fileno())
            return False
        self._received += data
        while (end := self._received.find(self._last_field)) >= 0:
            if report := self._report.search(bytes(self._received[:end])):
                self._note(*report.groups())
            del self._received[: end + len(self._last_field)]
        del self._received[:-_REPORT_BYTES]
        return True

    def _note(self, status: bytes, newest_job: bytes, folder: bytes, variables: bytes) -> None:
        self._newest_job, self.variables = int(newest_job), variables
        if folder:
            self.folder = Path(os.fsdecode(folder.removesuffix(b"\n")))
        if status.isdigit() and not self._answer.done():
            self._answer.set_result(int(status))

    def _on_exit(self, exited: asyncio.Future[int]) -> None:
        if self._channel.fileno() >= 0:
            for _ in range(_REPORT_BYTES >> 16):
                if not self._receive():
                    break
        if not self._answer.done():
            self._answer.set_result(exited.result())

    def _command_processes(self) -> list[Process]:
        """All but the interpreter, the jobs from before this command, and what those started."""
        table = [p for p in self.child.family.members() if p.pid not in self.own]
        earlier = {p.pid for p in table if (p.started, p.pid) <= self._began}
        spared = family.with_descendants(earlier, table)
        return [p for p in table if p not in spared]
