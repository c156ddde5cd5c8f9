"""Collects a command's output within fixed bounds of memory and disk."""

import codecs
import contextlib
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from delta_core.base.schema.command_result import MODEL_CHARACTERS, TIMEOUT_EXIT_CODE, CommandResult

KEPT_BYTES = 2_000_000
"""How much of each stream stays in memory: half from its start and half from its end."""
LOG_BYTES = 64_000_000
LOG_FOLDER_BYTES = 256_000_000
LIVE_BYTES = 1_000_000
"""Past this, a front end gets only the latest output, a few times a second."""
_LIVE_TAIL = 4_000
_LIVE_SECONDS = 0.25


class HeadAndTail:
    """Keeps the start and the end of a stream, and counts the bytes dropped between them."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._head, self._tail = bytearray(), bytearray()
        self.missing = 0

    def add(self, data: bytes) -> None:
        """Take the stream's next bytes."""
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if (excess := len(self._tail) - self._half) > 0:
            del self._tail[:excess]
            self.missing += excess

    def value(self) -> bytes:
        """Return what is kept, with a note in place of what was dropped."""
        gap = f"\n[… {self.missing:,} bytes left out …]\n".encode() if self.missing else b""
        return b"".join((self._head, gap, self._tail))


class OutputLog:
    """Writes a command's output to a file once it is too long to show the model whole.

    Shorter output stays in memory, so that a small command touches no file. With None for the
    folder, nothing is written.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._unwritten = bytearray()
        self._size = 0
        self.path: Path | None = None

    def add(self, data: bytes) -> None:
        """Take the command's next bytes, and write them out once the output is long."""
        if self._folder is None:
            return
        self._unwritten += data[: LOG_BYTES - self._size]
        self._size += len(data)
        if self._size <= MODEL_CHARACTERS:
            return
        try:
            self.path = self.path or _create_log(self._folder)
            with self.path.open("ab") as file:
                file.write(self._unwritten)
                if self._size > LOG_BYTES:
                    file.write(f"\n[The log stops at its limit of {LOG_BYTES:,} bytes.]\n".encode())
                    self._folder = None
        except OSError:  # A full disk costs the log, not the command.
            self._folder = self.path = None
        self._unwritten.clear()


class Capture:
    """Takes a command's output as it arrives, streams it to `on_output`, and builds the result."""

    def __init__(
        self,
        on_output: Callable[[str], None] | None,
        log_dir: Path | None = None,
        limit: int = KEPT_BYTES,
    ) -> None:
        self._on_output = on_output
        self._streams = (HeadAndTail(limit), HeadAndTail(limit))
        self._decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in range(2)]
        self._log = OutputLog(log_dir)
        self._started = self._shown_at = time.monotonic()
        self._size = 0
        self._unsent, self._skipped = "", False

    def add(self, stream: int, data: bytes) -> None:
        """Take bytes from stdout (stream 0) or stderr (stream 1)."""
        self._streams[stream].add(data)
        self._log.add(data)
        self._size += len(data)
        if self._on_output is None:
            return
        self._unsent += self._decoders[stream].decode(data)
        if self._size > LIVE_BYTES:
            self._skipped |= len(self._unsent) > _LIVE_TAIL
            self._unsent = self._unsent[-_LIVE_TAIL:]
        if self._size <= LIVE_BYTES or time.monotonic() - self._shown_at > _LIVE_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Send `on_output` the text that it has not had yet."""
        if self._on_output and self._unsent:
            text = f"\n[…]\n{self._unsent}" if self._skipped else self._unsent
            self._unsent, self._skipped, self._shown_at = "", False, time.monotonic()
            self._on_output(text)

    def result(
        self, exit_code: int | None, timeout: float, notes: Sequence[str] = (), background: str = ""
    ) -> CommandResult:
        """Build the command's result. None for `exit_code` means that the command timed out."""
        stdout, stderr = (stream.value() for stream in self._streams)
        if exit_code is None:
            notes = [f"Timed out after {timeout:g} s, and was ended.", *notes]
        return CommandResult(
            stdout=stdout.decode(errors="replace"),
            stderr=stderr.decode(errors="replace"),
            exit_code=TIMEOUT_EXIT_CODE if exit_code is None else exit_code,
            duration_ms=round((time.monotonic() - self._started) * 1000),
            timed_out=exit_code is None,
            truncated=any(stream.missing for stream in self._streams),
            log_path=self._log.path,
            background=background,
            notes=tuple(notes),
            raw=(stdout, stderr),
        )


def _create_log(folder: Path) -> Path:
    """Create an empty log file, removing the oldest ones to keep the folder within its limit."""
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
