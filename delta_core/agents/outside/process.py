"""The outside agent's process: starting it, keeping its last words, and ending all of it."""

import asyncio
import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Self

from delta_core.agents.presets import INSTALLERS
from delta_core.errors import DeltaError
from delta_core.secrecy import redacted
from delta_core.settings import AgentCommand

STDERR_KEPT = 64_000
STDERR_SHOWN = 2_000
EXIT_GRACE = 1.0
_SECRET_WORDS = ("KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL")
_SHORTEST_SECRET = 12


class AgentProcess:
    def __init__(self, process: asyncio.subprocess.Process, environment: dict[str, str]) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.stdin, self.stdout = process.stdin, process.stdout
        self._process = process
        self._environment = environment
        self._stderr = b""
        self._reading = asyncio.create_task(self._read(process.stderr))

    @classmethod
    async def start(cls, name: str, command: AgentCommand, work_dir: Path) -> Self:
        # The user's whole environment, because the agent needs its own login.
        environment = {**os.environ, **command.env, "PWD": str(work_dir)}
        program = os.path.expanduser(command.command)  # noqa: ASYNC240
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                program, *command.args, stdin=pipe, stdout=pipe, stderr=pipe,
                cwd=work_dir, env=environment, start_new_session=True,
            )  # fmt: skip
        except (OSError, ValueError) as error:
            missing = isinstance(error, FileNotFoundError)
            problem = "was not found" if missing else f"cannot be run ({error})"
            installer = INSTALLERS.get(program)
            raise DeltaError(
                f"Cannot start the agent {name}: `{program}` {problem}.",
                f"Install it with `{installer}`." if installer else "Check its command line.",
            ) from error
        return cls(process, environment)

    @property
    def exit_code(self) -> int | None:
        return self._process.returncode

    def without_secrets(self, text: str) -> str:
        """Its keys may be any vendor's, so they are recognised by their variables' names."""
        for name, value in self._environment.items():
            if len(value) >= _SHORTEST_SECRET and any(w in name.upper() for w in _SECRET_WORDS):
                text = text.replace(value, f"[{name}]")
        return redacted(text)

    def last_words(self) -> str:
        text = self.without_secrets(self._stderr.decode(errors="replace"))
        return text.strip()[-STDERR_SHOWN:]

    async def end(self) -> None:
        """Asks it to go by closing its input, then by signal, and takes its children along."""
        family = await _family(self._process.pid) if self.exit_code is None else set()
        family.add(self._process.pid)
        try:
            self.stdin.close()
            await self._exit()
            _signal(family, signal.SIGTERM)
            await self._exit()
        finally:
            _signal(family, signal.SIGKILL)
        await self._exit()
        await asyncio.wait([self._reading], timeout=EXIT_GRACE)
        self._reading.cancel()

    async def _exit(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), EXIT_GRACE)

    async def _read(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(STDERR_KEPT):
            self._stderr = (self._stderr + chunk)[-STDERR_KEPT:]


async def _family(leader: int) -> set[int]:
    """The process groups under a process. Agents give their commands groups of their own."""
    try:
        ps = await asyncio.create_subprocess_exec(
            "ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=",
            stdin=asyncio.subprocess.DEVNULL, stdout=asyncio.subprocess.PIPE,
        )  # fmt: skip
    except OSError:
        return set()
    rows = [tuple(map(int, line.split())) for line in (await ps.communicate())[0].splitlines()]
    members = {leader}
    while more := {pid for pid, parent, _ in rows if parent in members} - members:
        members |= more
    return {group for pid, _, group in rows if pid in members}


def _signal(groups: set[int], number: int) -> None:
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
