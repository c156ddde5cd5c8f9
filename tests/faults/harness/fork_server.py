"""Forks each `delta` command, sends it a planned signal, and reports what it leaves running.

The server imports Delta once, so that hundreds of commands don't each pay for the start.
"""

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
_PRELOADED = (
    "delta_core.conversation",
    "delta_core.model.anthropic.endpoint",
    "delta_core.model.openai.endpoint",
    "delta_tui.cli.main",
    "delta_tui.cli.run",
    "delta_tui.cli.undo",
    "httpcore2",
    "git",
)


class ScheduledSignal(BaseModel):
    """A signal to send `delay` seconds after Delta has printed `after_events` events."""

    number: int
    after_events: int
    delay: float
    kind: str | None = None
    """The type of the events to count. None counts every event."""


class Launch(BaseModel):
    """One `delta` command for the fork server to run."""

    argv: list[str] = []
    cwd: Path
    env: dict[str, str]
    planned_signal: ScheduledSignal | None = None
    grace: float = 10.0
    """How long a process may outlive Delta."""
    prepare: str | None = None
    """A `module:function` to call in the fork first."""


class RunOutcome(BaseModel):
    """How one `delta` command ended, and what it printed."""

    exit_code: int = 0
    signal_sent: bool = False
    hung: bool = False
    events: list[dict[str, Any]] = []
    text: str = ""
    """The output that was not a JSON event."""
    leftovers: list[str] = []
    """The command lines of the processes that outlived Delta."""

    def last(self, kind: str) -> dict[str, Any]:
        """Return the last event of this type, or an empty dict if there was none."""
        return next((event for event in reversed(self.events) if event["type"] == kind), {})

    @property
    def status(self) -> str:
        return str(self.last("result").get("status", "no result"))


class ForkServer:
    """Starts this module as a process, and sends it one command at a time."""

    def __enter__(self) -> Self:
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[3],
            env={"PATH": os.environ["PATH"]},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def run(self, launch: Launch) -> RunOutcome:
        assert self._process.stdin and self._process.stdout
        print(launch.model_dump_json(), file=self._process.stdin, flush=True)
        return RunOutcome.model_validate_json(self._process.stdout.readline())


def _serve() -> None:
    # Orphans come to this process, however they detached. No child left means no process left.
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError("cannot become a subreaper")
    for name in _PRELOADED:
        import_module(name)
    sys.modules["delta_core.model.http_adapter"].load_certificates()
    sys.modules["delta_core.conversation.journal.codec"]._adapter()
    gc.freeze()
    for line in sys.stdin:
        print(_fork_and_watch(Launch.model_validate_json(line)).model_dump_json(), flush=True)


def _fork_and_watch(launch: Launch) -> RunOutcome:
    reader, writer = os.pipe()
    if not (pid := os.fork()):
        _run_delta_in_fork(launch, writer)
    os.close(writer)
    outcome = _watch(pid, reader, launch.planned_signal)
    os.close(reader)
    outcome.exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    deadline = time.monotonic() + launch.grace
    while _has_children() and time.monotonic() < deadline:
        time.sleep(0.005)
    while _has_children():
        outcome.leftovers += _end_children()
    return outcome


def _run_delta_in_fork(launch: Launch, output: int) -> NoReturn:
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


def _watch(pid: int, reader: int, planned_signal: ScheduledSignal | None) -> RunOutcome:
    """Read the command's output to its end, and send the planned signal when it is due.

    The process has not been reaped yet, so its id can't have gone to another process.
    """
    outcome, rest, due = RunOutcome(), b"", None
    deadline = time.monotonic() + HUNG_SECONDS
    while not outcome.hung:
        if planned_signal and due is None:
            count = sum(planned_signal.kind in (None, event["type"]) for event in outcome.events)
            due = (
                time.monotonic() + planned_signal.delay
                if count >= planned_signal.after_events
                else None
            )
        if select.select([reader], [], [], max(0, (due or deadline) - time.monotonic()))[0]:
            if not (data := os.read(reader, 1 << 16)):
                break
            *lines, rest = (rest + data).split(b"\n")
            for line in lines:
                _record_line(outcome, line.decode(errors="replace"))
        elif planned_signal and due:
            os.kill(pid, planned_signal.number)
            outcome.signal_sent, planned_signal, due = True, None, None
        else:
            os.kill(pid, signal.SIGKILL)
            outcome.hung = True
    return outcome


def _record_line(outcome: RunOutcome, line: str) -> None:
    try:
        event = json.loads(line)
    except ValueError:
        outcome.text += f"{line}\n"
    else:
        outcome.events.append(event)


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
