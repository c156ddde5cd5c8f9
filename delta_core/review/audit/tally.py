"""What an audit has found so far. It keeps counts and one example a rule, never whole reports."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from delta_core.base.schema.changes import Commit
from delta_core.base.schema.report import Finding, Report, ReportStatus, RuleResult
from delta_core.base.schema.rulebook import Level, normalize_rule_text
from delta_core.events import Usage
from delta_core.review.project import Project

OFTEN = 3
"""The fewest failures that count as a pattern."""
_LONGEST_TEXT = 300


@dataclass(frozen=True, slots=True)
class CommitOutcome:
    """One commit's status, and the ids of the rules that it broke."""

    commit: str
    subject: str
    status: ReportStatus
    failed: tuple[str, ...] = ()
    reason: str = ""
    """Why some of its rules have no verdict. Empty if none lacks one."""
    warned: tuple[str, ...] = ()
    """The rules that it broke which only warn. They are not in `failed`."""


@dataclass(frozen=True)
class Example:
    """One failure of a rule. `place` and `quote` are empty where the verdict gives none."""

    commit: str
    place: str
    quote: str
    reason: str


@dataclass
class RuleTally:
    """In how many commits a rule applied, failed and went without a verdict."""

    id: str
    text: str
    has_check: bool
    level: Level
    context: str
    """The headings and the lead-in above the rule."""
    applied: int = 0
    failed: int = 0
    unreviewed: int = 0
    example: Example | None = None
    """From the newest commit that broke the rule. None if no commit did."""

    @property
    def may_be_stale(self) -> bool:
        """Whether work that the team accepted breaks the rule as often as it keeps it."""
        return self.failed >= OFTEN and 2 * self.failed >= self.applied

    @property
    def needs_check(self) -> bool:
        """Whether the rule is still mostly kept, but fails often and has no check."""
        return self.failed >= OFTEN and not (self.has_check or self.may_be_stale)


@dataclass
class Tally:
    """The outcome of each commit that was judged, and the counts for each rule."""

    rules: dict[str, RuleTally]
    total: int
    """How many commits were asked for."""
    checks_only: bool
    usage: Usage = field(default_factory=Usage)
    _outcomes: dict[int, CommitOutcome] = field(default_factory=dict)
    _example_positions: dict[str, int] = field(default_factory=dict)

    @classmethod
    def start(cls, project: Project, total: int, *, checks_only: bool) -> "Tally":
        """Returns an empty tally for an audit of `total` commits by the project's rules."""
        rules = {}
        for section in project.rulebook.drop_off_rules().sections:
            for rule in section.rules:
                has_check = bool(project.suite.list_checks(rule.id))
                context = section.describe_context(rule)
                rules[rule.id] = RuleTally(rule.id, rule.text, has_check, rule.level, context)
        return cls(rules, total, checks_only)

    @property
    def done(self) -> int:
        return len(self._outcomes)

    @property
    def commits(self) -> list[CommitOutcome]:
        """Newest first, whatever the order in which their reviews ended."""
        return [self._outcomes[position] for position in sorted(self._outcomes)]

    def count_statuses(self) -> Counter[ReportStatus]:
        """How many of the commits so far have each status."""
        return Counter(outcome.status for outcome in self._outcomes.values())

    def describe_status(self, status: ReportStatus) -> str:
        """Returns a status in words, which never say that checks passed where there are none."""
        if status == "checks_passed" and not any(rule.has_check for rule in self.rules.values()):
            return "not checked"
        return status.replace("_", " ")

    def add(self, position: int, commit: Commit, report: Report) -> CommitOutcome:
        """Counts the report on a commit. `position` is the commit's place in the list, from 0."""
        unsettled = {result.id for result in report.without_verdict}
        for result in report.rules:
            rule = self.rules[result.id]
            # With no model, a passed check is the only sign that its rule applied.
            if result.state == "scored" or (self.checks_only and rule.id in report.passed_checks):
                rule.applied += 1
            elif rule.id in unsettled:
                rule.unreviewed += 1
            if result.failed:
                rule.failed += 1
                if position <= self._example_positions.get(rule.id, position):
                    self._example_positions[rule.id] = position
                    rule.example = _make_example(commit, result)
        # Using the tally's own strings for the ids keeps a long audit small in memory.
        failed = tuple(self.rules[result.id].id for result in report.failures)
        warned = tuple(self.rules[rule_id].id for rule_id in report.warned)
        reason = _explain_missing_verdicts(report)
        subject = commit.subject[:_LONGEST_TEXT]
        outcome = CommitOutcome(commit.id, subject, report.status, failed, reason, warned)
        self._outcomes[position] = outcome
        return outcome

    def add_unreviewed(self, position: int, commit: Commit, reason: str) -> CommitOutcome:
        """Counts a commit that could not be put to any rule."""
        subject = commit.subject[:_LONGEST_TEXT]
        self._outcomes[position] = CommitOutcome(commit.id, subject, "unreviewed", reason=reason)
        return self._outcomes[position]

    def list_never_applied(self) -> list[RuleTally]:
        """The rules that applied to no commit, without those that nothing could judge."""
        rules = self.rules.values()
        # A review scores only the first copy of a rule that several files state.
        in_play = set()
        for rule in rules:
            if rule.applied or rule.unreviewed:
                in_play.add(normalize_rule_text(rule.text))
        never_applied = []
        for rule in rules:
            could_be_judged = rule.has_check or not self.checks_only
            if could_be_judged and normalize_rule_text(rule.text) not in in_play:
                never_applied.append(rule)
        return never_applied

    def to_json(self) -> dict[str, Any]:
        """Returns what `delta audit --format json` prints."""
        rules = []
        for rule in self.rules.values():
            advice = {"may_be_stale": rule.may_be_stale, "needs_check": rule.needs_check}
            rules.append(asdict(rule) | advice)
        return {
            "commits": [asdict(outcome) for outcome in self.commits],
            "rules": rules,
            "usage": self.usage.model_dump(),
            "remaining": self.total - self.done,
        }


def _make_example(commit: Commit, result: RuleResult) -> Example:
    finding = result.findings[0] if result.findings else Finding()
    quote, reason = finding.quote[:_LONGEST_TEXT], result.reason[:_LONGEST_TEXT]
    return Example(commit.id, finding.place, quote, reason)


def _explain_missing_verdicts(report: Report) -> str:
    """Why some rules have no verdict: a check's own fault, or else the report's last note."""
    if faults := [result.reason for result in report.without_verdict if result.by == "check"]:
        return faults[0][:_LONGEST_TEXT]
    lacks_verdicts = report.without_verdict or report.status == "unreviewed"
    return report.notes[-1][: 2 * _LONGEST_TEXT] if lacks_verdicts and report.notes else ""
