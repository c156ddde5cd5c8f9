"""What the adapters around a coding agent's program share: the run, the prompt and the errors."""

import asyncio
import os
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from delta_core.base.environment import INNER_AGENT_VARIABLE, TIMEOUT_VARIABLE
from delta_core.base.providers import Provider
from delta_core.base.schema.command_result import CommandResult
from delta_core.base.secrets import child_environment, redact
from delta_core.base.storage import report_write_errors
from delta_core.base.text import replace_surrogates, truncate_middle
from delta_core.errors import UsageError
from delta_core.events import Emit
from delta_core.model.base import ModelError, ModelRequest, PromptTooLong, Reply, list_blocks
from delta_core.model.errors import BadCredentials, Busy
from delta_core.model.retry import read_seconds
from delta_core.shell.sessions.process import run_process

REPLY_SECONDS = 600.0
RUNS_AT_ONCE = 4
_AGENT_STAGES = ("answer", "plan", "execute", "compact")
_LONGEST_DETAIL = 600
# These programs report a failure only in words.
_NO_LOGIN = re.compile(
    r"\b401\b|not logged in|(log|sign) in again|codex login|no authentication", re.IGNORECASE
)
_TOO_LONG = re.compile(
    r"context (window|limit)|input_too_large|prompt (budget|is too long|as too long)", re.IGNORECASE
)
_BUSY = re.compile(r"\b429\b|at capacity|high demand", re.IGNORECASE)
_UNKNOWN_OPTION = re.compile(
    r"unknown (feature|configuration field|option)|unexpected argument", re.IGNORECASE
)


class NotLoggedIn(BadCredentials):
    """The program has no login, or its login was refused."""

    def __init__(self, program: str, detail: str) -> None:
        cause = f"{program.title()} is not logged in ({detail})."
        ModelError.__init__(self, cause, f"Run `{program} login`.")


class Program(ABC):
    """An `Adapter` that runs a program, with its own login, in an empty folder for each request.

    The program gets one prompt and no tools, so it can review and triage but not be the agent.
    """

    tested_version: str
    trial_command: str
    """A command with which the user can see whether the program works."""
    agent_flag: str
    """The flag that makes the program itself the agent."""
    own_variables: tuple[str, ...]
    """The prefixes of variables that it may log in with, which other programs don't get."""

    def __init__(self, provider: Provider, emit: Emit) -> None:
        self.provider = provider
        self.address = f"the {provider.name} program"
        self._title = provider.name.title()
        self._seconds = read_seconds(TIMEOUT_VARIABLE, REPLY_SECONDS)
        with report_write_errors(Path(tempfile.gettempdir())):
            self._temporary = tempfile.TemporaryDirectory(prefix=f"delta-{provider.name}-")
        self.folder = Path(self._temporary.name)
        self._command: list[str] = []
        self._preparing = asyncio.Lock()
        self._slots = asyncio.Semaphore(RUNS_AT_ONCE)

    @abstractmethod
    async def prepare(self) -> list[str]:
        """Return the start of every request's command, which turns the program's tools off."""

    @abstractmethod
    async def ask(self, request: ModelRequest, command: list[str], folder: Path) -> Reply:
        """Answer one request. `folder` is for its files, and is deleted afterwards."""

    async def complete(self, request: ModelRequest) -> Reply:
        # The settings refuse this too, but an agent folder can name a model of its own.
        if request.stage in _AGENT_STAGES:
            raise UsageError(
                f"{self.provider.name}: cannot be the agent's model.",
                f"Choose another with --agent-model, or have {self._title} do the work with "
                f"{self.agent_flag}.",
            )
        async with self._preparing:
            self._command = self._command or await self.prepare()
        async with self._slots:
            with tempfile.TemporaryDirectory(dir=self.folder) as folder:
                return await self.ask(request, list(self._command), Path(folder))

    async def close(self) -> None:
        self._temporary.cleanup()

    @property
    def update_advice(self) -> str:
        """The remedy for a release of the program that Delta can't drive."""
        return (
            f"Delta was tested with {self._title} {self.tested_version}. "
            f"Update both {self._title} and Delta, or choose another model."
        )

    async def run(
        self, command: Sequence[str], seconds: float, stdin: bytes | None = None
    ) -> CommandResult:
        """Run a command of the program, with a mark that makes Delta's hooks in it do nothing."""
        environment = child_environment()
        for name, value in os.environ.items():
            if name.startswith(self.own_variables):
                environment[name] = value
        environment |= {"PWD": str(self.folder), INNER_AGENT_VARIABLE: "1"}
        return await run_process(
            command, cwd=self.folder, timeout=seconds, stdin=stdin, env=environment
        )

    async def send_prompt(self, command: Sequence[str], text: str) -> CommandResult:
        """Run the program on a prompt. Raises `ModelError` if it does not end in time."""
        done = await self.run(command, self._seconds, encode_prompt(text))
        if done.timed_out:
            raise ModelError(
                f"{self._title} gave no answer in {self._seconds:g} seconds, so Delta stopped it.",
                f"Try again. {TIMEOUT_VARIABLE} sets the limit, in seconds.",
            )
        return done

    def explain_failure(self, said: str, exit_code: int | None) -> ModelError:
        """Return the error for a failed run, from what the program `said` about it."""
        title = self._title
        detail = truncate_middle(" ".join(redact(said).split()), _LONGEST_DETAIL).rstrip(".")
        if _UNKNOWN_OPTION.search(said):
            cause = f"{title} rejected an option that Delta needs: {detail}."
            return ModelError(cause, self.update_advice)
        if _NO_LOGIN.search(said):
            return NotLoggedIn(self.provider.name, detail)
        if _TOO_LONG.search(said):
            return PromptTooLong(f"The prompt is too long for {title}: {detail}.")
        if _BUSY.search(said):
            return Busy(f"{title}'s model is busy ({detail})")
        return ModelError(
            f"{title} failed with exit code {exit_code}: {detail or 'it gave no reason'}.",
            f"Check that `{self.trial_command}` works, or choose another model.",
        )


def join_messages(request: ModelRequest) -> str:
    """Return the text of all the request's messages as one prompt."""
    texts = []
    for message in request.messages:
        blocks = list_blocks(message)
        text = "\n\n".join(block["text"] for block in blocks if block["type"] == "text")
        if message["role"] == "assistant":
            text = f"<your_earlier_reply>\n{text}\n</your_earlier_reply>"
        texts.append(text)
    return "\n\n".join(texts)


def encode_prompt(text: str) -> bytes:
    """Return text as UTF-8, with the models' credentials masked."""
    return replace_surrogates(redact(text)).encode()


def redirect_output(command: Sequence[str], path: Path) -> list[str]:
    """Return a command that writes to a file, for output that is longer than what Delta keeps."""
    return ["sh", "-c", 'exec "$@" >"$0"', str(path), *command]
