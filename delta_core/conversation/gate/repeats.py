"""Notices an agent that makes the same call over and over."""

from collections import Counter

from delta_core.base.record import as_json
from delta_core.base.schema.tool_calls import Action

MAX_FAILURES = 6
"""Of one call, with no file changed in between."""
MAX_IN_A_ROW = 20
"""Of one call that works. Higher, because polling is legitimate."""


class Repeats:
    """Counts identical calls within one request."""

    def __init__(self) -> None:
        self._failures: Counter[int] = Counter()
        self._last, self._run = 0, 0

    def count(self, action: Action, *, failed: bool, changed: bool) -> int:
        """Counts a call. Returns how often it was repeated once that is too often, or else 0."""
        key = hash(as_json(action))
        if key != self._last:
            self._last, self._run = key, 0
        self._run += 1
        if changed and not failed:
            self._failures.clear()
        if failed:
            self._failures[key] += 1
        if self._failures[key] < MAX_FAILURES and self._run < MAX_IN_A_ROW:
            return 0
        times = max(self._failures.pop(key, 0), self._run)
        self._run = 0
        return times
