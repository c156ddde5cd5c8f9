"""The agent's shell: `session_start`, `session_exec` and `session_end`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import BaseModel, Field

from delta_core.agent.tools.typed import tool
from delta_core.base.prompts import prompt
from delta_core.base.schema.command_result import CommandResult
from delta_core.base.schema.tool_calls import Action, Call, OnOutput, Outcome, Tool, ToolError
from delta_core.errors import DeltaError
from delta_core.shell.sessions.sessions import ShellSessions

MAX_TIMEOUT = 3600


class Start(BaseModel):
    """The arguments of `session_start`."""

    program: Literal["bash", "python3"] = "bash"


class Exec(BaseModel):
    """The arguments of `session_exec`."""

    command: str = Field(description="A bash script, or Python code in a python3 session.")
    session_id: str | None = Field(None, description="Leave out to use the default bash session.")
    timeout: float | None = Field(None, gt=0, description=f"Seconds, at most {MAX_TIMEOUT}.")


class End(BaseModel):
    """The arguments of `session_end`."""

    session_id: str


def build_shell_tools(sessions: ShellSessions, timeout: float) -> list[Tool]:
    """Builds the shell tools.

    `timeout` is a command's limit in seconds unless the agent sets one.
    """
    shell = _Shell(sessions, timeout)
    return [
        tool("session_start", prompt("agent/tool_session_start"), Start, shell.start),
        tool(
            "session_exec",
            prompt("agent/tool_session_exec", timeout=f"{timeout:g}"),
            Exec,
            shell.exec,
        ),
        tool("session_end", prompt("agent/tool_session_end"), End, shell.end),
    ]


def to_outcome(result: CommandResult) -> Outcome:
    """A command's result as a tool's outcome."""
    return Outcome(
        result.for_model(),
        failed=result.exit_code != 0,
        exit_code=result.exit_code,
        piped=result.piped,
    )


@contextmanager
def raise_as_tool_error() -> Iterator[None]:
    """Turns a DeltaError into a ToolError, so that the agent reads it and the request goes on."""
    try:
        yield
    except DeltaError as error:
        raise ToolError(str(error)) from error


class _Shell:
    """Prepares the calls of the three shell tools."""

    def __init__(self, sessions: ShellSessions, timeout: float) -> None:
        self._sessions = sessions
        self._timeout = timeout

    async def start(self, arguments: Start) -> Call:
        async def run(on_output: OnOutput) -> Outcome:
            with raise_as_tool_error():
                session_id = await self._sessions.start(arguments.program)
            return Outcome(f"Started {arguments.program}. session_id: {session_id}")

        title = f"Start a {arguments.program} session"
        if arguments.program == "bash":
            return Call(Action(tool="session_start", kind="other", title=title), run)
        # Python runs code as it starts (a virtualenv's .pth files), so starting it is a command.
        action = Action(
            tool="session_start",
            kind="execute",
            title=title,
            command="python3",
            cwd=str(self._sessions.work_dir),
        )
        return Call(action, run)

    async def exec(self, arguments: Exec) -> Call:
        command, session_id = arguments.command, arguments.session_id
        if not command.strip():
            raise ToolError("No command provided. Put the script in `command`.")
        with raise_as_tool_error():
            cwd = self._sessions.cwd(session_id)
            is_python = self._sessions.language(session_id) == "python"
        timeout = min(arguments.timeout or self._timeout, max(MAX_TIMEOUT, self._timeout))

        async def run(on_output: OnOutput) -> Outcome:
            with raise_as_tool_error():
                if (now := self._sessions.cwd(session_id)) != cwd:
                    raise ToolError(f"Not run: the session has moved to {now}. Send it again.")
                result = await self._sessions.execute(
                    command, session_id, timeout=timeout, on_output=on_output
                )
            return to_outcome(result)

        title, *more_lines = command.strip().splitlines()
        if more_lines:
            title += " …"
        action = Action(
            tool="session_exec", kind="execute", title=title, command=command, cwd=str(cwd)
        )
        if is_python:
            # Python code must never be classified as a harmless shell command.
            action.command, action.stdin = "python3", command
        return Call(action, run)

    async def end(self, arguments: End) -> Call:
        async def run(on_output: OnOutput) -> Outcome:
            with raise_as_tool_error():
                await self._sessions.end(arguments.session_id)
            return Outcome(f"Ended {arguments.session_id}.")

        title = f"End session {arguments.session_id}"
        return Call(Action(tool="session_end", kind="other", title=title), run)
