"""Styled lines. Strings enter through `assemble`, which reads no markup or control codes."""

from collections.abc import Iterable
from itertools import accumulate

from rich.cells import chop_cells
from textual.content import Content

from delta_core.base.text import escape_controls

Part = str | tuple[str, str] | Content
Lines = list[Content]

MUTED = "$foreground 72%"
FAINT = "$foreground 48%"
GOOD = "$success"
BAD = "$error"
WARN = "$warning"
OWED = "$accent"
KEY = "bold $primary"
BLANK = Content("")
TAB_SIZE = 4


def assemble(*parts: Part) -> Content:
    """Join plain or styled parts, with control characters made visible and no markup read."""
    return Content.assemble(*map(_escape, parts))


def _escape(part: Part) -> Part:
    if isinstance(part, tuple):
        return escape_controls(part[0]), part[1]
    return escape_controls(part) if isinstance(part, str) else part


def wrap(text: Part, width: int, prefix: Part = "") -> Lines:
    """Break prose between words. Later lines are indented by the width of `prefix`."""
    lead = assemble(prefix)
    room = max(width - lead.cell_length, 2)
    lines: Lines = []
    for line in _split(text):
        lines += [line] if line.cell_length <= room else line.wrap(room)
    return hang(lines, lead)


def fold(text: Part, width: int) -> Lines:
    """Break code at the edge of the screen, keeping every character."""
    # Content.fold drops the rest of a line that holds a combining character.
    lines: Lines = []
    for line in _split(text):
        if line.cell_length <= width:
            lines.append(line)
        else:
            cuts = list(accumulate(map(len, chop_cells(line.plain, max(width, 2)))))
            lines += line.divide(cuts[:-1])
    return lines


def _split(text: Part) -> Lines:
    return [line.expand_tabs(TAB_SIZE) for line in assemble(text).split(allow_blank=True)]


def hang(lines: Iterable[Content], first: Part) -> Lines:
    """Put `first` before the first line, and as many spaces before the others."""
    lead = assemble(first)
    rest = Content(" " * lead.cell_length)
    hung = []
    for line in lines:
        hung.append(lead + line)
        lead = rest
    return hung


def indent(lines: Iterable[Content], prefix: Part) -> Lines:
    """Put `prefix` before every line."""
    lead = assemble(prefix)
    return [lead + line for line in lines]


def fit(text: Part, width: int) -> Content:
    """Make text one line, cut short with an ellipsis if it is too wide."""
    whole = assemble(text)
    flat = Content(whole.plain.replace("\n", "↵").replace("\t", " "), list(whole.spans))
    return flat.truncate(max(width, 1), ellipsis=True)


def spread(left: Part, right: Part, width: int) -> Content:
    """Make one line with text at both ends. If they don't fit, the left is cut short."""
    end = assemble(right)
    gap = 1 if end else 0
    start = fit(left, width - end.cell_length - gap)
    return assemble(start, " " * (width - start.cell_length - end.cell_length), end)


def shade(lines: Iterable[Content], width: int, background: str) -> Lines:
    """Pad lines to the full width, and give them a background colour."""
    return [line.truncate(width, pad=True).stylize_before(f"on {background}") for line in lines]


def join_with_dots(*parts: Part) -> Content:
    """Join the parts that are not empty, with a dot between each two."""
    return assemble((" · ", FAINT)).join(assemble(part) for part in parts if part)
