"""What the user is asked to allow or decide: whole, with hidden characters made visible."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from textual.content import Content

from delta_core.base.text import escape_invisible
from delta_tui.render.diff import build_edit_rows, compute_hunks, draw_line_counts, join_hunks
from delta_tui.render.lines import FAINT, MUTED, WARN, Lines, Part, assemble, fold, hang
from delta_tui.render.row import Row
from delta_tui.render.syntax import highlight

if TYPE_CHECKING:
    from delta_core.events import PermissionAsked, QuestionAsked

_TITLES = {
    "escalation": "Question",
    "agent": "The agent asks",
    "stall": "Paused",
    "plan": "Go ahead with this plan?",
    "budget": "Budget",
    "trust": "Do you trust this?",
    "publish": "Publish?",
    "undo": "Undo?",
    "redo": "Redo?",
    "check": "Drafted check",
    "guidelines": "Drafted AGENTS.md",
}


def format_permission_title(request: PermissionAsked) -> str:
    """Return the title of the panel that asks whether a call may run."""
    action = request.action
    if action.command:
        return "Allow this command?"
    if action.kind in ("execute", "other"):
        return "Allow this call?"
    return f"Allow this {action.kind}?"


def build_permission_rows(request: PermissionAsked, work_dir: Path) -> list[Row]:
    """Build rows that show all of a tool call, so that the user allows nothing unseen."""
    action = request.action
    rows = [Row.of((escape_invisible(request.reason), WARN))] if request.reason else []
    if action.command:
        rows += _build_verbatim_rows(
            highlight(escape_invisible(action.command), language="bash"), ("$ ", FAINT)
        )
    elif action.edit:
        hunks = compute_hunks(action.edit)
        name = escape_invisible(_make_relative(action.edit.path, work_dir))
        note = "  new file  " if action.edit.old is None else "  "
        rows.append(Row.of((name, "bold"), (note, MUTED), draw_line_counts(join_hunks(hunks))))
        rows += build_edit_rows(action.edit, hunks)
    else:
        rows += _build_verbatim_rows((escape_invisible(action.title), "bold"), "")
    edited = _make_relative(action.edit.path, work_dir) if action.edit else None
    for path in action.paths:
        if (name := _make_relative(path, work_dir)) != edited:
            rows += _build_verbatim_rows(escape_invisible(name), ("path: ", FAINT))
    if action.stdin:
        label = "stdin: " if action.command else ""
        rows += _build_verbatim_rows(escape_invisible(action.stdin), (label, FAINT))
    if action.cwd and Path(action.cwd) != work_dir:
        rows += _build_verbatim_rows(
            (escape_invisible(_make_relative(action.cwd, work_dir)), MUTED), ("in ", FAINT)
        )
    return rows


def format_question_title(question: QuestionAsked) -> str:
    """Return the title of a question's panel, with its number if there are several."""
    count = f" {question.number}/{question.total}" if question.total > 1 else ""
    return _TITLES.get(question.kind, "Question") + count


def build_question_rows(question: QuestionAsked) -> list[Row]:
    """Build rows for a question's text, its detail, and the diff of any files that it is about."""
    rows = [Row.of((question.text, "bold"))]
    if question.detail:
        rows += _build_verbatim_rows(escape_invisible(question.detail.rstrip("\n")), "  ")
    if question.files:
        from delta_tui.render.change import build_file_rows  # not needed for the first frame

        for file in question.files:
            rows += build_file_rows(file, [])
    return rows


def _build_verbatim_rows(text: Part, prefix: Part) -> list[Row]:
    """Build a row for each line, with every character kept. Only the first has the prefix."""
    lead, rows = assemble(prefix), []
    for line in assemble(text).split(allow_blank=True):
        rows.append(Row(partial(_draw_line, line, lead)))
        lead = Content(" " * lead.cell_length)
    return rows


def _draw_line(line: Content, prefix: Part, width: int) -> Lines:
    return hang(fold(line, width - assemble(prefix).cell_length), prefix)


def _make_relative(path: str, work_dir: Path) -> str:
    return path.removeprefix(f"{work_dir}{os.sep}")
