"""One review's score table, from its first provisional verdict to its report."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from textual.content import Content

from delta_tui.render.lines import BAD, FAINT, GOOD, MUTED, WARN, Lines, assemble, spread

if TYPE_CHECKING:
    from delta_core.events import Reviewed, ReviewStarted
    from delta_core.schema.report import RuleResult, SectionResult, Subject

_BAR_FROM_WIDTH = 36
_OUTCOMES = {
    "pass": ("✓", GOOD),
    "FAIL": ("✗", BAD),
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

    def sections(self) -> list[Section]:
        if self.reviewed:
            sections = self.reviewed.report.sections
            return [Section(s.id, s.title, len(s.rules), s.rules, s) for s in sections]
        return [
            Section(s.id, s.title, len(s.rule_ids), self._find_verdicts(s.rule_ids))
            for s in (self.started.sections if self.started else [])
        ]

    def _find_verdicts(self, ids: list[str]) -> list[RuleResult]:
        return [self.arrived[rule] for rule in ids if rule in self.arrived]

    def draw_heading(self, width: int) -> Lines:
        title = assemble((self.subject.capitalize(), "bold"), (f" round {self.round}", MUTED))
        if self.reviewed is None:
            sections = self.sections()
            count = f"{sum(len(s.rules) for s in sections)}/{sum(s.size for s in sections)} rules"
            return [spread(title, (count, MUTED), width)]
        report = self.reviewed.report
        verdict = ("pass", GOOD) if report.passed else ("fail", BAD)
        if report.status not in ("approved", "rejected"):
            verdict = report.status.replace("_", " "), WARN
        return [spread(title, verdict, width)]

    def draw_section(self, section: Section, is_open: bool, width: int) -> Lines:
        left = assemble(("▾ " if is_open else "▸ ", FAINT), section.title)
        if (final := section.final) is None:
            failing = "✗" if any(rule.failed for rule in section.rules) else "…"
            progress = (f"{len(section.rules)}/{section.size} ", MUTED)
            return [
                spread(left, assemble(progress, (failing, BAD if failing == "✗" else FAINT)), width)
            ]
        return [spread(left, assemble(self._draw_change(final), _draw_score(final, width)), width)]

    def _draw_change(self, section: SectionResult) -> Content:
        sections = self.earlier.report.sections if self.earlier else []
        before = next((s.score for s in sections if s.id == section.id), None)
        if before is None or section.score is None or before == section.score:
            return Content()
        step = section.score - before
        size = max(abs(step), 0.1)
        return assemble((f"▲{size:.1f} ", GOOD) if step > 0 else (f"▼{size:.1f} ", BAD))


def _draw_score(section: SectionResult, width: int) -> Content:
    # Not needed for the first frame.
    from delta_core.review.scoring import format_score, section_outcome

    outcome = section_outcome(section)
    mark, colour = _OUTCOMES[outcome]
    if section.score is None or outcome == "unreviewed":
        return assemble((f"{outcome} {mark}", colour))
    filled = int(section.score * 2)
    bar = assemble(("━" * filled, colour), ("─" * (10 - filled), FAINT), " ")
    figure = f"{format_score(section.score, section.passed)} {mark}"
    return assemble(bar if width >= _BAR_FROM_WIDTH else "", (figure, colour))
