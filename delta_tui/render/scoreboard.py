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
        if self.started is None:
            return []
        so_far = []
        for outline in self.started.sections:
            arrived = self._find_verdicts(outline.rule_ids)
            so_far.append(Section(outline.id, outline.title, len(outline.rule_ids), arrived))
        return so_far

    def _find_verdicts(self, ids: list[str]) -> list[RuleResult]:
        return [self.arrived[rule] for rule in ids if rule in self.arrived]

    def draw_outcome(self) -> Content:
        """Draw where the review stands. Until it ends, nothing here may read as a pass."""
        if self.reviewed is None:
            words = "not finished" if self.abandoned else "in progress…"
            return assemble((words, WARN))
        report = self.reviewed.report
        if report.status == "approved":
            return assemble(("pass", GOOD))
        if report.status == "rejected":
            if count := len(report.due_failures):
                return assemble((f"{count} failed", BAD))
            return assemble(("fail", BAD))
        if report.status == "deferred":
            return assemble((f"{len(report.owed)} owed", OWED))
        return assemble((report.status.replace("_", " "), WARN))

    def draw_heading(self, width: int) -> Lines:
        """Draw the line with the review's subject, round and outcome."""
        title = assemble((self.subject.capitalize(), "bold"), (f" round {self.round}", MUTED))
        if self.reviewed and (reused := sum(rule.reused for rule in self.reviewed.report.rules)):
            title += assemble((f" · {reused} reused", FAINT))
        return [spread(title, self.draw_outcome(), width)]

    def draw_section(self, section: Section, is_open: bool, width: int) -> Lines:
        """Draw a section's line: its title, and its score or how far its judging has come."""
        arrow = "▾ " if is_open else "▸ "
        left = assemble((arrow, FAINT), section.title)
        if (final := section.final) is None:
            return [spread(left, _describe_progress(section), width)]
        return [spread(left, assemble(self._draw_change(final), _draw_score(final, width)), width)]

    def _draw_change(self, section: SectionResult) -> Content:
        """Draw how a section's score has moved since the round before."""
        sections = self.earlier.report.sections if self.earlier else []
        before = next((s.score for s in sections if s.id == section.id), None)
        if before is None or section.score is None or before == section.score:
            return Content()
        step = section.score - before
        size = max(abs(step), 0.1)
        arrow, colour = ("▲", GOOD) if step > 0 else ("▼", BAD)
        return assemble((f"{arrow}{size:.1f} ", colour))


def _describe_progress(section: Section) -> tuple[str, str]:
    """Return words and a colour for a section whose review has not ended."""
    if any(rule.failed and rule.blocks for rule in section.rules):
        return "may fail ?", WARN
    if waiting := section.size - len(section.rules):
        return f"{waiting} to judge", FAINT
    return "undecided", FAINT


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
    if width < _BAR_FROM_WIDTH:
        return assemble((word, colour), (figure, colour))
    return assemble((word, colour), bar, (figure, colour))
