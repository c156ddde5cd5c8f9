"""The programs that a session can run, and what differs between them."""

import os
import re
import shlex
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from delta_core.errors import UsageError

ABORT = signal.SIGURG
"""Tells a driver to drop its command. Ignored by default, and no script traps it."""
_RESTARTS = 400
"""How often bash's loop can start again. The lines must fit in the smallest pipe buffer."""
_UNPRINTABLE = re.compile(rb"[^ -\[\]-~]")


class SessionProgram(Protocol):
    """How to start one kind of interpreter with Delta's driver inside it."""

    name: str
    language: str

    def launch(self, channel: int, reports: int, token: str) -> tuple[list[str], bytes, bytes]:
        """Return the arguments, all of stdin, and the first message for the channel."""

    def environment(self, inherited: Mapping[str, str], restoring: bool) -> dict[str, str]:
        """Return the environment to start with. `restoring` says that `restore` will follow."""

    def restore(self, folder: Path, variables: bytes) -> bytes:
        """Build a command that restores an exited interpreter, or fails if `folder` is gone."""


class Bash:
    """Runs driver.bash in a bash that skips the user's profile and rc files."""

    language = "bash"

    def __init__(self, name: str) -> None:
        self.name = name

    def launch(self, channel: int, reports: int, token: str) -> tuple[list[str], bytes, bytes]:
        # Far from the descriptors that scripts use.
        free = (number for number in range(40, 48) if number not in (channel, reports))
        names = ("CHANNEL", "REPORTS", "SPARE", "OUT", "ERR", "NULL")
        values: dict[str, object] = dict(zip(names, free, strict=False))
        values |= {"GIVEN_CHANNEL": channel, "GIVEN_REPORTS": reports}
        values |= {"TOKEN": token, "SIGNAL": ABORT.name}
        script = re.sub(
            r"@(\w+)@", lambda match: str(values[match[1]]), _read_driver("driver.bash")
        )
        lines = f"IFS= read -r -d '' -u {channel}; eval \"$REPLY\"; unset REPLY; "
        lines += '\\builtin eval "$__delta_loop"\n' * _RESTARTS
        return ["--noprofile", "--norc", "-s"], lines.encode(), script.encode() + b"\0"

    def environment(self, inherited: Mapping[str, str], restoring: bool) -> dict[str, str]:
        if restoring:
            return {}  # Starting empty keeps a variable that was unset from coming back.
        skipped = ("SHELLOPTS", "POSIXLY_CORRECT")
        return {name: value for name, value in inherited.items() if name not in skipped}

    def restore(self, folder: Path, variables: bytes) -> bytes:
        # The variables come second so that `cd` doesn't change OLDPWD.
        exports, place = shlex.quote(os.fsdecode(variables)), shlex.quote(str(folder))
        return os.fsencode(f'cd -- {place}; set -- $?; eval {exports}; eval "shift; ((! $1))"')


class Python:
    """Runs driver.py in the user's own Python, with unbuffered output."""

    language = "python"

    def __init__(self, name: str) -> None:
        self.name = name

    def launch(self, channel: int, reports: int, token: str) -> tuple[list[str], bytes, bytes]:
        code = (
            "import sys\n"
            "sys.path[:] = filter(None, sys.path)\n"
            "exec(compile(sys.stdin.buffer.read(), '<driver>', 'exec'))"
        )
        argv = ["-u", "-c", code, str(channel), str(reports), token]
        return argv, _read_driver("driver.py").encode(), b""

    def environment(self, inherited: Mapping[str, str], restoring: bool) -> dict[str, str]:
        return dict(inherited)

    def restore(self, folder: Path, variables: bytes) -> bytes:
        code = (
            "import json, os; os.environ.clear();"
            f"os.environ.update(json.loads({variables!a})); os.chdir({str(folder)!a})"
        )
        return f"exec({code!a}, {{}})".encode()


def find_program(name: str) -> SessionProgram:
    """Return the program for a name or a path. Raise `UsageError` unless it is bash or Python."""
    base = os.path.basename(name)
    if base == "bash":
        return Bash(name)
    if re.fullmatch(r"python(3(\.\d+)?)?", base):
        return Python(name)
    raise UsageError(f"Unsupported program: {name}.", "A session runs bash or python3.")


def encode_command(command: bytes) -> bytes:
    """Escape a command as one line of ASCII, which no locale can misread."""
    return _UNPRINTABLE.sub(lambda match: b"\\x%02x" % match[0][0], command or b" ") + b"\n"


def _read_driver(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")
