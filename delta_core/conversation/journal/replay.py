"""Reads a journal for a front end: one that is stored, or that another process is writing."""

from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path

from delta_core.conversation.journal import journal, packed_lines
from delta_core.conversation.journal.codec import Codec
from delta_core.conversation.journal.entries import JournalEntry
from delta_core.conversation.journal.state import ConversationState
from delta_core.events import BaseEvent, Event, Result, Reviewed

_WHOLE_REVIEWS = 2
"""How many plan reviews and work reviews stay whole: the last, and the one it is compared with."""


class Replay:
    """Collects the state and the events of a stored conversation as its journal is read."""

    def __init__(self, *, abridge: bool = False) -> None:
        """`abridge` drops the passing verdicts of older reviews, which take most of the memory."""
        self.state = ConversationState()
        self.events: list[Event] = []
        self._abridge = abridge
        self._whole: dict[str, deque[tuple[int, Reviewed]]] = defaultdict(deque)

    def take(self, entry: JournalEntry) -> None:
        """Takes in the journal's next entry."""
        self.state.apply(entry)
        if self._abridge and isinstance(entry, Reviewed):
            self._abridge_oldest(entry)
        elif self._abridge and isinstance(entry, Result):
            entry = entry.abridged()
        if isinstance(entry, BaseEvent):
            self.events.append(entry)

    def _abridge_oldest(self, latest: Reviewed) -> None:
        whole = self._whole[latest.subject]
        whole.append((len(self.events), latest))
        if len(whole) > _WHOLE_REVIEWS:
            place, oldest = whole.popleft()
            self.events[place] = oldest.abridged()


class JournalTail:
    """Follows a journal that another process writes, without taking its lock.

    It gives each entry once, even if the journal is packed between two reads.
    """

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
