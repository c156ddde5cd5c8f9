"""The few lines of an edit or a command that the conversation shows without being opened."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual.content import Content

from delta_core.base.text import pluralize
from delta_tui.render.diff import EditLine, build_edit_rows, join_hunks
from delta_tui.render.lines import BAD, FAINT, MUTED, Lines, fit

if TYPE_CHECKING:
    from delta_core.events import Edit, PipedCommand, ToolFinished

_DIFF_LINES = 10
_OUTPUT_LINES = 4
_LONGEST_LINE = 1000


def draw_short_diff(edit: Edit, hunks: list[list[EditLine]], width: int) -> Lines:
    """Draw an edit's diff. A long one loses its unchanged lines, and then its end."""
    if len(join_hunks(hunks)) > _DIFF_LINES:
        hunks = [_drop_context(hunk) for hunk in hunks]
    changed = join_hunks(hunks)
    if len(changed) > _DIFF_LINES:
        hunks = [_choose_lines(changed)]
    shortened = [_cut_long_lines(hunk) for hunk in hunks]
    lines = [_keep_first(row.draw(width), width) for row in build_edit_rows(edit, shortened)]
    return lines + _draw_fold(len(changed) - len(join_hunks(hunks)), "more", width)


def _drop_context(hunk: list[EditLine]) -> list[EditLine]:
    return [line for line in hunk if line.kind != "context"]


def _cut_long_lines(hunk: list[EditLine]) -> list[EditLine]:
    return [line._replace(text=line.text[:_LONGEST_LINE]) for line in hunk]


def _choose_lines(changed: list[EditLine]) -> list[EditLine]:
    """Choose the first lines, but leave half of the room for the new text of a rewrite."""
    added = sum(line.kind == "added" for line in changed)
    removed = [line for line in changed if line.kind == "removed"]
    dropped = set(removed[max(_DIFF_LINES // 2, _DIFF_LINES - added) :])
    return [line for line in changed if line not in dropped][:_DIFF_LINES]


def draw_last_output(finished: ToolFinished, width: int) -> Lines:
    """Draw the last lines of a call's output that are not blank, each cut to the width."""
    # Imported late: it loads pydantic, which the first frame must not wait for.
    from delta_core.base.schema.command_result import STDERR_HEADING, describe_ending

    # The ending is there for the model's sake. The call's own line already shows it.
    output, _, last_line = finished.output.rpartition("\n")
    if not last_line.startswith(f"[{describe_ending(finished.exit_code, [])}"):
        output = finished.output
    # A progress bar redraws its line after each carriage return, so only the last part counts.
    parts = (line.rstrip().rpartition("\r")[2] for line in output.split("\n"))
    lines = [line for line in parts if line and line != STDERR_HEADING]
    shown = lines if len(lines) <= _OUTPUT_LINES + 1 else lines[-_OUTPUT_LINES:]
    drawn = [fit((line[:_LONGEST_LINE], MUTED), width) for line in shown]
    return _draw_fold(len(lines) - len(shown), "earlier", width) + drawn


def draw_pipe_failures(failures: list[PipedCommand], width: int) -> Lines:
    """Draw a line for each command that failed inside a pipe, which its exit code hides."""
    return [fit((f"exit {p.exit_code} in the pipe: {p.command}", BAD), width) for p in failures]


def _keep_first(lines: Lines, width: int) -> Content:
    """Return a folded line's first part, with an ellipsis if more follows."""
    return fit(lines[0] + lines[1], width) if lines[1:] else lines[0]


def _draw_fold(hidden: int, which: str, width: int) -> Lines:
    """Draw the line that says how many lines are hidden, or nothing if none is."""
    text = f"⋯ {pluralize(hidden, f'{which} line')} (click, or ^o then Enter)"
    return [fit((text, FAINT), width)] if hidden else []
