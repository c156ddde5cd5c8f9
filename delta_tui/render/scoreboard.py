"""One review's score table, from its first provisional verdict to its report."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from textual.content import Content

from delta_tui.render.lines import BAD, FAINT, GOOD, MUTED, OWED, WARN, Lines, assemble, spread

if TYPE_CHECKING:
    from delta_core.base.schema.report import RuleResult, SectionResult, Subject
    from delta_core.events import Reviewed, ReviewStarted

_BAR_FROM_WIDTH = 36
_PASSED = 2
_OUTCOMES = {
    "pass": ("✓", GOOD),
    "FAIL": ("✗", BAD),
    "owed": ("»", OWED),
    "warn": ("!", WARN),
    "N/A": ("–", FAINT),
    "waived": ("~", WARN),
    "unreviewed": ("?", WARN),
}


@dataclass
class Section:
    """A section of the rules with its verdicts so far. `final` is None until the review ends."""

    id: str
    title: str
    size: int
    rules: list[RuleResult]
    final: SectionResult | None = None

    @property
    def applies(self) -> bool:
        """False once every rule is known to be N/A."""
        return sum(rule.state == "not_applicable" for rule in self.rules) < self.size

    @property
    def rank(self) -> int:
        """Its place in the table: that of its most pressing rule."""
        return min(map(rank_rule, self.rules), default=_PASSED) if self.final else 0


def rank_rule(rule: RuleResult) -> int:
    """Order the failures that are due first, then any other rule worth a look, then the rest."""
    if rule.failed and rule.blocks and not rule.owed:
        return 0
    return 1 if rule.noteworthy else _PASSED


@dataclass
class Scoreboard:
    """The scores of one round of review, of the plan or of the work."""

    subject: Subject
    round: int
    earlier: Reviewed | None
    """The round before, to show what changed."""
    started: ReviewStarted | None = None
    reviewed: Reviewed | None = None
    arrived: dict[str, RuleResult] = field(default_factory=dict)
    abandoned: bool = False
    """The request ended before the review did."""

    def sections(self) -> list[Section]:
        """Return the report's sections, or until it comes, those with the verdicts so far."""
        if self.reviewed:
            sections = self.reviewed.report.sections
            return [Section(s.id, s.title, len(s.rules), s.rules, s) for s in sections]
        return [
            Section(s.id, s.title, len(s.rule_ids), self._find_verdicts(s.rule_ids))
            for s in (self.started.sections if self.started else [])
        ]

    def _find_verdicts(self, ids: list[str]) -> list[RuleResult]:
        return [self.arrived[rule] for rule in ids if rule in self.arrived]

    def draw_outcome(self) -> Content:
        """Draw where the review stands. Until it ends, nothing here may read as a pass."""
        if self.reviewed is None:
            return assemble(("not finished" if self.abandoned else "in progress…", WARN))
        report = self.reviewed.report
        if report.status == "approved":
            return assemble(("pass", GOOD))
        if report.status == "rejected":
            count = len(report.due_failures)
            return assemble((f"{count} failed" if count else "fail", BAD))
        if report.status == "deferred":
            return assemble((f"{len(report.owed)} owed", OWED))
        return assemble((report.status.replace("_", " "), WARN))

    def draw_heading(self, width: int) -> Lines:
        """Draw the line with the review's subject, round and outcome."""
        reused = sum(rule.reused for rule in self.reviewed.report.rules) if self.reviewed else 0
        title = assemble(
            (self.subject.capitalize(), "bold"),
            (f" round {self.round}", MUTED),
            (f" · {reused} reused" if reused else "", FAINT),
        )
        return [spread(title, self.draw_outcome(), width)]

    def draw_section(self, section: Section, is_open: bool, width: int) -> Lines:
        """Draw a section's line: its title, and its score or how far its judging has come."""
        left = assemble(("▾ " if is_open else "▸ ", FAINT), section.title)
        if (final := section.final) is None:
            waiting = section.size - len(section.rules)
            progress = f"{waiting} to judge" if waiting else "undecided", FAINT
            failing = any(rule.failed and rule.blocks for rule in section.rules)
            return [spread(left, ("may fail ?", WARN) if failing else progress, width)]
        return [spread(left, assemble(self._draw_change(final), _draw_score(final, width)), width)]

    def _draw_change(self, section: SectionResult) -> Content:
        """Draw how a section's score has moved since the round before."""
        sections = self.earlier.report.sections if self.earlier else []
        before = next((s.score for s in sections if s.id == section.id), None)
        if before is None or section.score is None or before == section.score:
            return Content()
        step = section.score - before
        size = max(abs(step), 0.1)
        return assemble((f"▲{size:.1f} ", GOOD) if step > 0 else (f"▼{size:.1f} ", BAD))


def _draw_score(section: SectionResult, width: int) -> Content:
    # Not needed for the first frame.
    from delta_core.review.report.display import describe_outcome, format_score

    outcome = describe_outcome(section)
    mark, colour = _OUTCOMES[outcome]
    if section.score is None or outcome == "unreviewed":
        return assemble((f"{outcome} {mark}", colour))
    filled = int(section.score * 2)
    bar = assemble(("━" * filled, colour), ("─" * (10 - filled), FAINT), " ")
    figure = f"{format_score(section.score, section.passed)} {mark}"
    word = f"{outcome} " if outcome in ("owed", "warn") else ""
    return assemble((word, colour), bar if width >= _BAR_FROM_WIDTH else "", (figure, colour))
