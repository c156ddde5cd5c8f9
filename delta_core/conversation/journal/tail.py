"""Reads a journal that another process is writing."""

from collections.abc import Iterator
from pathlib import Path

from delta_core.conversation.journal import journal, packed_lines
from delta_core.conversation.journal.codec import Codec
from delta_core.conversation.journal.entries import JournalEntry


class JournalTail:
    """Gives each entry once, even if the journal is packed between two reads. It takes no lock."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._last_line = b""
        """The line that ends at the offset. If it is no longer there, the journal was packed."""
        self._count = 0
        self._codec = Codec()

    def read_new(self) -> Iterator[JournalEntry]:
        """Yields the entries that are new and whole. A journal that was deleted has none."""
        try:
            file = self._path.open("rb")
        except FileNotFoundError:
            return
        with file:
            file.seek(self._offset - len(self._last_line))
            position = self._count
            if not self._offset or file.read(len(self._last_line)) != self._last_line:
                # Reading the header refuses a journal from a newer Delta.
                next(journal.lines(self._path), None)
                self._offset = position = file.seek(0)
            for stored in file:
                if not stored.endswith(b"\n"):
                    return
                self._offset, self._last_line = self._offset + len(stored), stored
                for entry in self._codec.read(packed_lines.unpack(stored)):
                    position += 1
                    if position > self._count:
                        self._count = position
                        yield entry
