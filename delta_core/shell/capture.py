"""Collects a command's output within fixed bounds of memory and disk."""

import codecs
import contextlib
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from delta_core.schema.command_result import MODEL_CHARACTERS, TIMEOUT_EXIT_CODE, CommandResult

KEPT_BYTES = 2_000_000
"""Of each stream, in memory: half from its start and half from its end."""
LOG_BYTES = 64_000_000
LOG_FOLDER_BYTES = 256_000_000
LIVE_BYTES = 1_000_000
"""Past this, a front end gets only the latest output, a few times a second."""
_LIVE_TAIL = 4_000
_LIVE_SECONDS = 0.25


class Ends:
    """The start and the end of a stream."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._head, self._tail = bytearray(), bytearray()
        self.missing = 0

    def add(self, data: bytes) -> None:
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if (excess := len(self._tail) - self._half) > 0:
            del self._tail[:excess]
            self.missing += excess

    def value(self) -> bytes:
        gap = f"\n[… {self.missing:,} bytes left out …]\n".encode() if self.missing else b""
        return b"".join((self._head, gap, self._tail))


class Log:
    """Stays in memory while the output is short, so that a small command touches no file."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._waiting = bytearray()
        self._size = 0
        self.path: Path | None = None

    def add(self, data: bytes) -> None:
        if self._folder is None:
            return
        self._waiting += data[: LOG_BYTES - self._size]
        self._size += len(data)
        if self._size <= MODEL_CHARACTERS:
            return
        try:
            self.path = self.path or _new_log(self._folder)
            with self.path.open("ab") as file:
                file.write(self._waiting)
                if self._size > LOG_BYTES:
                    file.write(f"\n[The log stops at its limit of {LOG_BYTES:,} bytes.]\n".encode())
                    self._folder = None
        except OSError:  # A full disk costs the log, not the command.
            self._folder = self.path = None
        self._waiting.clear()


class Capture:
    def __init__(
        self,
        on_output: Callable[[str], None] | None,
        log_dir: Path | None = None,
        limit: int = KEPT_BYTES,
    ) -> None:
        self._on_output = on_output
        self._streams = (Ends(limit), Ends(limit))
        self._decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in range(2)]
        self._log = Log(log_dir)
        self._started = self._shown_at = time.monotonic()
        self._size = 0
        self._held, self._skipped = "", False

    def add(self, stream: int, data: bytes) -> None:
        self._streams[stream].add(data)
        self._log.add(data)
        self._size += len(data)
        if self._on_output is None:
            return
        self._held += self._decoders[stream].decode(data)
        if self._size > LIVE_BYTES:
            self._skipped |= len(self._held) > _LIVE_TAIL
            self._held = self._held[-_LIVE_TAIL:]
        if self._size <= LIVE_BYTES or time.monotonic() - self._shown_at > _LIVE_SECONDS:
            self.flush()

    def flush(self) -> None:
        if self._on_output and self._held:
            text = f"\n[…]\n{self._held}" if self._skipped else self._held
            self._held, self._skipped, self._shown_at = "", False, time.monotonic()
            self._on_output(text)

    def result(
        self, exit_code: int | None, timeout: float, notes: Sequence[str] = (), background: str = ""
    ) -> CommandResult:
        """No exit code means that the time ran out."""
        stdout, stderr = (stream.value() for stream in self._streams)
        late = [f"Timed out after {timeout:g} s, and was ended."] if exit_code is None else []
        return CommandResult(
            stdout=stdout.decode(errors="replace"),
            stderr=stderr.decode(errors="replace"),
            exit_code=TIMEOUT_EXIT_CODE if exit_code is None else exit_code,
            duration_ms=round((time.monotonic() - self._started) * 1000),
            timed_out=exit_code is None,
            truncated=any(stream.missing for stream in self._streams),
            log_path=self._log.path,
            background=background,
            notes=(*late, *notes),
            raw=(stdout, stderr),
        )


def _new_log(folder: Path) -> Path:
    """Makes room for it by removing the oldest."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    used = LOG_BYTES
    for old in sorted(folder.glob("output-*.log"), reverse=True):
        with contextlib.suppress(FileNotFoundError):
            used += old.stat().st_size
            if used > LOG_FOLDER_BYTES:
                old.unlink()
    path = folder / f"output-{time.time_ns()}-{os.urandom(2).hex()}.log"
    path.touch(mode=0o600, exist_ok=False)
    return path
