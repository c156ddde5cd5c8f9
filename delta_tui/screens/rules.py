"""The rules in force: each with its source line, its checks and its record here."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from textual.binding import Binding

from delta_core.base.schema.rulebook import Rule, Rulebook
from delta_core.base.text import pluralize
from delta_core.conversation.journal import stats
from delta_core.errors import DeltaError
from delta_core.review.checks.bound import describe_check
from delta_core.review.checks.suite import CheckSuite
from delta_tui.render.lines import (
    BAD,
    FAINT,
    KEY,
    MUTED,
    WARN,
    Lines,
    assemble,
    fit,
    join_with_dots,
    wrap,
)
from delta_tui.render.row import Row
from delta_tui.screens.search import SearchView
from delta_tui.state import ViewState
from delta_tui.terminal import editor
from delta_tui.terminal.suspend import run_suspended


class RulesView(SearchView):
    """The searchable list that /rules opens."""

    BINDINGS = [Binding("ctrl+g", "edit", "edit")]

    def __init__(
        self, state: ViewState, book: Rulebook, suite: CheckSuite, root: Path, query: str
    ) -> None:
        self._book, self._suite = book, suite
        self._root = root
        self._stats: stats.Stats | None = None
        source = "bundled" if self._book.bundled else ", ".join(self._book.sources)
        counts = pluralize(len(self._book.rules), "rule"), pluralize(len(self._suite), "check")
        super().__init__(state, "Rules", join_with_dots(*counts, source), query)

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
            rules = [
                r for r in section.rules if self.matches(r.id, r.text, r.context, section.label)
            ]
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

    def _draw_rule(self, rule: Rule, width: int) -> Lines:
        facts = [assemble((f"{rule.path}:{rule.line}", FAINT))]
        if self._stats:
            record = self._stats.record(rule.text)
            facts.append(assemble((record.describe(), BAD if record.failed else FAINT)))
        facts += [
            assemble((describe_check(check), "$secondary"))
            for check in self._suite.list_checks(rule.id)
        ]
        lead = " " * (len(rule.id) + 1)
        text = wrap(rule.text, width, (f"{rule.id} ", "bold"))
        return [*text, fit(assemble(lead, join_with_dots(*facts)), width)]

    def _draw_details(self, rule: Rule, width: int) -> Lines:
        checks = [
            describe_check(check) + (" (settles the rule by itself)" if check.sufficient else "")
            for check in self._suite.list_checks(rule.id)
        ]
        facts = [("Context", rule.context), ("Governs", rule.describe_scope())]
        facts += [("Also in", f"{place.path}:{place.line}") for place in rule.also]
        facts += [("Links", path) for path in rule.references]
        facts += [("Check", check) for check in checks or ["none, so the reviewer judges it"]]
        lead = " " * (len(rule.id) + 1)
        wrapped = (wrap(text, width, (f"{lead}{name:8}", MUTED)) for name, text in facts if text)
        return [line for lines in wrapped for line in lines]
