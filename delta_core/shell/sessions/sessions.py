"""The sessions of one conversation."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from delta_core.base.git.repository import Repository
from delta_core.base.schema.command_result import CommandResult
from delta_core.errors import UsageError
from delta_core.settings import Sandbox
from delta_core.shell.sessions.child import ChildProcess
from delta_core.shell.sessions.process import run_process
from delta_core.shell.sessions.push_guard import PushGuard, PushJudge
from delta_core.shell.sessions.sandbox import Bubblewrap
from delta_core.shell.sessions.session import ShellSession

MAX_SESSIONS = 32
DEFAULT = "default"


class ShellSessions:
    """Owns every session and program that the agent runs, so that `close` can end them all.

    A `session_id` of None means the default bash session, which starts on first use.
    """

    def __init__(
        self,
        work_dir: Path,
        log_dir: Path,
        *,
        sandbox: Sandbox | None = None,
        root: Path | None = None,
    ) -> None:
        self.work_dir = work_dir.resolve()
        self._log_dir = log_dir
        self._sandbox: Bubblewrap | None = None
        if sandbox and sandbox.enabled:
            self._sandbox = Bubblewrap(root or work_dir, work_dir, sandbox.network)
        self._sessions: dict[str, ShellSession] = {}
        self._adopted: dict[ChildProcess, set[int]] = {}
        """Programs that left processes running, with the ids of those that only wait."""
        self._push_guard: PushGuard | None = None

    def guard_pushes(self, repository: Repository | None, judge: PushJudge) -> None:
        """Have `judge` decide on every push by a later program. `repository` is the project's."""
        self._push_guard = PushGuard(repository, judge, self.keep_readable)

    async def find_guard_variables(self) -> dict[str, str]:
        """Return the environment variables that put a program's pushes before the judge."""
        return await self._push_guard.open() if self._push_guard else {}

    async def stop_push_reviews(self) -> None:
        """Cancel the reviews that pushes are waiting for. Those pushes fail."""
        if self._push_guard:
            await self._push_guard.stop_reviews()

    async def check(self) -> None:
        """Raise `UsageError` if a sandbox is wanted and cannot start."""
        if self._sandbox:
            await self._sandbox.check()

    def keep_readable(self, folder: Path) -> None:
        """Keep a folder visible in the sandbox, even under a hidden place such as `/tmp`."""
        if self._sandbox:
            self._sandbox.readable.add(folder)

    async def start(self, program: str = "bash") -> str:
        """Start a bash or Python session, and return its id."""
        if len(self._sessions) >= MAX_SESSIONS:
            raise UsageError(f"The limit of {MAX_SESSIONS} sessions is reached.", "End one first.")
        session = self._create_session(program)
        await session.start()
        session_id = f"sess_{os.urandom(6).hex()}"
        self._sessions[session_id] = session
        return session_id

    async def execute(
        self,
        command: str,
        session_id: str | None = None,
        *,
        timeout: float,
        on_output: Callable[[str], None] | None = None,
    ) -> CommandResult:
        """Run a command in a session. Cancelling the call interrupts the command."""
        return await self._finish_in_sandbox(
            self._find(session_id).execute(command, timeout, on_output)
        )

    async def run(
        self,
        argv: list[str],
        *,
        timeout: float,
        stdin: bytes | None,
        env: dict[str, str],
        on_output: Callable[[str], None] | None = None,
        starts_session: bool = False,
    ) -> CommandResult:
        """Run one program in the sessions' sandbox. What it leaves running lives until `close`.

        With `starts_session`, what it leaves is an idle session, and only processes that start
        later count as jobs.
        """

        def adopt(child: ChildProcess) -> None:
            idle = child.tree.members() if starts_session else []
            self._adopted[child] = {process.pid for process in idle}

        env = env | await self.find_guard_variables()
        if self._sandbox:
            argv = self._sandbox.wrap(argv)
        running = run_process(
            argv,
            cwd=self.work_dir,
            timeout=timeout,
            stdin=stdin,
            env=env,
            on_output=on_output,
            log_dir=self._log_dir,
            adopt=adopt,
        )
        return await self._finish_in_sandbox(running)

    def cwd(self, session_id: str | None = None) -> Path:
        """Where the session's next command runs, with symlinks resolved."""
        return self._find(session_id).cwd

    def language(self, session_id: str | None = None) -> str:
        """What the session runs: "bash" or "python"."""
        return self._find(session_id).program.language

    def has_jobs(self) -> bool:
        """Whether anything that a command started is still running."""
        for child, idle in self._adopted.items():
            if any(process.pid not in idle for process in child.tree.members()):
                return True
        return any(session.has_jobs() for session in self._sessions.values())

    async def end(self, session_id: str) -> None:
        """End a session and its jobs. Raises `UsageError` if there is no such session."""
        session = self._find(session_id)
        del self._sessions[session_id or DEFAULT]
        await session.end()

    async def close(self) -> None:
        """End every session and program, and remove the temporary folders."""
        running: list[ShellSession | ChildProcess] = [*self._sessions.values(), *self._adopted]
        self._sessions, self._adopted = {}, {}
        await asyncio.gather(*(each.end() for each in running))
        if self._push_guard:
            await self._push_guard.close()
        if self._sandbox:
            await asyncio.to_thread(self._sandbox.close)

    async def _finish_in_sandbox(self, running: Awaitable[CommandResult]) -> CommandResult:
        """Await a command. In a sandbox, then repair git's folder and add notes to the result."""
        try:
            result = await running
        finally:
            notes = self._sandbox.git.repair() if self._sandbox else []
        if self._sandbox and result.log_path:
            notes.append("The log is outside the sandbox: only the file tools can read it.")
        return replace(result, notes=(*result.notes, *notes))

    def _create_session(self, program: str) -> ShellSession:
        wrap = self._sandbox.wrap if self._sandbox else None
        return ShellSession(
            program, self.work_dir, self._log_dir, wrap, find_variables=self.find_guard_variables
        )

    def _find(self, session_id: str | None) -> ShellSession:
        session_id = session_id or DEFAULT
        if session_id == DEFAULT and DEFAULT not in self._sessions:
            self._sessions[DEFAULT] = self._create_session("bash")
        if session_id not in self._sessions:
            raise UsageError(
                f"Session not found: {session_id}.",
                "Start a new one, or give no id to use the default session.",
            )
        return self._sessions[session_id]
