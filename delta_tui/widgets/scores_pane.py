"""Scores by section for the plan and the work. A section opens to its rules and reasons."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from delta_tui.render import verdicts
from delta_tui.render.lines import Lines, indent
from delta_tui.render.row import Row
from delta_tui.render.scoreboard import Scoreboard
from delta_tui.widgets.pane import Pane

if TYPE_CHECKING:
    from delta_core.events import Event
    from delta_core.schema.report import RuleResult, Subject


class ScoresPane(Pane):
    """Shows the latest scores for the plan and the work, as the verdicts arrive."""

    TITLE = "Scores"
    PLACEHOLDER = "Every rule must reach 5/5."

    def reset(self) -> None:
        super().reset()
        self._boards: dict[Subject, Scoreboard] = {}
        self._open: set[tuple[str, str]] = set()
        self._new_request = False

    def show(self, event: Event) -> None:
        match event.type:
            case "user_message" if not event.steering:
                self._new_request = True
                return
            case "review_started":
                self._start_board(event.subject, event.round).started = event
            case "verdicts" if board := self._boards.get(event.subject):
                board.arrived.update((rule.id, rule) for rule in event.rules)
            case "reviewed":
                board = self._boards.get(event.subject)
                if board is None or board.reviewed:
                    board = self._start_board(event.subject, event.round)
                board.reviewed = event
            case _:
                return
        self.when_idle(lambda: self.replace(self._build_rows(), rewind=not self.has_focus))

    def action_choose(self) -> None:
        if (row := self.current) and isinstance(row.value, tuple):
            self._open ^= {row.value}
            self.replace(self._build_rows(), rewind=False)
        else:
            super().action_choose()

    def _start_board(self, subject: Subject, number: int) -> Scoreboard:
        if self._new_request:
            self._boards.clear()
            self._new_request = False
        last = self._boards.pop(subject, None)
        earlier = (last.reviewed or last.earlier) if last else None
        board = self._boards[subject] = Scoreboard(subject, number, earlier)
        return board

    def _build_rows(self) -> Iterator[Row]:
        for board in reversed(self._boards.values()):
            yield Row(board.draw_heading, gap=True, selectable=False)
            # Failures come first, where a short pane shows them.
            for section in sorted(board.sections(), key=lambda s: not s.final or s.final.passed):
                key = board.subject, section.id
                yield Row(partial(board.draw_section, section, key in self._open), value=key)
                for rule in section.rules if key in self._open else ():
                    located = rule if board.subject == "work" and rule.failed else None
                    yield Row(partial(_draw_rule, rule), value=located)


def _draw_rule(rule: RuleResult, width: int) -> Lines:
    return indent(verdicts.draw_rule(rule, width - 2), "  ")
