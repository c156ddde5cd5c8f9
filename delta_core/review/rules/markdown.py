"""Cuts Markdown into its top-level blocks, each with the author's own words and its line."""

import re
import textwrap
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

Kind = Literal["heading", "paragraph", "item", "row", "code", "open", "close", "break"]

PROSE_SUFFIX = r"\.(?:md|mdc|mdx|markdown|rst|adoc|txt)"
"""A regular expression for the ending of a document's file name."""
FENCED_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.S | re.M)
# Chinese and Japanese have no spaces, so three of their characters count as a word.
WORD = re.compile(r"[\u2e80-\ud7ff]{1,3}|[^\W\d_\u2e80-\ud7ff]+(?:['’-][^\W\d_]+)*")

_MAX_DEDENTS = 4
_LONGEST_LABEL = 500
"""Headings, tags and table headers are repeated as context. Anything longer is a paragraph."""
_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)[ \t]*\n(.*?\n)(?:\1|\.\.\.)[ \t]*$", re.S | re.M)
_SETTING = re.compile(r"[\w.\"'-]+ ?[:=]")
_TAG = re.compile(r"<(/?)([^\W\d][\w.:-]*)(?:\s[^<>]*)?>")
_ELEMENT = re.compile(r"<(?!(?:a|b|i|em|strong|code|kbd)\b)([^\W\d][\w-]*)\b[^<>]*>.*</\1>")
_MARKER = re.compile(r"\s*(?:[-+*]|\d+[.)])[ \t]*")
_LIST = re.compile(r"\s*(?:[-+*]|\d+[.)])[ \t]")
_TYPED_BULLET = re.compile(r"[•◦▪‣●・]\s*|[–—]\s+")
_TYPED_NUMBER = re.compile(r"[*_]{0,2}\d+(?:\.\d+)+[*_]{0,2}[:：]")
_QUOTE = re.compile(r"^ {0,3}> ?")
_WIDE_SPACE = re.compile(r"^([ \t]*(?:#{1,6}|[-+*]|\d+[.)]))\u3000", re.M)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Block(NamedTuple):
    """One top-level piece of a Markdown file, with the line that it starts on."""

    kind: Kind
    text: str
    line: int
    level: int = 0
    """A heading's level, from 1 to 6."""
    header: str = ""
    """For a table row, the table's header."""
    unclosed: bool = False
    """A code fence that runs to the end of the file."""


def parse_blocks(text: str, offset: int = 0) -> list[Block]:
    """Everything but front matter and comments, in order. `offset` lines come before `text`."""
    # Pasting leaves no-break spaces and colour codes, which would hide a list's markers.
    text = _COLOUR.sub("", text).replace("\xa0", " ").replace("\u202f", " ")
    text = _WIDE_SPACE.sub(r"\1 ", _strip_front_matter(text))
    return list(_Reader(text, offset).read_blocks())


def count_words(text: str) -> int:
    """Counts the words of a text in any script. Numbers and marks are no words."""
    return len(WORD.findall(text))


def _strip_front_matter(text: str) -> str:
    match = _FRONT_MATTER.match(text)
    if not match:
        return text
    # A file may also open with a horizontal rule, so the content has to look like settings.
    lines = [line for line in match[2].split("\n") if line.strip() and line[0] != "#"]
    only_settings = all(_SETTING.match(line) or line[0] in " \t-[" for line in lines)
    if lines and _SETTING.match(lines[0]) and only_settings:
        return "\n" * match[0].count("\n") + text[match.end() :]
    return text


class _Reader:
    """Turns the Markdown parser's tokens into blocks that keep the source's own text."""

    def __init__(self, text: str, offset: int = 0, depth: int = 0) -> None:
        self._lines = text.split("\n")
        self._offset = offset
        self._depth = depth
        self._tokens = _make_parser().parse(text, {"last_comment_end": text.rfind("-->")})
        self._wrapped: set[int] = set()
        """The numbers of the lines that go on with the paragraph above them."""
        for token in self._tokens:
            if token.type == "paragraph_open" and token.map:
                self._wrapped.update(range(token.map[0] + 1, token.map[1]))

    def read_blocks(self) -> Iterator[Block]:
        for index, token in enumerate(self._tokens):
            # The items of a top-level list lie one level down.
            top_level = 1 if token.type == "list_item_open" else 0
            if token.map and token.level == top_level:
                yield from self._read(token, index, *token.map)

    def _read(self, token: Token, index: int, start: int, end: int) -> Iterator[Block]:
        line = self._offset + start + 1
        match token.type:
            case "heading_open":
                title = " ".join(self._tokens[index + 1].content.split())
                kind: Kind = "heading" if len(title) <= _LONGEST_LABEL else "paragraph"
                yield Block(kind, title, line, level=int(token.tag[1]))
            case "paragraph_open" | "element":
                yield from self._read_paragraph(start, end)
            case "list_item_open":
                yield Block("item", self._read_item(start, end), line)
            case "blockquote_open":
                quoted = [_QUOTE.sub("", text) for text in self._lines[start:end]]
                yield Block("paragraph", self._unwrap(quoted, start), line)
            case "table_open":
                yield from self._read_rows(start, end)
            case "fence" | "code_block":
                yield from self._read_code(token, index, start, end)
            case "tag":
                kind = "close" if token.markup else "open"
                yield Block(kind, token.content, line)
            case "hr":
                yield Block("break", "", line)

    def _read_paragraph(self, start: int, end: int) -> Iterator[Block]:
        """Splits off the lines that people type as a list, though Markdown sees none."""
        typed = set()
        for number in range(start, end):
            text = self._lines[number].lstrip()
            if _TYPED_BULLET.match(text) or _TYPED_NUMBER.match(text):
                typed.add(number)
        starts = sorted({start, *typed})
        for first, last in zip(starts, [*starts[1:], end], strict=True):
            text = self._unwrap(self._lines[first:last], first)
            if bullet := _TYPED_BULLET.match(text):
                text = text[bullet.end() :]
            kind: Kind = "item" if first in typed else "paragraph"
            yield Block(kind, text, self._offset + first + 1)

    def _read_item(self, start: int, end: int) -> str:
        first, *rest = self._lines[start:end]
        marker = _MARKER.match(first)
        width = marker.end() if marker else 0
        rest = [text[:width].lstrip() + text[width:] for text in rest]
        return self._unwrap([first[width:], *rest], start)

    def _read_rows(self, start: int, end: int) -> Iterator[Block]:
        header = " ".join(self._lines[start].split())
        if end <= start + 2 or len(header) > _LONGEST_LABEL:
            yield Block("paragraph", header, self._offset + start + 1)
            header = header[:_LONGEST_LABEL]
        for n in range(start + 2, end):
            yield Block("row", self._lines[n].strip(), self._offset + n + 1, header=header)

    def _read_code(self, token: Token, index: int, start: int, end: int) -> Iterator[Block]:
        text = "\n".join(map(str.rstrip, self._lines[start:end])).rstrip()
        fenced = token.type == "fence"
        # Indenting a tag's content, or a whole list, does not make it code.
        in_tag = index > 0 and self._tokens[index - 1].type == "tag"
        if not fenced and self._depth < _MAX_DEDENTS and (in_tag or _LIST.match(text)):
            dedented = _Reader(textwrap.dedent(text), self._offset + start, self._depth + 1)
            yield from dedented.read_blocks()
            return
        unclosed = fenced and not text.partition("\n")[2].endswith(token.markup)
        yield Block("code", text, self._offset + start + 1, unclosed=unclosed)

    def _unwrap(self, lines: list[str], start: int) -> str:
        """Joins the lines that only wrap a paragraph. `start` is the number of the first line."""
        parts: list[str] = []
        for number, text in enumerate(lines, start):
            if number in self._wrapped and not text.lstrip().startswith((">", "|")):
                parts.append(f" {text.strip()}")
            else:
                parts.append(f"\n{text.rstrip()}")
        return "".join(parts).strip()


@cache
def _make_parser() -> MarkdownIt:
    # HTML blocks would swallow the lists inside a tag, and references would vanish.
    parser = MarkdownIt("commonmark").enable("table").disable(["html_block", "reference", "inline"])
    parser.block.ruler.before("code", "markup", _parse_markup, {"alt": ["paragraph", "blockquote"]})
    return parser


def _parse_markup(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A block rule for a comment, a line that is only a tag, and a one-line element."""
    position = state.bMarks[start] + state.tShift[start]
    if not state.src.startswith("<", position):
        return False
    text = state.src[position : state.eMarks[start]].rstrip()
    last, tag = start, _TAG.fullmatch(text)
    if text.startswith("<!--") and position < state.env["last_comment_end"]:
        close = state.src.find("-->", position) + 3
        last += state.src.count("\n", position, close)
        if last >= end or state.src[close : state.eMarks[last]].strip():
            return False
        kind = "comment"
    elif tag and not text.endswith("/>") and len(text) <= _LONGEST_LABEL:
        kind = "tag"
    elif _ELEMENT.fullmatch(text):
        kind = "element"
    else:
        return False
    if not silent:
        token = state.push(kind, "", 0)
        token.map = [start, last + 1]
        token.content = text
        token.markup = tag[1] if tag else ""  # The slash of a closing tag.
        state.line = last + 1
    return True
