"""What is kept of a journal as it is read: the state, and the events that a front end shows."""

from collections import defaultdict, deque
from typing import NamedTuple

from delta_core.base.storage import project_root
from delta_core.conversation.journal import history, journal
from delta_core.conversation.journal.entries import JournalEntry
from delta_core.conversation.journal.state import ConversationState
from delta_core.events import BaseEvent, Event, Result, Reviewed
from delta_core.settings import Options

_WHOLE_REVIEWS = 2
"""Of each subject: the last, and the one that its scores are compared with."""
_END_LINES = 400


class Past(NamedTuple):
    """The stored events to show, and how many requests before them are left out."""

    events: list[Event]
    left_out: int = 0


class Replay:
    """Collects the state and the events of a stored conversation as its journal is read."""

    def __init__(self, *, abridge: bool = False) -> None:
        """With `abridge`, drops passing verdicts from all but the last two plan reviews and work
        reviews, because they take most of the memory in a long conversation.
        """
        self.state = ConversationState()
        self.events: list[Event] = []
        self._abridge = abridge
        self._whole: dict[str, deque[tuple[int, Reviewed]]] = defaultdict(deque)

    def take(self, entry: JournalEntry, line: bytes = b"") -> None:
        """`line` is what a `Journal` hands over beside the entry, and is not needed here."""
        self.state.apply(entry)
        if self._abridge and isinstance(entry, Reviewed):
            self._abridge_oldest(entry)
        elif self._abridge and isinstance(entry, Result):
            entry = entry.abridged()
        if isinstance(entry, BaseEvent):
            self.events.append(entry)

    def finish(self) -> Past:
        return Past(self.events)

    def _abridge_oldest(self, latest: Reviewed) -> None:
        whole = self._whole[latest.subject]
        whole.append((len(self.events), latest))
        if len(whole) > _WHOLE_REVIEWS:
            place, oldest = whole.popleft()
            self.events[place] = oldest.abridged()


def read_end(options: Options) -> list[Event]:
    """Return the last events of the conversation that `options` resume, without opening it.

    They are only for showing while the whole journal is read, which is what finds any damage. So
    there are none for a new conversation, or for one that is short enough to read at once.
    """
    if options.resume is None and not options.continue_last:
        return []
    root = project_root(options.work_dir)
    path = (
        history.find_latest(root) if options.resume is None else history.find(root, options.resume)
    )
    last = journal.read_last_lines(path, _END_LINES)
    entries = map(journal.parse, last if len(last) == _END_LINES else [])
    return [entry for entry in entries if isinstance(entry, BaseEvent)]
