"""Tells a file's rules from its examples and its navigation aids, such as a table of contents.

Every candidate keeps its place, so that it takes up an id and the rules after it keep theirs.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from delta_core.review.rules.candidates import Heading, RuleCandidate, starts_with_id
from delta_core.review.rules.markdown import WORD, count_words

_PAGE_LINK = re.compile(r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]\(#[^\s()]*\)")
_IMAGE = re.compile(r"\[!\[[^\[\]]*\]\([^\s()]*\)\]\([^\s()]*\)|!\[[^\[\]]*\]\([^\s()]*\)")
_CONTENTS_MARKER = re.compile(r"\[{1,2}_?TOC_?\]{1,2}", re.I)
_LINK_DEFINITIONS = re.compile(r"(?:\[[^\[\]]+\]: *+(?=\S*(?:/|\.md))\S++\s*+)+")
_BANNER = re.compile(r"([=~#─━═-])\1{2,}+ *+([^\n]{1,80}?) *+\1{3,}+")
_FENCED = re.compile(r"^[ \t]*(```+|~~~+).*?^[ \t]*\1", re.S | re.M)
_LANGUAGE = re.compile(r"^[ \t]*(?:```+|~~~+) *([\w+-]*)", re.M)
_SHELLS = ("bash", "sh", "shell", "zsh", "console", "powershell")
_INLINE_EXAMPLE = re.compile(r"([^`\n]{1,40})`[^`\n]+`\.?")
_ASIDE = re.compile(r"\([^()]*\)")
_VERDICTS = ("good", "bad", "correct", "incorrect", "wrong", "example", "examples")


def mark_non_rules(entries: Sequence[RuleCandidate]) -> None:
    """Marks the candidates that are no rules, and hands their text to a rule next to them."""
    aids = _find_navigation_aids(entries)
    _fold_examples([entry for entry in entries if entry.is_rule and id(entry) not in aids])
    waiting: dict[str, None] = {}  # The text of the latest aids, until a rule comes to carry it.
    last: RuleCandidate | None = None
    for entry in entries:
        if id(entry) in aids:
            entry.is_rule = False
            headings = [heading.title for heading in entry.trail]
            waiting |= dict.fromkeys(filter(None, (*headings, entry.lead, entry.text)))
        elif entry.is_rule and not entry.bare_heading:
            entry.asides = list(waiting)
            waiting.clear()
            last = entry
    if last:
        last.asides += waiting


def _find_navigation_aids(entries: Sequence[RuleCandidate]) -> set[int]:
    """The `id()` of each candidate that only helps a reader to find their way."""
    banners = {id(entry): _BANNER.fullmatch(entry.text) for entry in entries}
    styles = Counter(banner[1] for banner in banners.values() if banner)
    found = set()
    for index, entry in enumerate(entries):
        if entry.bare_heading or entry.kind == "code":
            continue
        if banner := banners[id(entry)]:
            # A lone "=== NEVER FORCE PUSH ===" is a rule. A generator's banners come in a series.
            longest = 4 if styles[banner[1]] > 1 else 2
            if len(banner[2].split()) <= longest and banner[2][-1] not in ".!":
                found.add(id(entry))
        elif not any(map(str.isalnum, entry.text)) and len(set(entry.text)) == 1:
            # A line such as "==========" only divides the page.
            found.add(id(entry))
        elif _is_navigation(entry.text) and not _is_listed_among_rules(entries, index):
            found.add(id(entry))
            # Such as "Table of contents", on a line of its own.
            has_own_lead = index > 0 and entries[index - 1].text == entry.lead
            if has_own_lead and count_words(entry.lead) <= 3:
                found.add(id(entries[index - 1]))
    return found


def _is_listed_among_rules(entries: Sequence[RuleCandidate], index: int) -> bool:
    """Whether a candidate is an item of a list in which the items next to it are no navigation."""
    entry = entries[index]
    neighbours = [*entries[max(index - 1, 0) : index], *entries[index + 1 : index + 2]]
    items = [one for one in neighbours if one.kind == "item" and one.trail == entry.trail]
    has_navigation = any(_is_navigation(item.text) for item in items)
    return entry.kind == "item" and bool(items) and not has_navigation


def _is_navigation(text: str) -> bool:
    """Whether text is nothing but links within the page, images, or definitions of links."""
    if _LINK_DEFINITIONS.fullmatch(text) or _CONTENTS_MARKER.fullmatch(text):
        return True
    rest = _IMAGE.sub("", _PAGE_LINK.sub("", text))
    return rest != text and not WORD.search(rest)


def _fold_examples(entries: Sequence[RuleCandidate]) -> None:
    """Adds each example to the rule before it. With no such rule, its heading is the rule."""
    rule: RuleCandidate | None = None
    rule_trail: tuple[Heading, ...] = ()
    for index, entry in enumerate(entries):
        trail, text = entry.trail, entry.text
        neighbours = entries[max(index - 1, 0) : index + 2]
        is_example = _is_example(entry, neighbours)
        if _is_labelled_by_heading(entry, neighbours):
            is_first = index == 0 or trail[-2] not in entries[index - 1].trail
            if is_first or rule_trail == trail[:-1]:
                text = f"{trail[-1].title}\n{text}"
                trail = trail[:-1]
                is_example = True
        if is_example and rule and rule_trail == trail:
            entry.is_rule, entry.example_of = False, rule
            rule.examples.append(text)
            continue
        if is_example and trail:
            entry.heading_as_rule, entry.examples = trail[-1], [text]
        rule = None if entry.bare_heading else entry
        rule_trail = trail


def _is_labelled_by_heading(entry: RuleCandidate, neighbours: Sequence[RuleCandidate]) -> bool:
    """Whether a candidate is code whose heading only labels it, as "#### Bad" does."""
    if entry.kind != "code" or len(entry.trail) < 2:
        return False
    if _gives_verdict(entry.trail[-1].title):
        return True
    # Two headings of one word, each with only code, are a contrast such as "Before" and "After".
    contrasted = []
    for one in neighbours:
        is_sibling = one.kind == "code" and one.trail and one.trail[:-1] == entry.trail[:-1]
        if is_sibling and count_words(one.trail[-1].title) == 1 and not _is_command(one):
            contrasted.append(one.trail[-1])
    return entry.trail[-1] in contrasted and len(set(contrasted)) > 1


def _is_example(entry: RuleCandidate, neighbours: Sequence[RuleCandidate]) -> bool:
    """Whether a candidate is code with no more than a label, such as "**Bad:**"."""
    if entry.kind == "code":
        return not _is_command(entry)
    if starts_with_id(entry.text):
        return False
    if inline := _INLINE_EXAMPLE.fullmatch(entry.text):
        return _gives_verdict(inline[1], most_words=1)
    if (label := _find_label(entry)) is None:
        return False
    if _gives_verdict(label) or count_words(label) <= 1:
        return True
    # "Instead of:" and "Do this:" label a contrast, where "Run this:" alone is an instruction.
    labelled = [one for one in neighbours if _find_label(one) and not _is_command(one)]
    others = [one for one in labelled if one is not entry and one.trail == entry.trail]
    return label.rstrip("*_").endswith(":") and bool(others) and not _is_command(entry)


def _find_label(entry: RuleCandidate) -> str | None:
    """The few words above a candidate's code. None if it has no code, or says more than that."""
    label, _, rest = entry.parts[0].partition("\n")
    has_code = len(entry.parts) > 1 or bool(rest)
    if entry.kind in ("code", "row") or not has_code or _FENCED.sub("", rest).strip():
        return None
    label = _ASIDE.sub("", label).strip()
    is_sentence = label.rstrip("*_").endswith((".", "。"))
    return None if is_sentence or count_words(label) > 3 else label


def _gives_verdict(label: str, most_words: int = 3) -> bool:
    """Whether a label only says what kind of example follows, by a word or a mark such as ❌."""
    words = WORD.findall(_ASIDE.sub("", label).casefold())
    if len(words) > most_words:
        return False
    if words and (words[0] in _VERDICTS or words[-1] in _VERDICTS):
        return True
    has_mark = any(unicodedata.category(character) == "So" for character in label)
    return has_mark and len(words) < most_words


def _is_command(entry: RuleCandidate) -> bool:
    fence = _LANGUAGE.search(entry.text)
    return bool(fence and fence[1].lower() in _SHELLS)
