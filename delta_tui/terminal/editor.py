"""Hands text or a file to the user's editor. These calls block until it closes."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from delta_core.base.text import decode
from delta_core.errors import DeltaError

_TAKE_PLUS_LINE = {"vi", "vim", "nvim", "nano", "emacs", "emacsclient", "micro", "kak", "joe"}


def edit_text(initial: str) -> str:
    """Open text in the user's editor, and return what they saved."""
    with tempfile.TemporaryDirectory(prefix="delta-") as folder:
        path = Path(folder) / "message.md"
        path.write_text(initial, encoding="utf-8", errors="replace")
        open_file(path)
        return decode(path.read_bytes()).rstrip("\n")


def open_file(path: Path, line: int | None = None) -> None:
    """Open a file in the user's editor, at `line` if the editor is known to take one."""
    editor = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or "vi"
    try:
        program, *options = shlex.split(editor)
        place = [str(path.absolute())]
        if line and Path(program).name in _TAKE_PLUS_LINE:
            place.insert(0, f"+{line}")
        elif line and Path(program).name in ("code", "codium", "cursor"):
            place = ["--goto", f"{place[0]}:{line}"]
        subprocess.run([program, *options, *place], check=False)
    except (OSError, ValueError) as error:
        raise DeltaError(f"Cannot start the editor {editor!r}.", "Set EDITOR to yours.") from error
