"""Finds and ends all the processes that came from one that Delta started.

A watchdog runs this file as a script if Delta dies, so it imports only the standard library.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

GRACE_SECONDS = 1.0
"""The time between asking a process to end and killing it."""
HAS_PROC = os.path.exists("/proc/self/stat")


class Process(NamedTuple):
    """One row of the system's process table."""

    pid: int
    parent: int
    session: int
    started: float
    name: str = ""

    def predates(self, moment: float, newest_pid: int) -> bool:
        """Whether the process started before `moment`, when `newest_pid` was the latest id.

        Start times are coarse (from `ps`, up to a second early), so the ids settle close cases.
        """
        margin = 0 if HAS_PROC else 1
        clearly = self.started < moment - margin
        return clearly or (self.started <= moment and self.pid <= newest_pid)


class ProcessTree(NamedTuple):
    """Identifies every process that came from one that Delta started, even those that detached."""

    leader: int
    mark: str
    """The name of an environment variable that only this tree's processes inherit."""
    born: float
    """The `clock()` just before the leader started."""

    def members(self) -> list[Process]:
        """List the processes in the leader's session or with its mark, and their descendants."""
        table = [p for p in processes() if p.started >= self.born - 1 and p.pid != os.getpid()]
        # If the leader's id now belongs to a later process, so does the session of that id.
        reused = any(p.pid == self.leader and p.started > self.born + 5 for p in table)
        found = {p.pid for p in table if p.session == self.leader and not reused}
        found |= _find_marked(self.mark, (p.pid for p in table if p.pid not in found))
        return add_descendants(found, table)


def make_mark() -> str:
    """Return a new name for the environment variable that marks one tree's processes."""
    return f"DELTA_PROCESS_{os.urandom(6).hex()}"


def clock() -> float:
    """Return the time now, in the units and the precision of `Process.started`."""
    if sys.platform == "linux" and HAS_PROC:
        ticks = os.sysconf("SC_CLK_TCK")
        return int(time.clock_gettime(time.CLOCK_BOOTTIME) * ticks) / ticks
    return int(time.time())


def newest_pid() -> int:
    """The id that the system gave out last, or 0 where it doesn't tell."""
    try:
        with open("/proc/loadavg", "rb", buffering=0) as file:
            return int(file.read(128).split()[-1]) if HAS_PROC else 0
    except (OSError, ValueError, IndexError):
        return 0


def add_descendants(pids: set[int], table: list[Process]) -> list[Process]:
    """Return the rows of `table` for these processes and all of their descendants."""
    while children := {p.pid for p in table if p.parent in pids} - pids:
        pids = pids | children
    return [p for p in table if p.pid in pids]


def end_all(find: Callable[[], list[Process]]) -> None:
    """End the processes that `find` lists: with SIGTERM, then SIGKILL after the grace period.

    A process may fork while it is being ended, so `find` is called until it lists nothing, for at
    most three grace periods.
    """
    start = time.monotonic()
    asked: set[int] = set()
    while (left := find()) and (waited := time.monotonic() - start) < 3 * GRACE_SECONDS:
        for process in left:
            if waited > GRACE_SECONDS:
                send(process.pid, signal.SIGKILL)
            elif process.pid not in asked:
                send(process.pid, signal.SIGTERM, signal.SIGCONT)
                asked.add(process.pid)
        time.sleep(min(0.002 + waited / 4, 0.05))


def send(pid: int, *signals: int) -> None:
    """Send signals to a process, ignoring one that has gone or that Delta may not signal."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        for number in signals:
            os.kill(pid, number)


def processes() -> Iterator[Process]:
    """Every live process. Zombies are left out."""
    return _list_from_proc() if HAS_PROC else _list_from_ps()


def _list_from_proc() -> Iterator[Process]:
    ticks = os.sysconf("SC_CLK_TCK")
    for name in filter(str.isdigit, os.listdir("/proc")):
        head, _, tail = _read(f"/proc/{name}/stat").rpartition(b")")
        program, fields = os.fsdecode(head.partition(b"(")[2]), tail.split()
        if fields and fields[0] not in (b"Z", b"X"):
            parent, session, started = int(fields[1]), int(fields[3]), int(fields[19]) / ticks
            yield Process(int(name), parent, session, started, program)


def _list_from_ps() -> Iterator[Process]:
    for line in _run_ps("-o", "pid=", "-o", "ppid=", "-o", "stat=", "-o", "lstart=", "-o", "comm="):
        with contextlib.suppress(OSError, ValueError):
            pid, parent, state, *started, program = line.split(None, 8)
            if not state.startswith("Z"):
                when = time.mktime(time.strptime(" ".join(started)))
                yield Process(
                    int(pid), int(parent), os.getsid(int(pid)), when, os.path.basename(program)
                )


def _find_marked(mark: str, pids: Iterable[int]) -> set[int]:
    if HAS_PROC:
        return {pid for pid in pids if f"{mark}=".encode() in _read(f"/proc/{pid}/environ")}
    with_environment = "-E" if sys.platform == "darwin" else "e"
    lines = _run_ps(with_environment, "-ww", "-o", "pid=", "-o", "command=")
    return {int(line.split()[0]) for line in lines if f"{mark}=" in line} & set(pids)


def _run_ps(*options: str) -> list[str]:
    listing = subprocess.run(
        ["/bin/ps", "-A", *options],
        env={**os.environ, "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    return listing.stdout.decode(errors="replace").split("\n")


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


if __name__ == "__main__":
    end_all(ProcessTree(int(sys.argv[1]), sys.argv[2], float(sys.argv[3])).members)
