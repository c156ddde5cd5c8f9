"""Replays a journal for the app, which needs the events of only the latest requests at first."""

from collections import defaultdict, deque
from pathlib import Path

from delta_core.base.schema.tokens import ModelStage, Tokens
from delta_core.conversation.journal import journal
from delta_core.conversation.journal.entries import JournalEntry
from delta_core.conversation.journal.replay import Past, Replay
from delta_core.conversation.journal.state import ConversationState
from delta_core.events import BaseEvent, Event, Spent

LEAST_EVENTS = 400
"""A request is left out only if this many events come after it."""

_Spender = tuple[ModelStage, str, bool]
"""A stage, a model, and whether that has a price."""


class RecentReplay:
    """Applies every entry to the state, and keeps the events of the latest requests.

    The latest request with a review is always among those. Events are held as lines until the end,
    because keeping their objects makes the garbage collector take longer than the reading does.
    """

    def __init__(self) -> None:
        self.state = ConversationState()
        self._left_out = 0
        self._requests: deque[list[bytes]] = deque([[]])
        self._line_count = 0
        self._last_reviewed: list[bytes] | None = None
        self._tokens: dict[_Spender, list[dict[str, int]]] = defaultdict(list)
        self._dollars: dict[_Spender, float] = {}

    def take(self, entry: JournalEntry, line: bytes) -> None:
        if entry.type == "usage":
            self._add_spending(entry)
            return
        self.state.take(entry, line)
        if isinstance(entry, BaseEvent):
            if _begins_request(entry) and self.state.request.number > 1:
                self._leave_out_oldest()
                self._requests.append([])
            elif entry.type == "reviewed":
                self._last_reviewed = self._requests[-1]
            self._requests[-1].append(line)
            self._line_count += 1

    def finish(self) -> Past:
        """Return the events that were kept, after all the spending, summed by stage and model.

        The state gets the spending only now, since a few sums are quicker than every entry.
        """
        spending = [*map(self._sum_spending, self._tokens)]
        for spent in spending:
            self.state.apply(spent)
        self._leave_out_oldest()
        entries = (journal.parse(line) for request in self._requests for line in request)
        events = [entry for entry in entries if isinstance(entry, BaseEvent)]
        return Past([*spending, *events], self._left_out)

    def _add_spending(self, spent: Spent) -> None:
        spender = spent.stage, spent.model, spent.cost_usd is not None
        self._tokens[spender].append(vars(spent.tokens))
        if spent.cost_usd is not None:
            self._dollars[spender] = self._dollars.get(spender, 0) + spent.cost_usd

    def _sum_spending(self, spender: _Spender) -> Spent:
        stage, model, _ = spender
        counts = self._tokens[spender]
        tokens = Tokens(**{kind: sum(count[kind] for count in counts) for kind in counts[0]})
        return Spent(stage=stage, model=model, tokens=tokens, cost_usd=self._dollars.get(spender))

    def _leave_out_oldest(self) -> None:
        while (oldest := self._requests[0]) is not self._last_reviewed:
            if self._line_count - len(oldest) < LEAST_EVENTS:
                return
            self._line_count -= len(self._requests.popleft())
            self._left_out += 1


def read_first_requests(path: Path, count: int) -> list[Event]:
    """Return the abridged events of the requests that a `RecentReplay` left out. Blocks."""
    replay = Replay(abridge=True)
    for entry in filter(None, map(journal.parse, journal.lines(path))):
        if _begins_request(entry) and replay.state.request.number == count:
            break
        replay.take(entry)
    return replay.events


def _begins_request(entry: JournalEntry) -> bool:
    return entry.type == "user_message" and not entry.steering
