"""Each defect with the rules that it breaks and its fix, round by round, the latest first."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from textual.content import Content

from delta_core.base.schema.defects import Defect, group_failures, group_rules
from delta_core.base.text import pluralize
from delta_tui.render import verdicts
from delta_tui.render.entries import describe_review
from delta_tui.render.lines import MUTED, OWED, assemble, spread, wrap
from delta_tui.render.row import Row
from delta_tui.widgets.pane import Pane

if TYPE_CHECKING:
    from delta_core.events import Event, Reviewed, RuleResult


class FeedbackPane(Pane):
    """Lists what is owed, and what each review of the latest request objected to."""

    TITLE = "Feedback"
    PLACEHOLDER = "What failed, and the fix."

    def show(self, event: Event) -> None:
        if event.type in ("reviewed", "owed"):
            self.set_label(self._count_owed())
            self.when_idle(self._rebuild)

    def summarize(self) -> Content:
        count = 0
        if self.state.reviews:
            latest = self.state.reviews[-1].report
            count = len(latest.flags) + sum(not defect.owed for defect in group_failures(latest))
        if not self.state.owed:
            return assemble((str(count or ""), MUTED))
        others = f"{pluralize(count, 'finding')}, " if count else ""
        return assemble((others, MUTED), (self._count_owed(), OWED))

    def _count_owed(self) -> str:
        return f"{len(self.state.owed)} owed" if self.state.owed else ""

    def _rebuild(self) -> None:
        reviews = self.state.reviews
        groups = [_build_round_rows(event) for event in reversed(reviews)]
        # What the agent has been sent back for is more pressing than what can wait.
        is_revising = bool(reviews) and reviews[-1].report.status == "rejected"
        place = 1 if is_revising else 0
        groups.insert(place, _build_owed_rows(self.state.owed))
        self.replace(chain.from_iterable(groups))


def _build_owed_rows(owed: list[RuleResult]) -> Iterator[Row]:
    if owed:
        heading = partial(wrap, ("Owed before publishing", f"bold {OWED}"))
        yield Row(heading, gap=True, selectable=False)
    for defect in group_rules(owed):
        yield Row(partial(verdicts.draw_defect, defect), value=_locate(defect))


def _locate(defect: Defect) -> RuleResult:
    """The value of a defect's row. Choosing the row opens the diff at its first finding."""
    return defect.rules[0].model_copy(update={"findings": defect.findings})


def _build_round_rows(event: Reviewed) -> Iterator[Row]:
    _, title, colour = describe_review(event)
    heading = partial(spread, (title, f"bold {colour}"), (f"round {event.round}", MUTED))
    yield Row(lambda width: [heading(width)], gap=True, selectable=False)
    for defect in group_failures(event.report):
        if not defect.owed:
            value = _locate(defect) if event.subject == "work" else None
            yield Row(partial(verdicts.draw_defect, defect), value=value)
    for rule in event.report.rules:
        if rule.noteworthy and not rule.failed:
            value = rule if event.subject == "work" else None
            yield Row(partial(verdicts.draw_rule, rule), value=value)
    for flag in event.report.flags:
        yield Row(partial(verdicts.draw_flag, flag))
