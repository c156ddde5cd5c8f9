"""The result of running a command, and its text for the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from delta_core.base.record import Record
from delta_core.base.secrets import redact
from delta_core.base.text import strip_styling, truncate_middle

MODEL_CHARACTERS = 30_000
TIMEOUT_EXIT_CODE = 124
BROKEN_PIPE_EXIT_CODE = 141
STDERR_HEADING = "[stderr]"


class PipedCommand(Record):
    """A command that ran inside a pipe, where the line's exit code doesn't show how it ended."""

    command: str
    exit_code: int

    @property
    def failed(self) -> bool:
        """False also for a command that was cut short because the next one had read enough."""
        return self.exit_code not in (0, BROKEN_PIPE_EXIT_CODE)


def list_pipe_failures(piped: Sequence[PipedCommand]) -> list[PipedCommand]:
    """List the piped commands that failed, for a front end, with any secret in them masked."""
    failures = []
    for one in piped:
        if one.failed:
            failures.append(PipedCommand(command=redact(one.command), exit_code=one.exit_code))
    return failures


def describe_ending(exit_code: int | None, piped: Sequence[PipedCommand]) -> str:
    """Say how a command line ended, with each command that failed inside a pipe."""
    ending = "no exit code" if exit_code is None else f"exit code {exit_code}"
    failures = [f"`{p.command}` failed with exit code {p.exit_code}" for p in piped if p.failed]
    return f"{ending}, but inside a pipe {' and '.join(failures)}" if failures else ending


@dataclass(frozen=True)
class CommandResult:
    """The output and exit code of one command, in a session or as a process of its own."""

    stdout: str
    stderr: str
    exit_code: int
    duration_ms: int
    timed_out: bool = False
    truncated: bool = False
    """Whether the middle of `stdout` or `stderr` was dropped to bound memory."""
    log_path: Path | None = None
    """A file with both streams. None if the output was short, or no log could be written."""
    background: str = ""
    """What earlier jobs wrote since the last command."""
    notes: tuple[str, ...] = ()
    """Delta's own remarks, such as that the command timed out or the shell was replaced."""
    raw: tuple[bytes, bytes] = (b"", b"")
    """The two streams before decoding."""
    piped: Sequence[PipedCommand] = ()
    """The commands inside pipes whose exit codes Delta saw."""

    def for_model(self) -> str:
        """Format the result for a prompt, without colours or the middle of long output."""
        # Each stream gets half of the room, and whatever the other leaves.
        half = MODEL_CHARACTERS // 2
        stdout = _trim_for_model(self.stdout, MODEL_CHARACTERS - min(len(self.stderr), half))
        stderr = _trim_for_model(self.stderr, MODEL_CHARACTERS - min(len(self.stdout), half))
        parts = [stdout] if stdout else []
        if stderr:
            parts += [STDERR_HEADING, stderr]
        if self.background:
            parts += ["[earlier, from background jobs]", _trim_for_model(self.background, half)]
        if self.log_path:
            parts.append(f"[full output: {self.log_path}]")
        parts += [f"[{note}]" for note in self.notes]
        parts.append(f"[{describe_ending(self.exit_code, self.piped)}]")
        return "\n".join(parts)


def _trim_for_model(text: str, limit: int) -> str:
    shortened = truncate_middle(redact(text), limit)
    return strip_styling(shortened).replace("\0", "␀").removesuffix("\n")
