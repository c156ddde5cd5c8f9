"""What a command did."""

import re
from dataclasses import dataclass
from pathlib import Path

from delta_core.base.text import truncate_middle

MODEL_CHARACTERS = 30_000
TIMEOUT_EXIT_CODE = 124
_STYLING = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclass(frozen=True)
class CommandResult:
    stdout: str
    stderr: str
    exit_code: int
    duration_ms: int
    timed_out: bool = False
    truncated: bool = False
    """The middle of a stream is missing here."""
    log_path: Path | None = None
    """Both streams as they arrived. Written only when the model cannot be shown everything."""
    background: str = ""
    """What earlier jobs wrote since the last command."""
    notes: tuple[str, ...] = ()
    """What Delta has to say: a timeout, a new shell."""
    raw: tuple[bytes, bytes] = (b"", b"")
    """The two streams before decoding."""

    def for_model(self) -> str:
        # Each stream gets half of the room, and whatever the other leaves.
        half = MODEL_CHARACTERS // 2
        stdout = _shown(self.stdout, MODEL_CHARACTERS - min(len(self.stderr), half))
        stderr = _shown(self.stderr, MODEL_CHARACTERS - min(len(self.stdout), half))
        parts = [
            stdout,
            stderr and f"[stderr]\n{stderr}",
            self.background and f"[earlier, from background jobs]\n{_shown(self.background, half)}",
            self.log_path and f"[full output: {self.log_path}]",
            *(f"[{note}]" for note in self.notes),
            f"[exit code {self.exit_code}]",
        ]
        return "\n".join(part for part in parts if part)


def _shown(text: str, limit: int) -> str:
    return _STYLING.sub("", truncate_middle(text, limit)).replace("\0", "␀").removesuffix("\n")
