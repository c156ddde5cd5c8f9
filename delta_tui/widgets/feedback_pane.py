"""Each failed rule with its reason and fix, round by round, the latest first."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from delta_tui.render import verdicts
from delta_tui.render.entries import describe_review
from delta_tui.render.lines import MUTED, spread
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

    def _rebuild(self) -> None:
        self.replace(
            row for event in reversed(self.state.reviews) for row in _build_round_rows(event)
        )


def _build_round_rows(event: Reviewed) -> Iterator[Row]:
    _, title, colour = describe_review(event)
    heading = partial(spread, (title, f"bold {colour}"), (f"round {event.round}", MUTED))
    yield Row(lambda width: [heading(width)], gap=True, selectable=False)
    for rule in event.report.rules:
        if rule.noteworthy:
            located = rule if event.subject == "work" else None
            yield Row(partial(verdicts.draw_rule, rule), value=located)
    for flag in event.report.flags:
        yield Row(partial(verdicts.draw_flag, flag))
