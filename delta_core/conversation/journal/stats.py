"""What a project's stored reviews say about its rules."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from pydantic import computed_field

from delta_core.base.record import Record
from delta_core.base.schema.report import Report, ReportStatus, RuleResult, Subject
from delta_core.base.schema.rulebook import fingerprint_text
from delta_core.base.text import normalize_nfc
from delta_core.conversation.journal import history, journal
from delta_core.conversation.journal.entries import JournalEntry
from delta_core.errors import UsageError
from delta_core.events import Result, Reviewed

MOST_DAYS = 21
"""With more days of work than this, periods are weeks."""
_COUNTED_TYPES = ("user_message", "change_adopted", "reviewed", "result")


class Round(NamedTuple):
    """When a change was reviewed, and how that ended."""

    at: float
    status: ReportStatus
    overturned: frozenset[str]
    """The rules that this review or an earlier one of the change overturned, by their texts."""


class RuleRecord(Record):
    """How one rule has fared. The counts are of work reviews, except for `plan_failed`."""

    id: str = ""
    """The id that the rule last had."""
    text: str
    reviews: int = 0
    passed: int = 0
    failed: int = 0
    not_applicable: int = 0
    waived: int = 0
    overturned: int = 0
    """Reviews in which it failed the first pass, and passed the second look."""
    overturned_later: int = 0
    """Changes in which it failed, then passed a later review of the same files."""
    plan_failed: int = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def fingerprint(self) -> str:
        return fingerprint_text(self.text)

    def describe(self) -> str:
        """One line, such as "3 failed, 1 waived, 8 passed"."""
        counts = {
            "failed": self.failed,
            "failed in plans": self.plan_failed,
            "overturned": self.overturned_later,
            "waived": self.waived,
            "passed": self.passed,
            "N/A": self.not_applicable,
        }
        return ", ".join(f"{n} {word}" for word, n in counts.items() if n) or "Never reviewed"

    def count(self, result: RuleResult, subject: Subject) -> None:
        """Add one review's result to the counts."""
        # Setting a field is slow, and this runs for every rule of every review. So none adds 0.
        if subject == "plan":
            if result.failed:
                self.plan_failed += 1
            return
        # An owed rule is not due yet, and would count again at every turn until it is paid.
        if result.state == "unreviewed" or result.owed:
            return
        self.reviews += 1
        if result.state == "not_applicable":
            self.not_applicable += 1
        elif result.state == "waived":
            self.waived += 1
        elif result.failed:
            self.failed += 1
        else:
            self.passed += 1
        if result.overturned is not None:
            self.overturned += 1


class Changes(Record):
    """How many changes were reviewed, and how much revision they needed."""

    changes: int = 0
    first_pass: int = 0
    """Changes that their first review approved."""
    revisions: int = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def first_pass_rate(self) -> float | None:
        """The share of changes that their first review approved. None means no changes."""
        return self.first_pass / self.changes if self.changes else None

    def count_change(self, rounds: list[Round]) -> None:
        """Add one change, given its work reviews in order."""
        self.changes += 1
        self.first_pass += rounds[0].status == "approved"
        for earlier, later in pairwise(rounds):
            # A review overturns a verdict only if the files are the same, so nothing was revised.
            is_dispute = bool(later.overturned - earlier.overturned)
            self.revisions += earlier.status == "rejected" and not is_dispute


class Period(Changes):
    """The changes first reviewed in one day or one week."""

    start: date
    days: int


class Stats(Changes):
    """The totals for a project, by rule and by period."""

    conversations: int = 0
    requests: int = 0
    statuses: dict[str, int] = {}
    rules: list[RuleRecord] = []
    """Those that failed most come first."""
    periods: list[Period] = []

    def record(self, rule_text: str) -> RuleRecord:
        """Return the record of the rule with this text, with counts of 0 if it has none."""
        wanted = _normalize_text(rule_text)
        return next((r for r in self.rules if r.text == wanted), None) or RuleRecord(text=wanted)

    @property
    def most_failed(self) -> list[RuleRecord]:
        return [rule for rule in self.rules if rule.failed or rule.plan_failed]

    @property
    def most_overturned(self) -> list[RuleRecord]:
        found = [rule for rule in self.rules if rule.overturned_later]
        return sorted(found, key=lambda rule: -rule.overturned_later)

    @property
    def most_waived(self) -> list[RuleRecord]:
        return sorted((rule for rule in self.rules if rule.waived), key=lambda rule: -rule.waived)

    @property
    def never_applied(self) -> list[RuleRecord]:
        """The rules that every work review found not to apply, and that no plan failed."""
        found = (r for r in self.rules if 0 < r.reviews == r.not_applicable and not r.plan_failed)
        return sorted(found, key=lambda rule: -rule.reviews)


def collect(root: Path) -> Stats:
    """Compute a project's statistics. It reads every journal, so the app calls it in a thread."""
    return summarise(_read_conversations(root))


def _read_conversations(root: Path) -> Iterator[list[JournalEntry]]:
    """Yield the entries to count of each conversation that holds a request or took a change."""
    for path in history.list_journals(root):
        # A journal may be too new to read, or have been deleted meanwhile.
        with suppress(UsageError):
            entries = list(journal.read(path, _COUNTED_TYPES))
            if any(entry.type in ("user_message", "change_adopted") for entry in entries):
                yield entries


def summarise(conversations: Iterable[Iterable[JournalEntry]]) -> Stats:
    """Compute statistics from each conversation's events."""
    stats, rules = Stats(), _RuleCounter()
    changes: list[list[Round]] = []
    for events in conversations:
        stats.conversations += 1
        outcomes = [event for event in events if isinstance(event, Reviewed | Result)]
        for event in outcomes:
            if isinstance(event, Reviewed):
                rules.count(event)
            else:
                stats.requests += 1
                stats.statuses[event.status] = stats.statuses.get(event.status, 0) + 1
        changes += _group_by_change(outcomes)
    for rounds in changes:
        stats.count_change(rounds)
        overturned: set[str] = set()
        for review in rounds:
            overturned |= review.overturned
        for text in overturned:
            rules.records[text].overturned_later += 1
    stats.rules = sorted(rules.records.values(), key=lambda r: (-r.failed, -r.plan_failed))
    stats.periods = _group_by_period(changes)
    return stats


class _RuleCounter:
    """Counts results by each rule's text, because ids shift when a rule is added above."""

    def __init__(self) -> None:
        self.records: dict[str, RuleRecord] = {}
        self._last_seen: dict[str, float] = defaultdict(float)

    def count(self, review: Reviewed) -> None:
        for result in review.report.rules:
            text = _normalize_text(result.text or result.id)
            if text not in self.records:
                self.records[text] = RuleRecord(text=text)
            record = self.records[text]
            record.count(result, review.subject)
            if review.at >= self._last_seen[text]:
                record.id, self._last_seen[text] = result.id, review.at


@lru_cache(maxsize=4096)
def _normalize_text(text: str) -> str:
    return " ".join(normalize_nfc(text).split())


def _group_by_change(outcomes: list[Reviewed | Result]) -> Iterator[list[Round]]:
    """Yield the work reviews of each change. A change that stays pending spans several requests."""
    rounds: list[Round] = []
    for event in outcomes:
        if isinstance(event, Reviewed):
            decided = event.report.status in ("approved", "waived", "deferred", "rejected")
            if event.subject == "work" and decided:
                rounds.append(Round(event.at, event.report.status, _list_overturned(event.report)))
        elif rounds and not event.pending:
            yield rounds
            rounds = []
    if rounds:
        yield rounds


def _list_overturned(report: Report) -> frozenset[str]:
    rules = [rule for rule in report.rules if rule.id in report.overturned]
    return frozenset(_normalize_text(rule.text or rule.id) for rule in rules)


def _group_by_period(changes: list[list[Round]]) -> list[Period]:
    starts = [date.fromtimestamp(rounds[0].at) for rounds in changes]
    days = 1 if len(set(starts)) <= MOST_DAYS else 7
    periods: dict[date, Period] = {}
    for day, rounds in zip(starts, changes, strict=True):
        start = day - timedelta(day.weekday() % days)
        periods.setdefault(start, Period(start=start, days=days)).count_change(rounds)
    return [periods[start] for start in sorted(periods)]
