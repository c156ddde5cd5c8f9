"""The whole change by file, with findings at their lines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.content import Content
from textual.widgets import Input

from delta_core.base.schema.changes import ChangeSet
from delta_core.base.schema.report import Report
from delta_core.base.text import escape_controls, pluralize
from delta_core.errors import DeltaError
from delta_tui.render.change import DiffLocation, build_change_rows, draw_file_summary
from delta_tui.render.entries import count_failures
from delta_tui.render.lines import WARN, Part, join_with_dots
from delta_tui.render.row import Row
from delta_tui.screens.view import View
from delta_tui.state import ViewState
from delta_tui.terminal import editor
from delta_tui.terminal.suspend import run_suspended
from delta_tui.terminal.toast import show_toast
from delta_tui.widgets.row_list import RowList

_LINES_ABOVE_A_FINDING = 5


class DiffView(View):
    """The view that /diff opens, where a finding can be waived or its file edited."""

    AUTO_FOCUS = "#lines"
    BINDINGS = [
        Binding("n", "finding(1)", "finding", key_display="n/p"),
        Binding("p", "finding(-1)", show=False),
        Binding("w", "waive", "waive"),
        Binding("W", "never", "never"),
        Binding("e", "edit", "edit"),
    ]

    def __init__(
        self,
        state: ViewState,
        change: ChangeSet,
        root: Path,
        waive: Callable[[str, str], None],
        rule_id: str,
        run_command: Callable[[str, str], None],
    ) -> None:
        """Open at the first finding of `rule_id`, if given. `waive` takes a rule and a reason.

        `run_command` takes a slash command's name and arguments.
        """
        report = state.work_report
        super().__init__(state, "Diff", _describe_change(change, report))
        self._root, self._waive, self._wanted = root, waive, rule_id
        self._run_command, self._wants_precedent = run_command, False
        self.lines = RowList(build_change_rows(change, report), id="lines")
        found = defaultdict(list)
        for location in map(_get_location, self.lines.rows):
            if location.rule:
                found[location.path].append(location.rule)
        files = []
        for file in change.files:
            files.append(Row(partial(draw_file_summary, file, found[file.path]), value=file.path))
        self.files = RowList(files, id="files")
        self.files.always_marked = True

    def compose_body(self) -> ComposeResult:
        yield Container(self.files, self.lines, id="change")
        reason = Input(id="reason", disabled=True)
        reason.cursor_blink = False
        yield reason

    def on_mount(self) -> None:
        if self._wanted:
            wanted = partial(self._seek, lambda s: bool(s.rule and s.rule.id == self._wanted))
            self.call_after_refresh(wanted, 1, _LINES_ABOVE_A_FINDING)

    def on_row_view_scrolled(self, message: RowList.Scrolled) -> None:
        if message.view is self.lines:
            paths = [row.value for row in self.files.rows]
            if self._location.path in paths:
                self.files.select(paths.index(self._location.path))
            return
        row = self.files.current
        if self.files.has_focus and row and row.value != self._location.path:
            self._go_to_file(str(row.value))

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        if isinstance(path := message.row.value, str):
            self._go_to_file(path)
            self.lines.focus()

    def action_finding(self, step: int) -> None:
        self._seek(lambda location: location.rule is not None, step, _LINES_ABOVE_A_FINDING)

    def action_edit(self) -> None:
        if path := self._location.path:
            opening = partial(editor.open_file, self._root / path, self._location.line)
            self.run_worker(run_suspended(self.app, opening))

    def action_waive(self) -> None:
        self._ask_about_finding("Why should rule {} not hold for this change?", precedent=False)

    def action_never(self) -> None:
        self._ask_about_finding("What is never a violation of rule {}, and why?", precedent=True)

    def _ask_about_finding(self, question: str, *, precedent: bool) -> None:
        if rule := self._location.rule:
            self._wants_precedent = precedent
            self._ask_reason(escape_controls(question.format(rule.id)))
        else:
            show_toast(self.app, "Go to a finding first: n is the next one.")

    def on_input_submitted(self, message: Input.Submitted) -> None:
        if (rule := self._location.rule) and message.value.strip():
            if self._wants_precedent:
                # The view closes, because the command answers in the conversation.
                self._run_command("never", f"{rule.id} {message.value}")
                super().action_back()
                return
            try:
                self._waive(rule.id, message.value)
            except DeltaError as error:
                show_toast(self.app, error)
            else:
                show_toast(self.app, f"Rule {rule.id} is waived from the next review on.")
            self._ask_reason("")

    def action_back(self) -> None:
        if self.query_one(Input).display:
            self._ask_reason("")
        else:
            super().action_back()

    @property
    def _location(self) -> DiffLocation:
        return _get_location(self.lines.current)

    def _ask_reason(self, question: str) -> None:
        reason = self.query_one(Input)
        reason.value, reason.placeholder = "", question
        reason.display, reason.disabled = bool(question), not question
        if question:
            self.set_focus(reason)
        else:
            self.set_focus(self.lines)

    def _go_to_file(self, path: str) -> None:
        self._seek(lambda location: location == DiffLocation(path), step=1, above=0)

    def _seek(self, wanted: Callable[[DiffLocation], bool], step: int, above: int) -> None:
        """Go round the rows to the next one that is wanted, and show `above` rows over it."""
        rows, start = self.lines.rows, self.lines.cursor or 0
        for distance in range(1, len(rows) + 1):
            index = (start + step * distance) % len(rows)
            if wanted(_get_location(rows[index])):
                self.lines.viewport.go_to((max(index - above, 0), 0))
                self.lines.select(index)
                return


def _describe_change(change: ChangeSet, report: Report | None) -> Content:
    """Count a change's files, commits and findings. `report` is None if it has no review."""
    parts: list[Part] = [pluralize(len(change.files), "file")]
    if change.commits:
        parts.append(pluralize(len(change.commits), "commit"))
    if report and (report.failures or report.warnings):
        parts.append(count_failures(report))
        if report.warnings:
            parts.append(pluralize(len(report.warnings), "warning"))
        if report.snapshot not in (None, change.after):
            parts.append(("changed since that review", WARN))
    return join_with_dots(*parts)


def _get_location(row: Row | None) -> DiffLocation:
    return row.value if row and isinstance(row.value, DiffLocation) else DiffLocation()
