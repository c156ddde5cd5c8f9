"""The result of running a command, and its text for the model."""

import re
from dataclasses import dataclass
from pathlib import Path

from delta_core.base.text import truncate_middle

MODEL_CHARACTERS = 30_000
TIMEOUT_EXIT_CODE = 124
_STYLING = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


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

    def for_model(self) -> str:
        """Format the result for a prompt, without colours or the middle of long output."""
        # Each stream gets half of the room, and whatever the other leaves.
        half = MODEL_CHARACTERS // 2
        stdout = _trim_for_model(self.stdout, MODEL_CHARACTERS - min(len(self.stderr), half))
        stderr = _trim_for_model(self.stderr, MODEL_CHARACTERS - min(len(self.stdout), half))
        parts = [
            stdout,
            stderr and f"[stderr]\n{stderr}",
            self.background
            and f"[earlier, from background jobs]\n{_trim_for_model(self.background, half)}",
            self.log_path and f"[full output: {self.log_path}]",
            *(f"[{note}]" for note in self.notes),
            f"[exit code {self.exit_code}]",
        ]
        return "\n".join(part for part in parts if part)


def _trim_for_model(text: str, limit: int) -> str:
    return _STYLING.sub("", truncate_middle(text, limit)).replace("\0", "␀").removesuffix("\n")
