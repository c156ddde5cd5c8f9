"""Picks the lines that explain a change in a file that is too long to show whole."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, takewhile
from posixpath import splitext
from typing import NamedTuple

from delta_core.changes.snapshots.content import is_code, is_prose
from delta_core.review.checks.matching import Span, Surroundings, find_all, holds_any
from delta_core.review.checks.syntax import find_language

_PARSING_SECONDS = 10.0
_WHOLE_BLOCK_LINES = 150
_COMMENT_LINES = 80
_OPENING_LINES = 3
_NEARBY_LINES = 10
_TOP_LINES = 15
COMMENT = re.compile(r"""\s*(?:#|//|/\*|\*|--|;|%|<!--|\(\*|\{-|=begin|[rR]?(?:\"{3}|'{3}))""")
_ANNOTATION = re.compile(r"\s*(?:@|\[\w|template\b)")
_MARKDOWN = (".md", ".mdx", ".mdc", ".markdown")
_SETTINGS_WITH_SECTIONS = ("", ".toml", ".ini", ".cfg", ".conf")
_UNDERLINE = re.compile(r"([=\-~^\"'`*+#])\1{2,}\s*$")
_HEADING = re.compile(
    r"(=+|#+) \S|(\[)[^=]+\]\s*$|\\((?:sub)*section|chapter)\b"
    r"|(?:\[?v?\d+\.\d+|\[?unreleased|(?:version|release|changes in) \S*\d|\S+ \(\d+\.\d+)",
    re.IGNORECASE,
)


class Enclosing(NamedTuple):
    """Line numbers to show around a change, in sets by importance, since room may run out."""

    outline: set[int]
    """The headings above the change, and the start and doc comment of each block around it."""
    bodies: set[int]
    """The whole of those blocks that are short enough."""
    nearby: set[int]
    """More lines on each side of the change, and the imports at the top of a source file."""


def parse_spans(files: Mapping[str, tuple[str, Sequence[int]]]) -> dict[str, list[Span]]:
    """Takes each file's text and some of its lines, in order, and returns the spans around them.

    A file is left out if its language is unknown, and all are if parsing fails or takes too long.
    """
    jobs = {}
    for path, (text, lines) in files.items():
        if language := find_language(path):
            jobs[path] = Surroundings(language, text, lines)
    try:
        found = find_all(list(jobs.values()), _PARSING_SECONDS) if jobs else []
    except OSError:  # This includes TimeoutError.
        return {}
    spans = {}
    for path, blocks in zip(jobs, found, strict=True):
        spans[path] = [(block[0], block[-1]) for block in blocks]
    return spans


def list_headings(path: str, lines: Sequence[str]) -> dict[int, int]:
    """Returns each heading's level, by line number. Code has none."""
    suffix = splitext(path)[1].lower()
    if not (is_prose(path) or suffix in _SETTINGS_WITH_SECTIONS):
        return {}
    # Some changelogs in Markdown give their versions as plain lines.
    levels = _list_markdown_headings(lines) if suffix in _MARKDOWN else {}
    return levels if len(levels) > 1 else _list_plain_headings(lines)


def find_enclosing(
    path: str, lines: Sequence[str], touched: Sequence[int], spans: Sequence[Span] | None
) -> Enclosing:
    """Returns what encloses the `touched` lines. With no parser's `spans`, indentation decides."""
    spans = list(_find_indented_spans(lines)) if spans is None else spans
    start_by_end = {last: first for first, last in sorted(spans, reverse=True)}
    short = {first: last for first, last in sorted(spans) if last - first < _COMMENT_LINES}
    outline, bodies = set[int](), set[int]()
    for first in touched:
        if first - 1 not in outline:
            outline.update(_find_comment_above(lines, first, start_by_end))
        outline.add(first)
    for first, last in spans:
        if not holds_any((first, last), touched):
            continue
        outline.update(_find_comment_above(lines, first, start_by_end))
        outline.update(range(first, min(first + _OPENING_LINES, last + 1)))
        if last - first < _WHOLE_BLOCK_LINES:
            bodies.update(range(first, last + 1))
        for number in (first, first + 1):
            # A docstring stands at the start of a block's body.
            if number in short and COMMENT.match(lines[number - 1]):
                outline.update(range(number, short[number] + 1))
    outline.update(_find_headings_above(path, lines, touched))
    nearby = set(range(1, _TOP_LINES + 1)) if is_code(path) else set()
    if not is_prose(path):
        for number in touched:
            nearby.update(range(number - _NEARBY_LINES, number + _NEARBY_LINES + 1))
    return Enclosing(outline, bodies, nearby)


def _find_comment_above(lines: Sequence[str], first: int, start_by_end: dict[int, int]) -> range:
    """The comments and annotations that stand directly above line `first`."""
    top = first
    while top > 1 and first - top < _COMMENT_LINES:
        found = []
        # The line above may be the end of a comment of several lines.
        for start in (top - 1, start_by_end.get(top - 1, top - 1)):
            if COMMENT.match(lines[start - 1]) or _ANNOTATION.match(lines[start - 1]):
                found.append(start)
        if not found:
            break
        top = min(found)
    return range(max(top, first - _COMMENT_LINES), first)


def _find_indented_spans(lines: Sequence[str]) -> Iterator[Span]:
    """Each line that is followed by more deeply indented ones, with the last of those."""
    opened: list[tuple[int, int]] = []
    last = 0
    for number, line in enumerate([*lines, "end"], 1):
        if not line.strip():
            continue
        depth = len(line) - len(line.lstrip())
        while opened and opened[-1][0] >= depth:
            if (first := opened.pop()[1]) < last:
                yield first, last
        opened.append((depth, number))
        last = number


def _find_headings_above(path: str, lines: Sequence[str], touched: Sequence[int]) -> set[int]:
    """The heading and first lines of each section that holds a touched line."""
    levels = list_headings(path, lines)
    found, above = set[int](), list[int]()
    for first, following in pairwise([*levels, len(lines) + 1]):
        above = [*(number for number in above if levels[number] < levels[first]), first]
        if holds_any((first, following - 1), touched):
            found.update(above)
    for number in list(found):
        opening = range(number + 1, number + _OPENING_LINES)
        found.update(takewhile(lambda line: line not in levels, opening))
    return found


def _list_markdown_headings(lines: Sequence[str]) -> dict[int, int]:
    """Each heading's level, by line number."""
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().disable("inline").parse("\n".join(lines))
    levels = {}
    for token in tokens:
        if token.type == "heading_open" and token.map:
            levels[token.map[0] + 1] = int(token.tag.removeprefix("h"))
    return levels


def _list_plain_headings(lines: Sequence[str]) -> dict[int, int]:
    """Each heading's level, by line number. A style of heading that comes first is the higher."""
    styles: dict[str, int] = {}
    levels = {}
    for number, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        if line.strip() and not _UNDERLINE.match(line) and _UNDERLINE.match(below):
            style = f"underlined {below[0]}"
        elif match := _HEADING.match(line):
            style = match[match.lastindex] if match.lastindex else "version"
        else:
            continue
        levels[number] = styles.setdefault(style, len(styles))
    return levels
