"""What is kept of a journal as it is read: the state, and the events that a front end shows."""

from collections import defaultdict, deque

from delta_core.conversation.journal.entries import JournalEntry
from delta_core.conversation.journal.state import ConversationState
from delta_core.events import BaseEvent, Event, Result, Reviewed

_WHOLE_REVIEWS = 2
"""Of each subject: the last, and the one that its scores are compared with."""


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

    def take(self, entry: JournalEntry) -> None:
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
