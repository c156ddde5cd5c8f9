"""A conversation's append-only journal: a header, then one JSON entry a line."""

import json
import os
import secrets
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from delta_core.base.storage import private_dir, project_dir, report_write_errors, write_atomically
from delta_core.conversation.journal import packed_lines
from delta_core.conversation.journal.codec import Codec, validate
from delta_core.conversation.journal.entries import JournalEntry
from delta_core.errors import UsageError

VERSION = 4
_HEADER = json.dumps({"type": "journal", "version": VERSION}).encode() + b"\n"
_UPKEEP_WAIT_SECONDS = 30
_BUFFER_BYTES = 1 << 18


class InUse(UsageError):
    """Another Delta is writing this conversation."""


def folder(root: Path) -> Path:
    """The folder that holds a project's journals. It is made if it is missing."""
    return private_dir(project_dir(root) / "conversations")


def new_id() -> str:
    """An id for a new conversation, which starts with the local time."""
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


def locate_logs(path: Path) -> Path:
    """The folder for the long command output of the conversation with this journal."""
    return path.parent.parent / "logs" / path.stem


def make_upkeep_lock(conversations: Path) -> FileLock:
    """The lock that is held while a project's state is packed or cleaned."""
    return FileLock(conversations.parent / "upkeep.lock", mode=0o600)


def measure_plain(path: Path) -> int:
    """How many bytes of a journal are not packed."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        longest_ending = max(map(len, packed_lines.ENDS))
        file.seek(max(0, size - longest_ending))
        if file.read().endswith(packed_lines.ENDS):
            return 0
        file.seek(0)
        return sum(len(line) for line in file if not line.startswith(packed_lines.STARTS))


def lines(path: Path) -> Iterator[bytes]:
    """A journal's entries, one to a line, whether or not they are stored packed."""
    for line in _read_stored_lines(path):
        if line.startswith(packed_lines.STARTS):
            yield from packed_lines.unpack(line)
        else:
            yield line


def _read_stored_lines(path: Path) -> Iterator[bytes]:
    """The lines after the header, once the header shows that this Delta can read them."""
    try:
        with path.open("rb", buffering=_BUFFER_BYTES) as file:
            first = file.readline()
            version = _version(first)
            if version is None:
                yield first
            elif version > VERSION:
                raise UsageError(
                    f"Conversation {path.stem} was written by a newer Delta.",
                    "Upgrade Delta to open it.",
                )
            yield from file
    except OSError as error:
        raise UsageError(
            f"Cannot read {path}: {error.strerror}.", "Check its permissions."
        ) from error


def read(path: Path, types: Collection[str] = ()) -> Iterator[JournalEntry]:
    """Yields a journal's readable entries, or only those of `types`. It takes no lock."""
    return Codec().read(lines(path), types)


class Journal:
    """The one writer of a conversation. The lock goes with the process, even after a kill."""

    def __init__(
        self,
        path: Path,
        take: Callable[[JournalEntry], None] | None = lambda entry: None,
        *,
        upkeep: bool = False,
    ) -> None:
        """`take` is handed each stored entry, so a journal is never held whole.

        With None, the entries are not read. `upkeep` says that the caller holds the upkeep lock.
        """
        self.path = path
        self._lock = FileLock(path.with_suffix(".lock"), mode=0o600, thread_local=False)
        self._writing = threading.Lock()
        self._codec = Codec()
        with report_write_errors(path):
            try:
                self._acquire(wait_for_upkeep=not upkeep)
            except Timeout as error:
                raise InUse(
                    f"Conversation {path.stem} is open in another Delta.",
                    "Use it there, or quit that one first.",
                ) from error
        try:
            if take is None:
                # Reading the header refuses a journal from a newer Delta.
                next(_read_stored_lines(path), None)
            elif path.exists():
                for entry in self._codec.read(lines(path)):
                    take(entry)
            self.damaged = self._codec.damaged
            with report_write_errors(path):
                self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
                self._mend_end()
        except BaseException:
            self._lock.release()
            raise

    @property
    def id(self) -> str:
        return self.path.stem

    def append(self, entry: JournalEntry) -> None:
        """Writes an entry whole, or raises a DeltaError and leaves nothing of it."""
        with self._writing, report_write_errors(self.path):
            self._codec.write(entry, self._write)

    def pack(self) -> None:
        """Compresses the entries so far. Another thread can append meanwhile."""
        with self._writing:
            stored = list(_read_stored_lines(self.path))
            size = os.fstat(self._file).st_size
        packed = b"".join([_HEADER, *packed_lines.pack(stored)])
        with self._writing, report_write_errors(self.path):
            old = os.fstat(self._file)
            write_atomically(self.path, packed + os.pread(self._file, old.st_size - size, size))
            # If opening the new file fails, appending must fail too, and not go to the old one.
            os.close(self._file)
            self._file = -1
            self._file = os.open(self.path, os.O_RDWR | os.O_APPEND)
            # The time says when the conversation was last used.
            os.utime(self.path, ns=(old.st_atime_ns, old.st_mtime_ns))

    def close(self) -> None:
        """Closes the file, and lets another Delta open the conversation."""
        if self._lock.is_locked:
            with suppress(OSError):
                os.close(self._file)
            self._file = -1
            self._lock.release()

    def _acquire(self, *, wait_for_upkeep: bool) -> None:
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            if not wait_for_upkeep:
                raise
            # Another Delta may hold the journal only to pack it.
            with make_upkeep_lock(self.path.parent).acquire(timeout=_UPKEEP_WAIT_SECONDS):
                self._lock.acquire(blocking=False)

    def _write(self, data: bytes) -> None:
        size = os.fstat(self._file).st_size
        try:
            while data:
                data = data[os.write(self._file, data) :]
        except OSError:
            os.ftruncate(self._file, size)
            raise

    def _mend_end(self) -> None:
        """Drops a torn last line, so that the next entry starts on a line of its own."""
        size = os.fstat(self._file).st_size
        if size and os.pread(self._file, 1, size - 1) != b"\n":
            last = self.path.read_bytes().rpartition(b"\n")[2]
            # A packed line is never appended, so it can't be torn, and it holds many entries.
            if validate(last) is None and not last.startswith(packed_lines.STARTS):
                size -= len(last)
                os.ftruncate(self._file, size)
            else:
                self._write(b"\n")
        if not size:
            self._write(_HEADER)


def _version(header: bytes) -> int | None:
    """The format's version. None means that the line is no header."""
    try:
        return int(json.loads(header)["version"])
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return None
