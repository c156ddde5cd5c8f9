"""Markdown as styled lines. Text is made safe after parsing, since entities decode to anything."""

from collections.abc import Sequence
from itertools import zip_longest

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode as Node
from textual.content import Content

from delta_tui.render.lines import (
    BLANK,
    FAINT,
    MUTED,
    Lines,
    assemble,
    fold,
    hang,
    indent,
    shade,
    wrap,
)
from delta_tui.render.syntax import highlight

# HTML and link definitions would swallow text, so they stay as they were written.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable("reference")
_EMPHASIS = {"strong": "bold", "em": "italic"}
_LONGEST_OPEN_BLOCK = 1200
_DEEPEST = 20
_NARROWEST_COLUMN = 6


def draw_markdown(text: str, width: int) -> Lines:
    """Draw a whole Markdown text, wrapped to the width."""
    return _draw_blocks(_parse(text), width)


class MarkdownStream:
    """A reply that is still growing. Only its end is parsed again, so each piece costs the same."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.settled: Lines = []
        self._open = ""
        self._read = 0

    def read(self, text: str) -> Lines:
        """Take the whole text so far, and return the lines that follow `settled`."""
        self._open += text[self._read :].replace("\r", "")
        self._read = len(text)
        nodes = _parse(self._open)
        if len(nodes) > 1 and nodes[-1].map:
            self.settled += [*_draw_blocks(nodes[:-1], self.width), BLANK]
            self._open = self._open.split("\n", nodes[-1].map[0])[-1]
        if not nodes:
            return []
        if len(self._open) > _LONGEST_OPEN_BLOCK:
            self._settle_part_of(nodes[-1])
            return draw_markdown(self._open, self.width)
        return _draw_block(nodes[-1], self.width)

    def _settle_part_of(self, node: Node) -> None:
        """Settle all but the end of a long unfinished block, so that it is not parsed again."""
        if node.type == "fence":
            head = self._open.rstrip().rpartition("\n")[0]
            rest = f"{node.markup}{node.info}\n{self._open[len(head) + 1 :]}"
        else:
            separator = "\n" if "\n" in self._open else " "
            head, _, rest = self._open.rpartition(separator)
        if head:
            self.settled += draw_markdown(head, self.width)
            self._open = rest


def _parse(text: str) -> list[Node]:
    tokens = _PARSER.parse(text)
    for token in tokens:
        # Emphasis can nest without limit, and the tree is built by recursion.
        if any(child.level > _DEEPEST for child in token.children or ()):
            token.children = [Token("text", "", 0, content=token.content)]
    return Node(tokens).children


def _draw_blocks(nodes: Sequence[Node], width: int, *, tight: bool = False) -> Lines:
    lines: Lines = []
    for node in nodes:
        if lines and not tight:
            lines.append(BLANK)
        lines += _draw_block(node, max(width, 8))
    return lines


def _draw_block(node: Node, width: int) -> Lines:
    match node.type:
        case "heading":
            return wrap(_draw_inline(node).stylize_before("bold $primary"), width)
        case "fence" | "code_block":
            code = highlight(node.content.removesuffix("\n"), language=node.info.partition(" ")[0])
            return shade(indent(fold(code, width - 2), " "), width, "$surface")
        case "bullet_list" | "ordered_list":
            return _draw_list(node, width)
        case "blockquote":
            return indent(_draw_blocks(node.children, width - 2), ("▎ ", FAINT))
        case "table":
            return _draw_table(node, width)
        case "hr":
            return [assemble(("─" * width, FAINT))]
    return wrap(_draw_inline(node), width)


def _draw_list(node: Node, width: int) -> Lines:
    lines: Lines = []
    for item in node.children:
        marker = f"{item.info}{item.markup} " if item.info else "• "
        inside = _draw_blocks(item.children, width - len(marker), tight=True)
        lines += hang(inside or [BLANK], (marker, MUTED))
    return lines


def _draw_table(node: Node, width: int) -> Lines:
    """Draw a table in columns, or as running text if the columns would be too narrow."""
    rows = []
    for head_or_body in node.children:
        for table_row in head_or_body.children:
            rows.append([_draw_inline(cell) for cell in table_row.children])
    rows[0] = [cell.stylize_before("bold") for cell in rows[0]]
    room = width - 2 * (len(rows[0]) - 1)
    lines: Lines = []
    if room < _NARROWEST_COLUMN * len(rows[0]):
        for row in rows:
            lines += wrap(assemble((" │ ", FAINT)).join(row), width)
        return lines
    widths = _share_width(rows, room)
    for row in rows:
        for cells in zip_longest(*map(wrap, row, widths), fillvalue=BLANK):
            padded = (cell.truncate(w, pad=True) for cell, w in zip(cells, widths, strict=True))
            lines.append(Content("  ").join(padded))
        if row is rows[0]:
            lines.append(assemble(("  ".join("─" * size for size in widths), FAINT)))
    return lines


def _share_width(rows: Sequence[Lines], room: int) -> list[int]:
    """Give each column the width of its longest cell, and narrow the widest until all fit."""
    widths = []
    for column in zip(*rows, strict=True):
        longest = max(cell.cell_length for cell in column)
        widths.append(min(max(longest, 2), room))
    while sum(widths) > room:
        widths[widths.index(max(widths))] -= 1
    return widths


def _draw_inline(node: Node) -> Content:
    match node.type:
        case "text":
            return assemble(node.content)
        case "code_inline":
            return assemble((node.content, "$secondary"))
        case "softbreak" | "hardbreak":
            return Content("\n")
    inner = assemble(*map(_draw_inline, node.children))
    if node.type in _EMPHASIS:
        # From a coding agent, __init__ is a name far more often than it is emphasis.
        if node.markup == "__":
            return assemble("__", inner, "__")
        return inner.stylize_before(_EMPHASIS[node.type])
    if node.type in ("link", "image"):
        address = str(node.attrs.get("href") or node.attrs.get("src") or "")
        shown = "" if address == inner.plain else f" ({address})"
        return assemble(inner.stylize_before("underline"), (shown, MUTED))
    return inner
