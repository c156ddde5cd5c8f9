"""Scores by section for the plan and the work. A section opens to its rules and reasons."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from textual.content import Content

from delta_core.base.text import pluralize
from delta_tui.render import verdicts
from delta_tui.render.lines import FAINT, MUTED, Lines, assemble, indent, wrap
from delta_tui.render.row import Row
from delta_tui.render.scoreboard import Scoreboard, Section, rank_rule
from delta_tui.widgets.pane import Pane

if TYPE_CHECKING:
    from delta_core.base.schema.report import RuleResult, Subject
    from delta_core.events import Event


class ScoresPane(Pane):
    """Shows the latest scores for the plan and the work, as the verdicts arrive."""

    TITLE = "Scores"
    PLACEHOLDER = "Every rule must reach 5/5."

    def reset(self) -> None:
        super().reset()
        self._boards: dict[Subject, Scoreboard] = {}
        self._open: set[tuple[str, ...]] = set()
        """The sections and folds that the user has opened, by the values of their rows."""
        self._new_request = False
        self._outdated = False
        """The files may have changed since the latest review, so the summary leaves it out."""

    def show(self, event: Event) -> None:
        self._outdated = self._outdated or self._outdates_review(event)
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
            case "result" if self._boards:
                self._latest.abandoned = self._latest.reviewed is None
            case _:
                return
        self.when_idle(lambda: self.replace(self._build_rows(), rewind=not self.has_focus))

    def summarize(self) -> Content:
        if self._outdated or not self._boards:
            return Content()
        return assemble((f"{self._latest.subject}: ", MUTED), self._latest.draw_outcome())

    def _outdates_review(self, event: Event) -> bool:
        """Whether the event means that the files may no longer be those that were reviewed."""
        match event.type:
            case "user_message":
                return not event.steering
            case "question_answered":
                return self.state.is_undo_or_redo(event)
            case "stage":
                return event.stage == "execute" and self._work_passed
            case "result":
                return event.status not in ("approved", "waived") and self._work_passed
        return False

    @property
    def _work_passed(self) -> bool:
        board = self._boards.get("work")
        return bool(board and board.reviewed and board.reviewed.report.passed)

    @property
    def _latest(self) -> Scoreboard:
        return next(reversed(self._boards.values()))

    def action_choose(self) -> None:
        if (row := self.current) and isinstance(row.value, tuple):
            self._open ^= {row.value}
            self.replace(self._build_rows(), rewind=False)
        else:
            super().action_choose()

    def _start_board(self, subject: Subject, number: int) -> Scoreboard:
        """Begin the table of a new round, in place of that subject's last one."""
        if self._new_request:
            self._boards.clear()
            self._new_request = False
        self._outdated = False
        last = self._boards.pop(subject, None)
        earlier = (last.reviewed or last.earlier) if last else None
        board = self._boards[subject] = Scoreboard(subject, number, earlier)
        return board

    def _build_rows(self) -> Iterator[Row]:
        for board in reversed(self._boards.values()):
            yield Row(board.draw_heading, gap=True, selectable=False)
            yield from self._build_board_rows(board)
            if not (board.reviewed or board.abandoned):
                return  # an earlier board's full marks would make this review look like a pass

    def _build_board_rows(self, board: Scoreboard) -> Iterator[Row]:
        sections = sorted(board.sections(), key=lambda section: section.rank)
        for section in sections:
            if section.applies:
                yield from self._build_section_rows(board, section)
        if unused := [section for section in sections if not section.applies]:
            key = (board.subject,)
            yield self._build_fold(key, f"{pluralize(len(unused), 'section')} N/A", "")
            for section in unused if key in self._open else ():
                yield from self._build_section_rows(board, section)

    def _build_section_rows(self, board: Scoreboard, section: Section) -> Iterator[Row]:
        key = board.subject, section.id
        yield Row(partial(board.draw_section, section, key in self._open), value=key)
        if key not in self._open:
            return
        # A provisional pass can still be overturned, so it isn't shown.
        rules = sorted((r for r in section.rules if section.final or r.noteworthy), key=rank_rule)
        unused = [rule for rule in rules if rule.state == "not_applicable"]
        for rule in rules:
            if rule.state != "not_applicable":
                located = rule if board.subject == "work" and rule.failed else None
                yield Row(partial(_draw_rule, rule), value=located)
        if unused and section.applies:
            yield self._build_fold((*key, "N/A"), f"{pluralize(len(unused), 'rule')} N/A", "  ")
        if (*key, "N/A") in self._open or not section.applies:
            yield from (Row(partial(_draw_rule, rule)) for rule in unused)

    def _build_fold(self, key: tuple[str, ...], text: str, margin: str) -> Row:
        """Build a row that opens to the rules or sections that did not apply."""
        mark = "▾" if key in self._open else "▸"
        return Row(partial(wrap, (text, FAINT), prefix=(f"{margin}{mark} ", FAINT)), value=key)


def _draw_rule(rule: RuleResult, width: int) -> Lines:
    return indent(verdicts.draw_rule(rule, width - 2), "  ")
