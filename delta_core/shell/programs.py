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


class Program(Protocol):
    name: str
    language: str

    def launch(self, channel: int, reports: int, token: str) -> tuple[list[str], bytes, bytes]:
        """Its arguments, all of its input, and the first message on its channel."""

    def environment(self, inherited: Mapping[str, str], restoring: bool) -> dict[str, str]: ...

    def restore(self, folder: Path, variables: bytes) -> bytes:
        """A command that brings back a dead predecessor's state. Fails if the folder is gone."""


class Bash:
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
        script = re.sub(r"@(\w+)@", lambda match: str(values[match[1]]), _source("driver.bash"))
        lines = f"IFS= read -r -d '' -u {channel}; eval \"$REPLY\"; unset REPLY; "
        lines += '\\builtin eval "$__delta_loop"\n' * _RESTARTS
        return ["--noprofile", "--norc", "-s"], lines.encode(), script.encode() + b"\0"

    def environment(self, inherited: Mapping[str, str], restoring: bool) -> dict[str, str]:
        # Starting empty keeps a variable that was unset from coming back.
        skipped = ("SHELLOPTS", "POSIXLY_CORRECT")
        return {} if restoring else {k: v for k, v in inherited.items() if k not in skipped}

    def restore(self, folder: Path, variables: bytes) -> bytes:
        # The variables come second so that `cd` doesn't change OLDPWD.
        exports, place = shlex.quote(os.fsdecode(variables)), shlex.quote(str(folder))
        return os.fsencode(f'cd -- {place}; set -- $?; eval {exports}; eval "shift; ((! $1))"')


class Python:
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
        return argv, _source("driver.py").encode(), b""

    def environment(self, inherited: Mapping[str, str], restoring: bool) -> dict[str, str]:
        return dict(inherited)

    def restore(self, folder: Path, variables: bytes) -> bytes:
        code = (
            "import json, os; os.environ.clear();"
            f"os.environ.update(json.loads({variables!a})); os.chdir({str(folder)!a})"
        )
        return f"exec({code!a}, {{}})".encode()


def program_named(name: str) -> Program:
    base = os.path.basename(name)
    if base == "bash":
        return Bash(name)
    if re.fullmatch(r"python(3(\.\d+)?)?", base):
        return Python(name)
    raise UsageError(f"Unsupported program: {name}.", "A session runs bash or python3.")


def encoded(command: bytes) -> bytes:
    """One line of ASCII, which no locale can misread."""
    return _UNPRINTABLE.sub(lambda match: b"\\x%02x" % match[0][0], command or b" ") + b"\n"


def _source(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")
