"""Picks an earlier conversation."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from functools import partial

from delta_core.base.text import pluralize
from delta_core.conversation.journal.history import Summary
from delta_tui.render import figures
from delta_tui.render.entries import OUTCOMES
from delta_tui.render.lines import FAINT, MUTED, WARN, Lines, assemble, fit, join_with_dots, spread
from delta_tui.render.row import Row
from delta_tui.screens.view import SearchView
from delta_tui.state import ViewState


class ResumeView(SearchView):
    """The list that /resume and /sessions open. It is dismissed with the chosen one's id."""

    IS_PICKER = True

    def __init__(
        self,
        state: ViewState,
        found: Sequence[Summary],
        name: str = "Resume",
        noun: str = "earlier conversation",
    ) -> None:
        self._found = found
        super().__init__(state, name, pluralize(len(self._found), noun))
        if not self._found:
            self.list.placeholder = "This project has no other conversation."

    def build_rows(self) -> Iterator[Row]:
        for summary in self._found:
            if self.matches(summary.title, summary.id, summary.status):
                yield Row(partial(_draw_summary, summary), gap=True, value=summary.id)


def _draw_summary(summary: Summary, width: int) -> Lines:
    mark, _, colour = OUTCOMES.get(summary.status, ("■", "", WARN))
    age = figures.format_age(time.time() - summary.updated)
    status, requests = summary.status.replace("_", " "), pluralize(summary.requests, "request")
    facts = join_with_dots((status, colour), (requests, MUTED), (summary.id, FAINT))
    title = assemble((f"{mark} ", colour), (summary.title, "bold"))
    return [spread(title, (age, MUTED), width), fit(assemble("  ", facts), width)]
