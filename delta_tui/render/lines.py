"""Styled lines. Strings enter through `styled`, so none is read as markup or obeyed."""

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
KEY = "bold $primary"
BLANK = Content("")
TAB_SIZE = 4


def styled(*parts: Part) -> Content:
    return Content.assemble(*map(_safe, parts))


def _safe(part: Part) -> Part:
    if isinstance(part, tuple):
        return escape_controls(part[0]), part[1]
    return escape_controls(part) if isinstance(part, str) else part


def wrap(text: Part, width: int, prefix: Part = "") -> Lines:
    """Prose, broken between words. Later lines hang under the first."""
    lead = styled(prefix)
    room = max(width - lead.cell_length, 2)
    lines: Lines = []
    for line in _split(text):
        lines += [line] if line.cell_length <= room else line.wrap(room)
    return hang(lines, lead)


def fold(text: Part, width: int) -> Lines:
    """Code, broken at the edge with every character kept."""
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
    return [line.expand_tabs(TAB_SIZE) for line in styled(text).split(allow_blank=True)]


def hang(lines: Iterable[Content], first: Part) -> Lines:
    lead = styled(first)
    rest = Content(" " * lead.cell_length)
    return [(rest if number else lead) + line for number, line in enumerate(lines)]


def indent(lines: Iterable[Content], prefix: Part) -> Lines:
    lead = styled(prefix)
    return [lead + line for line in lines]


def fit(text: Part, width: int) -> Content:
    """One line, cut short if need be."""
    whole = styled(text)
    flat = Content(whole.plain.replace("\n", "↵").replace("\t", " "), list(whole.spans))
    return flat.truncate(max(width, 1), ellipsis=True)


def spread(left: Part, right: Part, width: int) -> Content:
    """One line with text at both ends. The left gives way."""
    end = styled(right)
    start = fit(left, width - end.cell_length - (1 if end else 0))
    return styled(start, " " * (width - start.cell_length - end.cell_length), end)


def shaded(lines: Iterable[Content], width: int, background: str) -> Lines:
    return [line.truncate(width, pad=True).stylize_before(f"on {background}") for line in lines]


def dotted(*parts: Part) -> Content:
    return styled((" · ", FAINT)).join(styled(part) for part in parts if part)
