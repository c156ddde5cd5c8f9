"""Groups one file's entries into the sections its author meant, and reads the author's ids."""

import re
import sys
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

from delta_core.review.rules.candidates import Heading, RuleCandidate
from delta_core.review.rules.formats import Scope

_SECTION_NUMBER = re.compile(
    r"(\d{1,3}(?:\.\d{1,3})*)(?:([.):．、：])(?!\d)\s*|\s+)(?:[-–—] )?(?=\S)"
)
_RULE_ID = re.compile(
    r"(?P<open>\*\*|__|[`\[(])?"
    r"(?P<id>\d+(?:\.\d+)+[a-z]?|(?P<family>[A-Z]{1,8}-?)\d+(?:\.\d+)*)"
    r"(?P<inner>[:：.])?(?P<close>\*\*|__|[`\])])?(?P<outer>\s*[:：]|\.| [-–—](?= ))?"
    r"(?:\s+|(?<=[:：]))(?=\S)"
)
_ID_COLUMN = re.compile(r"\|? ?\**(id|#|no\.?|rule( id)?)\** ?\|", re.I)
_ID_CELL = re.compile(r"\|?\s*[*`]*(\d+(?:\.\d+)+|[A-Z]{1,8}-?\d+)[*`]*\s*\|")
_FILE_TITLE = re.compile(r"\b(AGENTS|CLAUDE)\b")
_DECORATION = re.compile(r"\*\*| \{#[\w-]+\}$")


class Item(NamedTuple):
    """A rule before it has a unique id."""

    number: str | None
    """The id that its author wrote, if any."""
    text: str
    context: str
    line: int
    is_rule: bool = True
    """False if it only takes up an id."""
    asides: tuple[str, ...] = ()
    example_of: int | None = None
    """For an example, the line of the rule that it is now part of."""
    own_text: str = ""
    """Its text without its examples, if it has any or is one. Settings may name it by that."""


@dataclass
class DraftSection:
    """A section before it has a unique id."""

    path: str
    heading: str
    title: str
    """The heading without its number."""
    number: str | None = None
    under: str = ""
    has_heading: bool = True
    items: list[Item] = field(default_factory=list)
    scope: Scope = field(default_factory=Scope)


def build_outline(
    entries: list[RuleCandidate], path: str, warnings: list[str]
) -> list[DraftSection]:
    """Groups one file's candidate rules into sections, and adds to `warnings`."""
    if all(entry.bare_heading for entry in entries):
        return []
    headings: set[Heading] = set()
    for entry in entries:
        headings.update(entry.trail)
    if len(headings) <= 1:
        entries = [_turn_tags_into_headings(entry) for entry in entries]
    titles = _find_titles(entries)
    families: Counter[str] = Counter()
    for entry in entries:
        if written_id := _RULE_ID.match(entry.text):
            families[written_id["family"]] += 1
    parts = []
    for trail, group in groupby(entries, lambda entry: _find_section_trail(entry, titles)):
        part = _make_section(trail, path)
        for entry in group:
            if _is_empty_section(entry, titles):
                name = " > ".join([*(heading.title for heading in entry.trail), entry.text])
                warnings.append(f'{path}, line {entry.line}: the section "{name}" is empty.')
            else:
                part.items.append(_make_item(entry, len(trail), part.number, families))
        if part.items:
            parts.append(part)
    _infer_section_numbers(parts)
    return parts


def _turn_tags_into_headings(entry: RuleCandidate) -> RuleCandidate:
    """In a file with no headings to speak of, tags such as `<style>` name the sections."""
    named = [tag._replace(title=tag.title[1:-1]) for tag in entry.tags]
    trail = sorted([*entry.trail, *named], key=lambda heading: heading.line)
    return replace(entry, trail=tuple(trail), tags=())


def _find_titles(entries: list[RuleCandidate]) -> list[Heading]:
    """The headings that stand above the real sections."""
    titles: list[Heading] = []
    all_trails = []
    for entry in entries:
        own_heading = [Heading(entry.text, entry.line, 0)] if entry.bare_heading else []
        all_trails.append([*entry.trail, *own_heading])
    while True:
        depth = len(titles)
        trails = [trail for trail in all_trails if len(trail) > depth and trail[:depth] == titles]
        if not trails:
            return titles
        first = trails[0][depth]
        if _SECTION_NUMBER.match(first.title):
            return titles
        inside = [trail for trail in trails if trail[depth] == first]
        children = len({trail[depth + 1] for trail in inside if len(trail) > depth + 1})
        if len(inside) == len(trails):
            is_title = children > (1 if titles else 0)
        else:
            # Tools append their own top-level heading to a file that had a lone title.
            dominates = children >= 5 and len(inside) >= 0.75 * len(trails)
            names_the_file = children > 0 and bool(_FILE_TITLE.search(first.title))
            is_title = not titles and (dominates or names_the_file)
        if not is_title:
            return titles
        titles.append(first)


def _find_section_trail(entry: RuleCandidate, titles: list[Heading]) -> tuple[Heading, ...]:
    """The headings above an entry, down to that of its section."""
    title_count = sum(heading in titles for heading in entry.trail)
    return entry.trail[: title_count + 1]


def _is_empty_section(entry: RuleCandidate, titles: list[Heading]) -> bool:
    """Whether a heading with nothing under it only names a section, and is too short for a rule."""
    if not entry.bare_heading or any(heading not in titles for heading in entry.trail):
        return False
    words = [word for word in entry.text.split() if any(map(str.isalpha, word))]
    cjk_characters = sum(letter >= "\u2e80" for letter in entry.text)
    return len(words) < 3 and cjk_characters < 6


def _make_section(trail: tuple[Heading, ...], path: str) -> DraftSection:
    titles = [_DECORATION.sub("", one.title) or one.title for one in trail]
    *above, heading = titles or ["General"]
    part = DraftSection(path, heading, heading, under=" > ".join(above), has_heading=bool(trail))
    if number := _SECTION_NUMBER.match(heading):
        part.number, part.title = number[1], heading[number.end() :]
    return part


def _infer_section_numbers(parts: list[DraftSection]) -> None:
    """Gives a section with no number the one that all its rules' ids start with."""
    numbered = sum(part.number is not None for part in parts)
    for part in parts:
        numbers = [item.number for item in part.items if item.number]
        prefixes = {number.partition(".")[0] for number in numbers if "." in number}
        if part.number is None and len(prefixes) == 1:
            part.number = prefixes.pop()
        elif numbered == 1 and not prefixes and part.heading.partition(" ")[0].isdigit():
            # "10 commandments" is a title.
            part.number, part.title = None, part.heading


def _make_item(
    entry: RuleCandidate, depth: int, section: str | None, families: Counter[str]
) -> Item:
    """Makes an item. The first `depth` headings are its section's, and the rest are its context."""
    above = sorted((*entry.tags, *entry.trail[depth:]), key=lambda heading: heading.line)
    number, text = _split_id(entry.text, section, families)
    if _ID_COLUMN.match(entry.header) and (cell := _ID_CELL.match(text)):
        number = cell[1]
    own_text = text if entry.examples or entry.example_of else ""
    if own := entry.heading_as_rule:
        above = [heading for heading in above if heading.line < own.line]
        text = own.title
    headings = " > ".join(heading.title for heading in above)
    context = "\n".join(filter(None, (headings, entry.lead, entry.header)))
    example_of = _find_line(entry.example_of) if entry.example_of else None
    return Item(
        number=number,
        text="\n".join([text, *entry.examples]),
        context=sys.intern(context),
        line=_find_line(entry),
        is_rule=entry.is_rule,
        asides=tuple(entry.asides),
        example_of=example_of,
        own_text=own_text,
    )


def _find_line(entry: RuleCandidate) -> int:
    return entry.heading_as_rule.line if entry.heading_as_rule else entry.line


def _split_id(text: str, section: str | None, families: Counter[str]) -> tuple[str | None, str]:
    """Splits off the id that the author wrote. `families` counts prefixes such as `SEC-`."""
    match = _RULE_ID.match(text)
    if not match:
        return None, text
    # "3.11 is the oldest version" and a lone "UTF-8: always" are words, not ids.
    marked = bool(match["inner"] or match["outer"]) or match["open"] in ("**", "__", "[")
    if match["family"]:
        is_id = marked and (families[match["family"]] > 1 or bool(match["close"]))
    else:
        is_id = marked or match["id"].startswith(f"{section}.")
    still_open = "" if match["close"] else match["open"] or ""
    if not is_id or still_open in ("`", "[", "("):
        return None, text
    return match["id"], still_open + text[match.end() :]
