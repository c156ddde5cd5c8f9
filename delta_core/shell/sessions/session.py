"""A session: commands in turn, in an interpreter that is replaced if it dies."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from delta_core.base.schema.command_result import CommandResult
from delta_core.base.secrets import child_environment
from delta_core.base.tasks import run_uninterrupted
from delta_core.errors import DeltaError, UsageError
from delta_core.shell.sessions.capture import KEPT_BYTES, Capture, HeadAndTail
from delta_core.shell.sessions.child import NON_INTERACTIVE_ENV
from delta_core.shell.sessions.interpreter import Interpreter, Wrap
from delta_core.shell.sessions.pipe_codes import read_pipe_codes
from delta_core.shell.sessions.programs import find_program

FindVariables = Callable[[], Awaitable[dict[str, str]]]
"""Returns further environment variables for a program that is about to start."""

COMMAND_BYTES = 4_000_000
_BACKGROUND_BYTES = 8_000
_START_SECONDS = 30


class ShellSession:
    """Runs commands one at a time, keeping the folder and variables from each to the next.

    If the interpreter exits, the next command gets a new one with the same folder and exported
    variables.
    """

    def __init__(
        self,
        program: str,
        work_dir: Path,
        log_dir: Path,
        wrap: Wrap | None = None,
        kept_bytes: int = KEPT_BYTES,
        find_variables: FindVariables | None = None,
    ) -> None:
        self.program = find_program(program)
        self._work_dir = work_dir.resolve()
        self._log_dir = log_dir
        self._wrap = wrap
        self._kept_bytes = kept_bytes
        self._find_variables = find_variables
        self._lock = asyncio.Lock()
        self._current: Interpreter | None = None
        self._exited_with_jobs: list[Interpreter] = []
        """Interpreters that exited while their background jobs still run."""
        self._background = HeadAndTail(_BACKGROUND_BYTES)
        self._ended = False

    @property
    def cwd(self) -> Path:
        return (self._current and self._current.folder) or self._work_dir

    def has_jobs(self) -> bool:
        """Whether any process that a command started is still running."""
        own = self._current.own_pids if self._current else []
        for interpreter in self._interpreters():
            if any(process.pid not in own for process in interpreter.child.tree.members()):
                return True
        return False

    async def start(self) -> None:
        """Start the interpreter now, and not with the first command."""
        async with self._lock:
            self._current = await self._spawn(restoring=False)

    async def execute(
        self, command: str, timeout: float, on_output: Callable[[str], None] | None = None
    ) -> CommandResult:
        """Run a command once earlier ones have finished. Cancelling the call interrupts it."""
        data = _encode_and_check(command)
        async with self._lock:
            if self._ended:
                raise UsageError("The session has ended.", "Start a new one.")
            notes = []
            if self._current is None:
                self._current = await self._spawn(restoring=False)
            elif not self._current.alive:
                notes.append(await self._replace(self._current))
            interpreter, child = self._current, self._current.child
            child.drain()
            background = self._background.value().decode(errors="replace")
            self._background = HeadAndTail(_BACKGROUND_BYTES)
            capture = Capture(on_output, self._log_dir, self._kept_bytes)
            child.sink, child.throttled = capture.add, False
            exit_code = None
            try:
                exit_code = await interpreter.run(data, timeout)
            finally:
                try:
                    if exit_code is None:
                        await run_uninterrupted(interpreter.abort())
                finally:
                    child.drain()
                    child.sink, child.throttled = self._keep_background, True
                    capture.flush()
            if not interpreter.alive and not self._ended:
                notes.append(f"{self.program.name} exited. The next command gets a new one.")
            result = capture.result(exit_code, timeout, notes, background)
            return replace(result, piped=read_pipe_codes(interpreter.trace, command, result))

    async def end(self) -> None:
        """End the interpreter and all of its jobs. Cancelling does not cut this short."""
        self._ended = True
        await run_uninterrupted(self._end())

    async def _end(self) -> None:
        await asyncio.gather(*(interpreter.end() for interpreter in self._interpreters()))
        # A call in progress may have been starting an interpreter, so end that one too.
        async with self._lock:
            if self._current and self._current.alive:
                await self._current.end()

    def _interpreters(self) -> list[Interpreter]:
        return [*self._exited_with_jobs, *filter(None, [self._current])]

    def _keep_background(self, stream: int, data: bytes) -> None:
        self._background.add(data)

    async def _spawn(self, restoring: bool) -> Interpreter:
        name = self.program.name
        executable = shutil.which(name)
        if executable is None:
            raise UsageError(f"Cannot find {name}.", "Install it, or put it on PATH.")
        further = await self._find_variables() if self._find_variables else {}
        env = self.program.environment(
            child_environment() | NON_INTERACTIVE_ENV | further, restoring
        )
        try:
            interpreter = Interpreter(
                self.program,
                str(Path(executable).absolute()),
                self._work_dir,
                env,
                self._wrap,
                self._keep_background,
            )
        except OSError as error:
            raise DeltaError(
                f"Cannot start {name} in {self._work_dir}: {error.strerror}.",
                "Check that the folder exists and that the program runs.",
            ) from error
        try:
            if not await interpreter.wait_until_ready(_START_SECONDS):
                interpreter.child.drain()
                output = self._background.value().decode(errors="replace").strip()
                cause = f"{name} did not start ({output or 'it gave no reason'})."
                raise DeltaError(cause, "Check that it runs by itself.")
        except BaseException:
            await interpreter.end()
            raise
        return interpreter

    async def _replace(self, dead: Interpreter) -> str:
        """Start an interpreter with the state of one that exited. Return a note that says so."""
        folder = self.cwd
        jobs = await asyncio.to_thread(dead.child.tree.members)
        if not jobs:
            await dead.end()
        fresh = await self._spawn(restoring=True)
        try:
            fresh.child.sink = lambda stream, data: None
            failed = await fresh.run(self.program.restore(folder, dead.variables or b""), 10)
            fresh.child.drain()
        except BaseException:
            await fresh.end()
            raise
        if jobs:
            self._exited_with_jobs.append(dead)
        self._current, fresh.child.sink = fresh, self._keep_background
        if failed != 0:
            # Refuse the command, since it was written and permitted for another folder.
            raise DeltaError(
                f"The command was not run: {self.program.name} had exited, and {folder} is gone.",
                f"The session is now in {self.cwd}. Send the command again if it is right there.",
            )
        return (
            f"This is a new {self.program.name}, since the last one exited. It has the same folder "
            "and exported variables; other variables and functions are gone."
        )


def _encode_and_check(command: str) -> bytes:
    try:
        data = command.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        data = command.encode(errors="replace")
    if b"\0" in data:
        raise UsageError(
            "The command holds a NUL character.", "Write it as an escape, such as \\0."
        )
    if len(data) > COMMAND_BYTES:
        raise UsageError(
            f"The command is over the limit of {COMMAND_BYTES:,} bytes.", "Put the data in a file."
        )
    return data
