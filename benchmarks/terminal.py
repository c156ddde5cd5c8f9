"""A program in a real pseudo-terminal, watched from outside."""

import itertools
import os
import random
import select
import subprocess
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.timing import require, run

_ROWS, _COLUMNS = 40, 120
_TIMEOUT_SECONDS = 60
# Letters that nothing else draws, so the first sight of one is the echo of its key.
_LETTERS = [chr(code) for code in range(0x100, 0x180)]
_LINE_KEYS = 50
_CLEAR_LINE = "\x15"


class Terminal:
    """Types into a running program, and times what it draws."""

    def __init__(self, descriptor: int, pid: int) -> None:
        self._descriptor = descriptor
        self._pid = pid
        self._drawn = b""
        self._keys = itertools.count(1)
        self._random = random.Random(0)

    def send(self, text: str) -> None:
        """Type text, and forget what has been drawn so far."""
        self._drawn = b""
        os.write(self._descriptor, text.encode())

    def expect(self, text: str) -> None:
        """Wait for text that is drawn after the last `send`."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while text.encode() not in self._drawn:
            require(time.monotonic() < deadline, f"{text!r} never came: {self._drawn[-2000:]!r}")
            self._read(1)

    def pause(self, seconds: float) -> None:
        """Let time pass, reading what is drawn so that the program never blocks."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._read(left)

    def key(self) -> float:
        """Press a key, and return the seconds until its letter is on the screen."""
        if (number := next(self._keys)) % _LINE_KEYS == 0:
            self.clear()
        letter, began = _LETTERS[number % len(_LETTERS)], time.perf_counter()
        self.send(letter)
        self.expect(letter)
        return time.perf_counter() - began

    def type_until(self, enough: Callable[[list[float]], bool]) -> list[float]:
        """Type unevenly, to stay out of step with the app's timers. Return each key's lag."""
        lags: list[float] = []
        while not (lags and enough(lags)):
            lags.append(self.key())
            self.pause(self._random.uniform(0.04, 0.1))
        return lags

    def clear(self) -> None:
        """Empty the line that is being typed."""
        self.send(_CLEAR_LINE)
        self.pause(0.1)

    def submit(self, text: str) -> None:
        """Replace the line with `text`, and press Enter."""
        self.clear()
        self.send(text)
        self.pause(0.1)
        self.send("\r")

    def memory(self) -> int:
        """Return the program's resident memory in bytes."""
        return int(run("ps", "-o", "rss=", "-p", str(self._pid))) * 1024

    def cpu_seconds(self) -> float:
        """Return the CPU time that the program has used so far."""
        # Linux's ps gives only whole seconds.
        with suppress(FileNotFoundError):
            fields = Path(f"/proc/{self._pid}/stat").read_text().rpartition(")")[2].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        minutes, seconds = run("ps", "-o", "time=", "-p", str(self._pid)).split(":")
        return int(minutes) * 60 + float(seconds)

    def _read(self, seconds: float) -> None:
        if select.select([self._descriptor], [], [], seconds)[0]:
            data = b""
            with suppress(OSError):
                data = os.read(self._descriptor, 1 << 16)
            require(data, f"the app ended: {self._drawn[-2000:]!r}")
            self._drawn += data


@contextmanager
def terminal(*argv: str, cwd: Path) -> Iterator[Terminal]:
    """Run a program in a pseudo-terminal, and kill it when the block ends."""
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (_ROWS, _COLUMNS))
    process = subprocess.Popen(
        argv, cwd=cwd, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
    )
    os.close(theirs)
    try:
        yield Terminal(ours, process.pid)
    finally:
        process.kill()
        os.close(ours)
        process.wait()
