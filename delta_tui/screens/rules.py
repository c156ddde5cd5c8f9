"""The rules in force: each with its source line, its checks and its record here."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding

from delta_core.base.schema.rulebook import Due, Level, Rule, Rulebook
from delta_core.base.text import pluralize, truncate_middle
from delta_core.conversation.journal import stats
from delta_core.errors import DeltaError
from delta_core.review.checks.bound import describe_check
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.rules.levels import describe_level
from delta_tui.render.lines import (
    BAD,
    FAINT,
    KEY,
    MUTED,
    WARN,
    Lines,
    Part,
    assemble,
    fit,
    join_with_dots,
    wrap,
)
from delta_tui.render.row import Row
from delta_tui.screens.view import SearchView, View
from delta_tui.state import ViewState
from delta_tui.terminal import editor
from delta_tui.terminal.suspend import run_suspended
from delta_tui.terminal.toast import show_toast
from delta_tui.widgets.row_list import RowList

_LEVELS: dict[str, tuple[Level, Due, str]] = {
    "block": ("block", "turn", "The agent is sent back until the rule holds."),
    "publish": ("block", "publish", "A failure is owed, and only publishing waits for it."),
    "warn": ("warn", "turn", "A failure is shown, and stops nothing."),
    "off": ("off", "turn", "The rule is background, and is not scored."),
}


class RulesView(SearchView):
    """The searchable list that /rules opens."""

    BINDINGS = [Binding("ctrl+g", "edit", "edit"), Binding("ctrl+l", "level", "level")]

    def __init__(
        self,
        state: ViewState,
        book: Rulebook,
        suite: CheckSuite,
        root: Path,
        query: str,
        set_level: Callable[[str, Level, Due], None],
    ) -> None:
        """`set_level` takes a rule's id, and reports in the conversation."""
        self._set_level = set_level
        self._book, self._suite = book, suite
        self._root = root
        self._stats: stats.Stats | None = None
        source = "bundled" if self._book.bundled else ", ".join(self._book.sources)
        rules = pluralize(len(book.rules), "rule")
        if off := sum(rule.level == "off" for rule in book.rules):
            rules += f", {off:,} off"
        about = join_with_dots(rules, pluralize(len(suite), "check"), source)
        super().__init__(state, "Rules", about, query)

    def on_mount(self) -> None:
        self.run_worker(self._load_stats())

    async def _load_stats(self) -> None:
        with suppress(DeltaError):
            self._stats = await asyncio.to_thread(stats.collect, self._root)
            self.list.replace(self.build_rows(), rewind=False)

    def build_rows(self) -> Iterator[Row]:
        for warning in self._book.warnings:
            yield Row.of((warning, WARN), prefix=("! ", WARN))
        for section in self._book.sections:
            rules = []
            for rule in section.rules:
                if self.matches(rule.id, rule.text, rule.context, section.label):
                    rules.append(rule)
            if rules:
                yield Row.of((section.label, KEY), gap=True)
            for rule in rules:
                yield Row(
                    partial(self._draw_rule, rule), partial(self._draw_details, rule), value=rule
                )
        skipped = [file for file in self._book.skipped if self.matches(file.path, file.reason)]
        if skipped:
            yield Row.of(("Not in force", WARN), gap=True)
        for file in skipped:
            yield Row.of((f"{file.path} ", "bold"), (file.reason, MUTED))

    def action_edit(self) -> None:
        rule = self.list.current and self.list.current.value
        if isinstance(rule, Rule) and not self._book.bundled:
            path = self._root / rule.path
            self.run_worker(run_suspended(self.app, partial(editor.open_file, path, rule.line)))

    def action_level(self) -> None:
        rule = self.list.current and self.list.current.value
        if not isinstance(rule, Rule):
            show_toast(self.app, "Go to a rule first, with ↑ and ↓.")
            return

        def apply(picked: str | None) -> None:
            if picked:
                level, due, _ = _LEVELS[picked]
                self._set_level(rule.id, level, due)
                self.action_back()

        self.app.push_screen(LevelView(self.state, rule), apply)

    def _draw_rule(self, rule: Rule, width: int) -> Lines:
        facts = [assemble((f"{rule.path}:{rule.line}", FAINT))]
        if (rule.level, rule.due) != ("block", "turn"):
            facts.insert(0, assemble((describe_level(rule.level, rule.due), WARN)))
        if self._stats:
            record = self._stats.record(rule.text)
            colour = BAD if record.failed else FAINT
            facts.append(assemble((record.describe(), colour)))
        for check in self._suite.list_checks(rule.id):
            facts.append(assemble((describe_check(check), "$secondary")))
        lead = " " * (len(rule.id) + 1)
        text = wrap(rule.text, width, (f"{rule.id} ", "bold"))
        return [*text, fit(assemble(lead, join_with_dots(*facts)), width)]

    def _draw_details(self, rule: Rule, width: int) -> Lines:
        checks = []
        for check in self._suite.list_checks(rule.id):
            power = " (settles the rule by itself)" if check.sufficient else ""
            checks.append(describe_check(check) + power)
        facts = [("Context", rule.context), ("Governs", rule.describe_scope())]
        facts += [("Also in", f"{place.path}:{place.line}") for place in rule.also]
        facts += [("Links", path) for path in rule.references]
        facts += [("Check", check) for check in checks or ["none, so the reviewer judges it"]]
        lead = " " * (len(rule.id) + 1)
        lines: Lines = []
        for name, text in facts:
            if text:
                lines += wrap(text, width, (f"{lead}{name:8}", MUTED))
        return lines


class LevelView(View):
    """Offers the levels for one rule. It is dismissed with the key of the chosen one."""

    IS_PICKER = True

    def __init__(self, state: ViewState, rule: Rule) -> None:
        super().__init__(state, f"The level of rule {rule.id}", "Enter saves it in .delta.yaml")
        self._rule = rule

    def compose_body(self) -> ComposeResult:
        in_force = describe_level(self._rule.level, self._rule.due)
        text = truncate_middle(self._rule.text, 400)
        rows = [Row(partial(wrap, text, prefix=" "), selectable=False)]
        cursor = None
        for name, (level, due, meaning) in _LEVELS.items():
            words = describe_level(level, due)
            title = assemble((f"It {words}", KEY))
            if words == in_force:
                title += assemble(("  now", FAINT))
                cursor = len(rows)
            rows.append(Row(partial(_draw_level, title, meaning), gap=True, value=name))
        levels = RowList(rows)
        levels.cursor = cursor
        yield levels


def _draw_level(title: Part, meaning: str, width: int) -> Lines:
    return wrap(title, width, " ") + wrap((meaning, MUTED), width, " ")
