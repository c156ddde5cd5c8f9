"""Saves parsing the two big things that a journal repeats."""

from collections.abc import Callable
from functools import lru_cache

from delta_core.base.schema.report import Report
from delta_core.conversation.journal.entries import JournalEntry

_PINNED_RULES = b'{"type":"bar_pinned"'


class RepeatSkippingParser:
    """Gives the same entries as `parse` for one journal's lines, taken in order.

    Each change pins all the rules again, and a result repeats the last work review's report.
    Where the bytes are the same as before, the object made from them is used again.
    """

    def __init__(self, parse: Callable[[bytes], JournalEntry | None]) -> None:
        self._parse, self._parse_rules = parse, lru_cache(maxsize=1)(parse)
        self._report: Report | None = None
        self._review_field = b""
        """That report as a result's line would have it."""

    def parse(self, line: bytes) -> JournalEntry | None:
        if line.startswith(_PINNED_RULES):
            return self._parse_rules(line)
        if self._report and self._review_field in line:
            entry = self._parse(line.replace(self._review_field, b","))
            if entry and entry.type == "result" and "review" not in entry.model_fields_set:
                entry.review, self._report = self._report, None
                return entry
        entry = self._parse(line)
        if entry and entry.type == "reviewed" and entry.subject == "work":
            report = line.partition(b',"report":')[2]
            self._report = entry.report if report else None
            self._review_field = b',"review":%b,' % report.removesuffix(b"}\n")
        return entry
