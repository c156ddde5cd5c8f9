"""Offers a folder's commands to the agent as tools."""

import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from delta_core.agent.folder.command import Command, Invocation
from delta_core.agent.tools.shell import raise_as_tool_error, to_outcome
from delta_core.base.schema.tool_calls import Action, Call, OnOutput, Outcome
from delta_core.base.secrets import child_environment
from delta_core.shell.sessions.daemon import store
from delta_core.shell.sessions.daemon.client import DEFAULT_FOLDER, TIMEOUT_VARIABLE
from delta_core.shell.sessions.sessions import ShellSessions

_SESSIONS = "delta-sessions"
_OPTIONS = r"( --raw| --timeout[ =][\d.]+)*"
_PLAIN_EXEC = re.compile(rf"{_SESSIONS} exec{_OPTIONS} (?P<id>\w+){_OPTIONS}")
_PLAIN_START = re.compile(rf"{_SESSIONS} start( [\w'./=-]+)*")
_NOT_BASH = "# not a known bash session"
_REPLY_SECONDS = 10
"""Extra time for `delta-sessions` to end a slow command itself and return its output so far."""


@dataclass(frozen=True)
class FolderTool:
    """Offers one `Command` as a `Tool`, under the same permission rules as the shell."""

    command: Command
    home: Path
    sessions: ShellSessions
    timeout: float

    @property
    def name(self) -> str:
        return self.command.name

    @property
    def description(self) -> str:
        return self.command.description

    @property
    def input_schema(self) -> dict[str, Any]:
        return self.command.input_schema

    async def prepare(self, arguments: Mapping[str, Any]) -> Call:
        invocation = self.command.build_invocation(arguments)

        async def run(on_output: OnOutput) -> Outcome:
            return await self._run(invocation, on_output)

        return Call(self._describe_action(invocation), run)

    def _describe_action(self, invocation: Invocation) -> Action:
        line, cwd = invocation.line, str(self.sessions.work_dir)
        if line.split()[:2] == [_SESSIONS, "exec"]:
            # Permissions read the stdin as bash, run from `cwd`. Both must be true of the session.
            plain = _PLAIN_EXEC.fullmatch(line.replace("'", "").strip())
            sessions_folder = os.path.join(cwd, DEFAULT_FOLDER)
            if plain and (session_cwd := store.bash_folder(sessions_folder, plain["id"])):
                cwd = session_cwd
            else:
                line = f"{line.strip()} {_NOT_BASH}"
        title = invocation.line.strip().splitlines()[0]
        return Action(
            tool=self.name,
            kind="execute",
            title=title,
            command=line,
            stdin=invocation.stdin,
            cwd=cwd,
        )

    async def _run(self, invocation: Invocation, on_output: OnOutput) -> Outcome:
        argv, env = list(invocation.argv), child_environment()
        env |= {"AGENT_HOME": str(self.home), TIMEOUT_VARIABLE: str(self.timeout)}
        if own := _find_sessions_program():
            # Last on PATH, so that Delta's own Python doesn't hide the project's.
            env["PATH"] = os.pathsep.join([*os.get_exec_path(env), os.path.dirname(own)])
            argv[0] = own if argv[0] == _SESSIONS else argv[0]
        timeout = self.timeout
        if _SESSIONS in invocation.line:
            timeout += _REPLY_SECONDS
        stdin = None if invocation.stdin is None else invocation.stdin.encode()
        with raise_as_tool_error():
            result = await self.sessions.run(
                argv,
                timeout=timeout,
                stdin=stdin,
                env=env,
                on_output=on_output,
                starts_session=bool(_PLAIN_START.fullmatch(invocation.line.strip())),
            )
        return to_outcome(result)


def _find_sessions_program() -> str | None:
    """Return the path of the `delta-sessions` installed with this Delta, or None."""
    folders = [
        sysconfig.get_path("scripts"),
        os.path.dirname(os.path.realpath(sys.argv[0])),
        sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user")),
    ]
    return shutil.which(_SESSIONS, path=os.pathsep.join(folders))
