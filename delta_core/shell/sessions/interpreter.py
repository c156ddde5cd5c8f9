"""One running bash or Python process."""

import asyncio
import os
import signal
from collections.abc import Callable, Mapping
from pathlib import Path

from delta_core.shell.sessions import process_tree
from delta_core.shell.sessions.child import ChildProcess, Sink
from delta_core.shell.sessions.interpreter_channel import CommandStatus, InterpreterChannel
from delta_core.shell.sessions.process_tree import Process
from delta_core.shell.sessions.programs import ABORT, SessionProgram, encode_command

Wrap = Callable[[list[str]], list[str]]
"""Puts a command line inside a sandbox."""

_ABORT_SECONDS = 2.0


class Interpreter:
    """Sends commands to one bash or Python process, and can stop a command without ending it.

    `folder` and `variables` hold its last reported state, from which a replacement starts. They are
    None until the first report.
    """

    def __init__(
        self,
        program: SessionProgram,
        executable: str,
        work_dir: Path,
        env: Mapping[str, str],
        wrap: Wrap | None,
        sink: Sink,
    ) -> None:
        self.folder: Path | None = None
        self.variables: bytes | None = None
        self.trace = b""
        """What bash noted about the pipes of the last command."""
        self._loop = asyncio.get_running_loop()
        self._exit_code: asyncio.Future[int] = self._loop.create_future()
        self._newest_job = 0
        self._began = (0.0, 0)
        self._channel = channel = InterpreterChannel(self._on_report)
        try:
            arguments, stdin, self._first_message = program.launch(
                *channel.driver_fds, channel.token
            )
            argv = wrap([executable, *arguments]) if wrap else [executable, *arguments]
            self.child = ChildProcess(argv, work_dir, env, stdin, sink, channel.driver_fds)
        except BaseException:
            channel.close()
            raise
        finally:
            for descriptor in channel.driver_fds:
                os.close(descriptor)
        self._wrapped = wrap is not None
        self.own_pids = [self.child.tree.leader]
        """The ids of the sandbox's processes, if any, and last the interpreter's."""
        self.child.exited.add_done_callback(self._on_exit)

    @property
    def alive(self) -> bool:
        return not self.child.exited.done()

    async def wait_until_ready(self, timeout: float) -> bool:
        """Wait for the driver's first report. Return False if it exits or times out before that."""
        await self._exchange(self._first_message, timeout)
        if self._wrapped:
            table = await asyncio.to_thread(self.child.tree.members)
            while inner := [p.pid for p in table if p.parent == self.own_pids[-1]]:
                self.own_pids.append(inner[0])
        return self.alive and self.variables is not None

    async def run(self, command: bytes, timeout: float) -> int | None:
        """Run a command and return its exit code, or None if it timed out.

        After a timeout or a cancellation the command is still running, so call `abort`.
        """
        self._exit_code, self.trace = self._loop.create_future(), b""
        self._began = (process_tree.clock(), process_tree.newest_pid() or self._newest_job)
        return await self._exchange(encode_command(command), timeout)

    async def abort(self) -> None:
        """End the running command's processes, and the interpreter too if it doesn't respond."""
        deadline = self._loop.time() + _ABORT_SECONDS
        while True:
            # The signal goes first, or the command would go on to its next step.
            if self.alive:
                process_tree.send(self.own_pids[-1], ABORT, signal.SIGCONT)
            await asyncio.to_thread(process_tree.end_all, self._list_command_processes)
            await asyncio.wait([self._exit_code], timeout=0.05)
            if self._exit_code.done():
                return
            if self._loop.time() > deadline:
                process_tree.send(self.own_pids[-1], signal.SIGKILL)
                await asyncio.wait([self.child.exited], timeout=_ABORT_SECONDS)
                return

    async def end(self) -> None:
        """End the interpreter and every process that it started."""
        self._channel.close()
        await self.child.end()

    async def _exchange(self, message: bytes, timeout: float) -> int | None:
        self._channel.send(message)
        await asyncio.wait([self._exit_code], timeout=timeout)
        return self._exit_code.result() if self._exit_code.done() else None

    def _on_report(self, report: CommandStatus) -> None:
        self._newest_job, self.variables = report.newest_job, report.variables
        self.folder, self.trace = report.folder or self.folder, report.trace
        if report.exit_code is not None and not self._exit_code.done():
            self._exit_code.set_result(report.exit_code)

    def _on_exit(self, exited: asyncio.Future[int]) -> None:
        self._channel.receive()
        if not self._exit_code.done():
            self._exit_code.set_result(exited.result())

    def _list_command_processes(self) -> list[Process]:
        """List the running command's processes, leaving out earlier jobs and what those started."""
        table = [p for p in self.child.tree.members() if p.pid not in self.own_pids]
        earlier = {p.pid for p in table if p.predates(*self._began)}
        kept = process_tree.add_descendants(earlier, table)
        return [p for p in table if p not in kept]
