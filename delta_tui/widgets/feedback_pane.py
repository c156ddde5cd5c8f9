"""Each defect with the rules that it breaks and its fix, round by round, the latest first."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from textual.content import Content

from delta_core.base.schema.defects import group_failures
from delta_tui.render import verdicts
from delta_tui.render.entries import describe_review
from delta_tui.render.lines import MUTED, assemble, spread
from delta_tui.render.row import Row
from delta_tui.widgets.pane import Pane

if TYPE_CHECKING:
    from delta_core.events import Event, Reviewed


class FeedbackPane(Pane):
    """Lists what each review of the latest request objected to."""

    TITLE = "Feedback"
    PLACEHOLDER = "What failed, and the fix."

    def show(self, event: Event) -> None:
        if event.type == "reviewed":
            self.when_idle(self._rebuild)

    def summarize(self) -> Content:
        latest = self.state.reviews[-1].report if self.state.reviews else None
        count = len(group_failures(latest)) + len(latest.flags) if latest else 0
        return assemble((str(count) if count else "", MUTED))

    def _rebuild(self) -> None:
        self.replace(
            row for event in reversed(self.state.reviews) for row in _build_round_rows(event)
        )


def _build_round_rows(event: Reviewed) -> Iterator[Row]:
    _, title, colour = describe_review(event)
    heading = partial(spread, (title, f"bold {colour}"), (f"round {event.round}", MUTED))
    yield Row(lambda width: [heading(width)], gap=True, selectable=False)
    for defect in group_failures(event.report):
        # Choosing the row opens the diff at the first finding of its value.
        located = defect.rules[0].model_copy(update={"findings": defect.findings})
        value = located if event.subject == "work" else None
        yield Row(partial(verdicts.draw_defect, defect), value=value)
    for rule in event.report.rules:
        if rule.noteworthy and not rule.failed:
            value = rule if event.subject == "work" else None
            yield Row(partial(verdicts.draw_rule, rule), value=value)
    for flag in event.report.flags:
        yield Row(partial(verdicts.draw_flag, flag))
