"""Shows the documents that rules link to: their outlines, and the parts that bear on a change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from delta_core.base.prompts import prompt
from delta_core.base.schema.report import Subject
from delta_core.base.schema.rulebook import Rule, Rulebook
from delta_core.base.text import code_block, escape_controls
from delta_core.base.text_search import cut_line
from delta_core.review.evidence.context.enclosing import list_headings
from delta_core.review.evidence.context.ranking import Candidate, rank_candidates
from delta_core.review.untrusted_text import mask_for_prompt, one_line

BUDGETS: dict[Subject, int] = {"work": 16_000, "plan": 6_000}
"""The characters of all the linked documents in one prompt."""
_PASSAGE_CHARS = 1_200
"""A longer section is divided at the next blank line, or anywhere at twice this length."""
_HEADING_CHARS = 120
_NOTE_CHARS = 24
"""About how long a note on lines that are left out is."""


@dataclass
class _Document:
    """One text that rules link to, and what has been picked of it. Lines count from 1."""

    lines: Sequence[str]
    headings: dict[int, int]
    """Each heading's level, by its line."""
    code: set[int]
    """The lines of its fenced blocks."""
    paths: list[str] = field(default_factory=list)
    """Teams often keep a copy of one guide for each tool."""
    rules: list[Rule] = field(default_factory=list)
    shown: set[int] = field(default_factory=set)
    outline: set[int] = field(default_factory=set)
    """The headings that are shown, with or without the lines under them."""

    @property
    def size(self) -> int:
        """The number of characters in the whole document."""
        return sum(len(line) + 1 for line in self.lines)


class _Passage(NamedTuple):
    """A section of a document, or a part of a long one."""

    document: _Document
    numbers: range
    above: list[int]
    """The lines of the headings that it stands under."""

    @property
    def text(self) -> str:
        """The passage's lines, joined."""
        return "\n".join(self.document.lines[number - 1] for number in self.numbers)

    @property
    def prose(self) -> str:
        """The text without its examples, since any code shares many words with any other."""
        lines, code = self.document.lines, self.document.code
        return "\n".join(lines[number - 1] for number in self.numbers if number not in code)

    @property
    def titles(self) -> list[str]:
        """The headings that the passage stands under, the highest first."""
        return [self.document.lines[number - 1] for number in self.above]


def write_documents(rulebook: Rulebook, topics: Sequence[str], budget: int) -> str:
    """Blocks. Returns the linked documents for a prompt, or "" if there are none.

    The shortest go whole, in up to half of `budget`. The others give their outlines, and the
    passages that a link points at or that rank best for `topics`.
    """
    documents = _collect_documents(rulebook)
    if not documents:
        return ""
    room, long = budget, []
    for document in sorted(documents, key=lambda document: document.size):
        if room - document.size >= budget // 2:
            document.shown.update(range(1, len(document.lines) + 1))
            room -= document.size
        else:
            long.append(document)
    outline_room = budget // 4
    for done, document in enumerate(long):
        size = _pick_outline(document, outline_room // (len(long) - done))
        outline_room -= size
        room -= size
    for passage in _rank_passages(long, topics):
        if len(passage.text) <= room and passage.numbers[0] not in passage.document.shown:
            passage.document.shown.update(passage.numbers)
            passage.document.outline.update(passage.above)
            room -= len(passage.text) + _NOTE_CHARS
    text = "\n\n".join(map(_write_document, documents))
    return mask_for_prompt(prompt("review/linked_documents", documents=text))


def _collect_documents(rulebook: Rulebook) -> list[_Document]:
    """Each linked text once, however many rules link to it and however many copies it has."""
    by_text: dict[str, _Document] = {}
    for rule in rulebook.rules:
        for path in rule.references:
            text = rulebook.documents.get(path, "").rstrip()
            if not text:
                continue
            if text not in by_text:
                lines = text.split("\n")
                by_text[text] = _Document(lines, list_headings(path, lines), _find_code(lines))
            document = by_text[text]
            if path not in document.paths:
                document.paths.append(path)
            if rule not in document.rules:
                document.rules.append(rule)
    return list(by_text.values())


def _find_code(lines: Sequence[str]) -> set[int]:
    fences = [n for n, line in enumerate(lines, 1) if line.lstrip().startswith(("```", "~~~"))]
    code: set[int] = set()
    for opening, closing in zip(fences[::2], fences[1::2], strict=False):
        code.update(range(opening, closing + 1))
    return code


def _pick_outline(document: _Document, room: int) -> int:
    """Picks as many headings as fit `room`, the highest first, and returns their size."""
    size = 0
    for number in sorted(document.headings, key=lambda number: document.headings[number]):
        cost = min(len(document.lines[number - 1]), _HEADING_CHARS) + _NOTE_CHARS
        if size + cost > room:
            break
        document.outline.add(number)
        size += cost
    return size


def _rank_passages(documents: Sequence[_Document], topics: Sequence[str]) -> list[_Passage]:
    """The passages worth showing: those under a heading that a link names, then the best ranked."""
    passages, named = [], []
    for document in documents:
        links = " ".join(f"{rule.context} {rule.text}" for rule in document.rules)
        anchors = set(map(_keep_letters, re.findall(r"(?<=\w)#([\w-]+)", links)))
        for passage in _divide_document(document):
            passages.append(passage)
            if anchors.intersection(map(_keep_letters, passage.titles)):
                named.append(passage)
    candidates = []
    for passage in passages:
        title = " ".join([passage.document.paths[0], *passage.titles])
        candidates.append(Candidate(title, passage.prose))
    return named + [passages[index] for index in rank_candidates(candidates, topics)]


def _keep_letters(text: str) -> str:
    """What a heading and the anchor that links to it have in common."""
    return re.sub(r"[\W_]", "", text.casefold())


def _divide_document(document: _Document) -> Iterator[_Passage]:
    levels, end = document.headings, len(document.lines) + 1
    above: list[int] = []
    for first, following in pairwise(sorted({1, *levels, end})):
        if first in levels:
            above = [number for number in above if levels[number] < levels[first]] + [first]
        start, size = first, 0
        for number in range(first, following):
            line = document.lines[number - 1]
            size += len(line) + 1
            is_break = not line.strip() and number not in document.code
            is_long = size >= 2 * _PASSAGE_CHARS or (is_break and size >= _PASSAGE_CHARS)
            if is_long or number == following - 1:
                yield _Passage(document, range(start, number + 1), above)
                start, size = number + 1, 0


def _write_document(document: _Document) -> str:
    name, *copies = map(one_line, document.paths)
    rows = [f"## Document {name}", f"Linked from: {', '.join(r.id for r in document.rules)}"]
    if copies:
        rows.append(f"The same text is in: {', '.join(copies)}")
    rows.append(code_block(escape_controls("\n".join(_list_rows(document)))))
    return "\n".join(rows)


def _list_rows(document: _Document) -> Iterator[str]:
    """The lines that are shown, with a note for each run of those that are not."""
    count, number = len(document.lines), 1
    while number <= count:
        line = document.lines[number - 1]
        if number in document.shown:
            yield line
            number += 1
            continue
        first, number = number, number + 1
        while number <= count and number not in document.shown and number not in document.outline:
            number += 1
        note = f"[lines {first}-{number - 1} left out]"
        if first not in document.outline:
            yield note
        elif any(map(str.strip, document.lines[first : number - 1])):
            yield f"{cut_line(line, _HEADING_CHARS)} {note}"
        else:
            yield cut_line(line, _HEADING_CHARS)
