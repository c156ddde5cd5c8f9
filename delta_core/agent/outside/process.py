"""The outside agent's process: starting it, keeping its stderr, and ending all of it."""

import asyncio
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from delta_core.agent.presets import INSTALLERS, inherit_environment
from delta_core.base.environment import INNER_AGENT_VARIABLE
from delta_core.base.secrets import STDERR_KEPT_BYTES, StderrTail
from delta_core.base.tasks import run_uninterrupted
from delta_core.errors import DeltaError
from delta_core.settings import AgentCommand
from delta_core.shell.sessions import process_tree
from delta_core.shell.sessions.child import start_watchdog

EXIT_GRACE = 1.0
_SECRET = re.compile("KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)


class AgentProcess:
    """An outside agent's process and its descendants. A watchdog ends them if Delta dies."""

    def __init__(
        self,
        process: asyncio.subprocess.Process,
        environment: dict[str, str],
        tree: process_tree.ProcessTree,
    ) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.stdin, self.stdout = process.stdin, process.stdout
        self._process = process
        # The agent's keys may be any vendor's, so they are recognised by their variables' names.
        self.secrets = {name: value for name, value in environment.items() if _SECRET.search(name)}
        self._tree = tree
        self._watchdog = start_watchdog(tree)
        self.stderr_tail = StderrTail(self.secrets)
        self._reading = asyncio.create_task(self._read_stderr(process.stderr))

    @classmethod
    async def start(
        cls, name: str, command: AgentCommand, work_dir: Path, variables: Mapping[str, str]
    ) -> Self:
        """Start the agent in `work_dir`. For a missing preset, say how to install it."""
        mark, started_at = process_tree.make_mark(), process_tree.clock()
        environment = {**inherit_environment(command), **command.env, "PWD": str(work_dir)}
        environment |= {**variables, mark: "1", INNER_AGENT_VARIABLE: "1"}
        program = os.path.expanduser(command.command)
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                program, *command.args, stdin=pipe, stdout=pipe, stderr=pipe,
                cwd=work_dir, env=environment, start_new_session=True,
            )  # fmt: skip
        except (OSError, ValueError) as error:
            problem, remedy = f"cannot be run ({error})", "Check its command line."
            if isinstance(error, FileNotFoundError):
                problem = "was not found"
            if installer := INSTALLERS.get(program):
                remedy = f"Install it with `{installer}`."
            cause = f"Cannot start the agent {name}: `{program}` {problem}."
            raise DeltaError(cause, remedy) from error
        return cls(process, environment, process_tree.ProcessTree(process.pid, mark, started_at))

    @property
    def exit_code(self) -> int | None:
        """The exit code, negative for a signal. None means that the process is still running."""
        return self._process.returncode

    def has_jobs(self) -> bool:
        """Whether something that the agent started has outlived its parent or left its session.

        The agent's other processes are taken for its own parts, such as MCP servers.
        """
        members, leader = self._tree.members(), self._tree.leader
        pids = {process.pid for process in members}
        started = [process for process in members if process.pid != leader]
        return any(process.session != leader or process.parent not in pids for process in started)

    async def end(self) -> None:
        """Close the agent's input so that it can exit, then end it and everything it started."""
        await run_uninterrupted(self._end())

    async def _end(self) -> None:
        self.stdin.close()
        await self._wait_for_exit()
        await asyncio.to_thread(process_tree.end_all, self._tree.members)
        await self._wait_for_exit()
        await asyncio.wait([self._reading], timeout=EXIT_GRACE)
        self._reading.cancel()
        self._watchdog.kill()
        await asyncio.to_thread(self._watchdog.communicate)

    async def _wait_for_exit(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), EXIT_GRACE)

    async def _read_stderr(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(STDERR_KEPT_BYTES):
            self.stderr_tail.append(chunk)
