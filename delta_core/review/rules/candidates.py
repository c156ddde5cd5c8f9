"""Turns a file's blocks into candidate rules, each with its headings and its lead-in."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from delta_core.review.rules.markdown import Block, Kind

_LONGEST_LEAD = 400
_DEEPEST_TAG = 8
_POINTS_AHEAD = re.compile(r"\b(following|these|below)\b", re.I)
_SENTENCE_BREAK = re.compile(r"[.!?][*_]*\s|[。！？].|\n")
_NUMBERED = re.compile(r"[*_\[`]*(?:\d+\.|[A-Z]+-?)\d")
_TAG_NAME = re.compile(r"[\w.:-]+")


class Heading(NamedTuple):
    """A Markdown heading, or an opening tag that serves as one."""

    title: str
    line: int
    level: int


@dataclass
class RuleCandidate:
    """A paragraph, list item or table row that may become a rule."""

    parts: list[str]
    line: int
    trail: tuple[Heading, ...]
    """The headings above it, outermost first."""
    tags: tuple[Heading, ...] = ()
    lead: str = ""
    """The sentence that introduces its list."""
    header: str = ""
    """For a table row, the table's header."""
    bare_heading: bool = False
    """A heading with nothing under it, which may be a rule in itself."""
    kind: Kind = "heading"
    """The kind of its first block."""
    is_rule: bool = True
    """False if it only takes up an id, so that the rules after it keep theirs."""
    example_of: "RuleCandidate | None" = None
    examples: list[str] = field(default_factory=list)
    """The text of the candidates that are its examples."""
    heading_as_rule: Heading | None = None
    """Set if it is only an example, so that this heading above it states the rule."""
    asides: list[str] = field(default_factory=list)
    """Text before it that is no rule, such as a banner or a table of contents."""

    @property
    def text(self) -> str:
        return "\n".join(self.parts)


def find_candidates(blocks: list[Block]) -> list[RuleCandidate]:
    """The candidate rules in a file's blocks, in order."""
    closed_tags = {_name_tag(block) for block in blocks if block.kind == "close"}
    collector = _CandidateCollector(closed_tags)
    for block in blocks:
        collector.take(block)
    collector.end_heading(0)
    return collector.entries


@dataclass
class _CandidateCollector:
    """Takes blocks one at a time, and keeps track of the headings and tags around them."""

    closed_tags: set[str]
    entries: list[RuleCandidate] = field(default_factory=list)
    trail: tuple[Heading, ...] = ()
    tags: tuple[Heading, ...] = ()
    lead: str = ""
    last: Block | None = None
    """The latest block with words under the present heading."""

    def take(self, block: Block) -> None:
        match block.kind:
            case "heading" if block.text:
                self.end_heading(block.level)
                above = [heading for heading in self.trail if heading.level < block.level]
                self.trail = (*above, Heading(block.text, block.line, block.level))
                self.last, self.lead = None, ""
            case "open" if _name_tag(block) in self.closed_tags and len(self.tags) < _DEEPEST_TAG:
                self.tags = (*self.tags, Heading(block.text, block.line, len(self.tags)))
            case "close":
                self._close(_name_tag(block))
            case "break":
                self.lead = ""
            case "code" if self.last and self.last.kind != "row":
                self.entries[-1].parts.append(block.text)
                self.last = block
            case _ if block.text:
                self._add(block)

    def end_heading(self, next_level: int) -> None:
        """Makes a candidate of the present heading if it ends with nothing under it."""
        if self.trail and not self.last and next_level <= self.trail[-1].level:
            *above, heading = self.trail
            self.entries.append(
                RuleCandidate(
                    [heading.title], heading.line, tuple(above), self.tags, bare_heading=True
                )
            )

    def _close(self, name: str) -> None:
        names = [_name_tag(tag) for tag in self.tags]
        if name in names:
            self.tags = self.tags[: len(names) - 1 - names[::-1].index(name)]
        self.lead = ""

    def _add(self, block: Block) -> None:
        if block.kind not in ("item", "row"):
            self.lead = ""
        elif self.last and self.last.kind == "paragraph":
            self.lead = self._take_lead_in(self.last.text)
        elif self.last and self.last.kind != "code" and self.last.header != block.header:
            introduces = self.last.kind == "item" and self.last.text.endswith(":")
            self.lead = self._take_lead_in(self.last.text) if introduces else ""
        entry = RuleCandidate(
            [block.text],
            block.line,
            self.trail,
            self.tags,
            self.lead,
            block.header,
            kind=block.kind,
        )
        self.entries.append(entry)
        self.last = block

    def _take_lead_in(self, text: str) -> str:
        """Returns `text` if it introduces the list below it, and otherwise "".

        A mere label, such as "Never:", is also taken out of the candidates.
        """
        ending = text.rstrip("*_ ")[-1:]
        is_bold = text.startswith("**") and text.endswith("**")
        is_label = ending in (":", "：") or (is_bold and ending not in ".!。")
        if not is_label and ending in ".!?。！？" and not _POINTS_AHEAD.search(text):
            return ""
        if len(text) > _LONGEST_LEAD:
            return f"…{text[-_LONGEST_LEAD:]}"
        alone = not (_SENTENCE_BREAK.search(text) or starts_with_id(text) or "@" in text)
        if is_label and alone and not self.entries[-1].lead:
            self.entries.pop()
        return text


def starts_with_id(text: str) -> bool:
    """Whether text seems to begin with an id that its author gave it."""
    return bool(_NUMBERED.match(text))


def _name_tag(tag: Block | Heading) -> str:
    text = tag.text if isinstance(tag, Block) else tag.title
    name = _TAG_NAME.search(text)
    return name[0].lower() if name else ""
