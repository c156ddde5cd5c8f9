"""One live bash or Python."""

import asyncio
import os
import signal
from collections.abc import Callable, Mapping
from pathlib import Path

from delta_core.shell import process_tree
from delta_core.shell.child import Child, Sink
from delta_core.shell.interpreter_channel import CommandStatus, InterpreterChannel
from delta_core.shell.process_tree import Process
from delta_core.shell.programs import ABORT, Program, encoded

Wrap = Callable[[list[str]], list[str]]
"""Puts a command line inside a sandbox."""

_ABORT_SECONDS = 2.0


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
        self._newest_job = 0
        self._began = (0.0, 0)
        self._link = link = InterpreterChannel(self._on_report)
        try:
            arguments, stdin, self._greeting = program.launch(*link.far_ends, link.token)
            argv = wrap([executable, *arguments]) if wrap else [executable, *arguments]
            self.child = Child(argv, work_dir, env, stdin, sink, link.far_ends)
        except BaseException:
            link.close()
            raise
        finally:
            for descriptor in link.far_ends:
                os.close(descriptor)
        self._wrapped = wrap is not None
        self.own = [self.child.tree.leader]
        """The sandbox's processes, if any, then the interpreter's."""
        self.child.exited.add_done_callback(self._on_exit)

    @property
    def alive(self) -> bool:
        return not self.child.exited.done()

    async def ready(self, timeout: float) -> bool:
        await self._exchange(self._greeting, timeout)
        if self._wrapped:
            table = await asyncio.to_thread(self.child.tree.members)
            while inner := [p.pid for p in table if p.parent == self.own[-1]]:
                self.own.append(inner[0])
        return self.alive and self.variables is not None

    async def run(self, command: bytes, timeout: float) -> int | None:
        """None if the time ran out. Then, or after a cancellation, call `abort`."""
        self._answer = self._loop.create_future()
        self._began = (process_tree.clock(), process_tree.newest_pid() or self._newest_job)
        return await self._exchange(encoded(command), timeout)

    async def abort(self) -> None:
        """Ends the running command's processes, and the interpreter too if it doesn't come back."""
        deadline = self._loop.time() + _ABORT_SECONDS
        while True:
            # The signal goes first, or the command would go on to its next step.
            if self.alive:
                process_tree.send(self.own[-1], ABORT, signal.SIGCONT)
            await asyncio.to_thread(process_tree.end_all, self._command_processes)
            await asyncio.wait([self._answer], timeout=0.05)
            if self._answer.done():
                return
            if self._loop.time() > deadline:
                process_tree.send(self.own[-1], signal.SIGKILL)
                await asyncio.wait([self.child.exited], timeout=_ABORT_SECONDS)
                return

    async def end(self) -> None:
        self._link.close()
        await self.child.end()

    async def _exchange(self, message: bytes, timeout: float) -> int | None:
        self._link.send(message)
        await asyncio.wait([self._answer], timeout=timeout)
        return self._answer.result() if self._answer.done() else None

    def _on_report(self, report: CommandStatus) -> None:
        self._newest_job, self.variables = report.newest_job, report.variables
        self.folder = report.folder or self.folder
        if report.exit_code is not None and not self._answer.done():
            self._answer.set_result(report.exit_code)

    def _on_exit(self, exited: asyncio.Future[int]) -> None:
        self._link.receive()
        if not self._answer.done():
            self._answer.set_result(exited.result())

    def _command_processes(self) -> list[Process]:
        """All but the interpreter, the jobs from before this command, and what those started."""
        table = [p for p in self.child.tree.members() if p.pid not in self.own]
        earlier = {p.pid for p in table if p.predates(*self._began)}
        spared = process_tree.with_descendants(earlier, table)
        return [p for p in table if p not in spared]
