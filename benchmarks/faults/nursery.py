"""A warmed process that forks each `delta` command, signals it, and sees what it leaves running."""

import contextlib
import ctypes
import gc
import json
import os
import pkgutil
import select
import signal
import subprocess
import sys
import time
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn, Self

from pydantic import BaseModel

HUNG_SECONDS = 120.0
_PR_SET_CHILD_SUBREAPER = 36
_WARMED = (
    "delta_core.conversation",
    "delta_core.model.anthropic.endpoint",
    "delta_tui.cli.main",
    "delta_tui.cli.run",
    "delta_tui.cli.undo",
    "httpcore2",
    "git",
)


class Blow(BaseModel):
    signal: int
    after_events: int
    delay: float
    kind: str | None = None
    """Only events of this type count."""


class Launch(BaseModel):
    argv: list[str] = []
    cwd: Path
    env: dict[str, str]
    blow: Blow | None = None
    grace: float = 10.0
    """How long a process may outlive Delta."""
    prepare: str | None = None
    """A `module:function` to call in the fork first."""


class Ending(BaseModel):
    exit_code: int = 0
    struck: bool = False
    hung: bool = False
    events: list[dict[str, Any]] = []
    text: str = ""
    """What it printed beside events."""
    leftovers: list[str] = []

    def last(self, kind: str) -> dict[str, Any]:
        return next((event for event in reversed(self.events) if event["type"] == kind), {})

    @property
    def status(self) -> str:
        return str(self.last("result").get("status", "no result"))


class Nursery:
    def __enter__(self) -> Self:
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[2],
            env={"PATH": os.environ["PATH"]},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def run(self, launch: Launch) -> Ending:
        assert self._process.stdin and self._process.stdout
        print(launch.model_dump_json(), file=self._process.stdin, flush=True)
        return Ending.model_validate_json(self._process.stdout.readline())


def _serve() -> None:
    # Orphans come to this process, however they detached. No child left means no process left.
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError("cannot become a subreaper")
    for name in _WARMED:
        import_module(name)
    sys.modules["delta_core.model.anthropic.endpoint"]._certificates()
    sys.modules["delta_core.journal.journal"]._adapter()
    gc.freeze()
    for line in sys.stdin:
        print(_attend(Launch.model_validate_json(line)).model_dump_json(), flush=True)


def _attend(launch: Launch) -> Ending:
    reader, writer = os.pipe()
    if not (pid := os.fork()):
        _be_delta(launch, writer)
    os.close(writer)
    ending = _watch(pid, reader, launch.blow)
    os.close(reader)
    ending.exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    deadline = time.monotonic() + launch.grace
    while _has_children() and time.monotonic() < deadline:
        time.sleep(0.005)
    while _has_children():
        ending.leftovers += _end_children()
    return ending


def _be_delta(launch: Launch, output: int) -> NoReturn:
    code = 70
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.chdir(launch.cwd)
        os.environ.update(launch.env)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if launch.prepare:
            pkgutil.resolve_name(launch.prepare)()
        code = sys.modules["delta_tui.cli.main"].main(launch.argv)
        sys.stdout.flush()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def _watch(pid: int, reader: int, blow: Blow | None) -> Ending:
    """Reads to the end. The process is not reaped yet, so its id is still its own."""
    ending, rest, due = Ending(), b"", None
    deadline = time.monotonic() + HUNG_SECONDS
    while not ending.hung:
        if blow and due is None:
            count = sum(blow.kind in (None, event["type"]) for event in ending.events)
            due = time.monotonic() + blow.delay if count >= blow.after_events else None
        if select.select([reader], [], [], max(0, (due or deadline) - time.monotonic()))[0]:
            if not (data := os.read(reader, 1 << 16)):
                break
            *lines, rest = (rest + data).split(b"\n")
            for line in lines:
                _note(ending, line.decode(errors="replace"))
        elif blow and due:
            os.kill(pid, blow.signal)
            ending.struck, blow, due = True, None, None
        else:
            os.kill(pid, signal.SIGKILL)
            ending.hung = True
    return ending


def _note(ending: Ending, line: str) -> None:
    try:
        event = json.loads(line)
    except ValueError:
        ending.text += f"{line}\n"
    else:
        ending.events.append(event)


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _end_children() -> list[str]:
    ended = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int((entry / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                command = (entry / "cmdline").read_text(errors="replace")
                ended.append(command.replace("\0", " ").strip()[:200])
                os.kill(int(entry.name), signal.SIGKILL)
                os.waitpid(int(entry.name), 0)
    return ended


if __name__ == "__main__":
    _serve()
