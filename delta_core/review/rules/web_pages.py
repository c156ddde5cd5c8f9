"""Tells a rule whose content is on a web page from one that only links to a page for reference.

Delta fetches nothing from the web, so the user must hear of the first kind. The shape of the
sentence decides, never its words, so that it works in any language.
"""

import re
from collections.abc import Iterator, Sequence

from delta_core.base.schema.rulebook import Rule
from delta_core.review.rules.markdown import FENCED_CODE, PROSE_SUFFIX, count_words

_OPENING_CHARACTERS = 600
"""A rule that runs longer than this before a link has content of its own."""
_FEWEST_WORDS_IN_STATEMENT = 3
_LONGEST_CITATION = 3
"""In words before the link, as in "For details, see"."""
_LONGEST_LEAD_IN = 14
"""A sentence with more words than this before its link has said something of its own."""

_ADDRESS = r"https?://[^\s<>()\[\]`\"']*[^\s<>()\[\]`\"'.,;:!?*]"
_LINK = re.compile(
    r"(?P<code>`[^`\n]*`)"
    rf"|(?P<image>!)?\[(?P<label>[^\[\]\n]*)\]\(\s*<?(?P<target>(?>{_ADDRESS}))[^()\n]*+\)"
    rf"|(?P<bare>{_ADDRESS})"
)
_IS_DOCUMENT = re.compile(rf"[^#?]*{PROSE_SUFFIX}(?:[#?].*)?", re.I)
# In "our guide (https://…)" the address only says where the guide is, so nothing ends there.
_STATEMENT_END = re.compile(r"(?:[.!?;][*_]*\s|[。！？；(（\n]|\s[-–—]\s)(?!\s*<?https?://)")


def find_web_pages(text: str, *, is_only_rule: bool) -> list[str]:
    """Returns the addresses in a rule's text at which its content stands.

    Those are the addresses of documents such as `STYLE.md`, the links that a statement
    rests on, and every link of a file's only rule.
    """
    text = FENCED_CODE.sub(" ", text)
    pages = []
    for link in _LINK.finditer(text):
        if link["code"] or link["image"]:
            continue
        address = link["target"] or link["bare"]
        if is_only_rule or _IS_DOCUMENT.fullmatch(address) or _is_essential(link, text):
            pages.append(address)
    return list(dict.fromkeys(pages))


def _is_essential(link: re.Match[str], text: str) -> bool:
    """Whether a link completes a statement, as in "Follow [our handbook](…)".

    It does not if it is cited after a whole statement, as in "Use type hints (see …)", or if it
    only names a thing that the statement goes on about, as in "Use [ruff](…) for formatting".
    """
    if link.start() > _OPENING_CHARACTERS:
        return False
    text = text[: link.end() + _OPENING_CHARACTERS]
    start = 0
    for end in _STATEMENT_END.finditer(text):
        if end.end() > link.start():
            break
        start = end.end()
    lead_in = _count_own_words(text[start : link.start()])
    follows_statement = _count_own_words(text[:start]) >= _FEWEST_WORDS_IN_STATEMENT
    if lead_in > _LONGEST_LEAD_IN or (follows_statement and lead_in <= _LONGEST_CITATION):
        return False
    is_name = lead_in > 0 and len((link["label"] or "").split()) == 1
    rest_of_statement = _STATEMENT_END.split(text[link.end() :], maxsplit=1)[0]
    return not (is_name and _count_own_words(rest_of_statement) > 1)


def _count_own_words(text: str) -> int:
    """Counts the words outside links. A piece of inline code is one word."""
    return count_words(_LINK.sub(lambda link: "code" if link["code"] else " ", text))


def warn_of_web_pages(rules: Sequence[Rule]) -> Iterator[str]:
    """Yields one warning for each file that has rules whose content is on the web."""
    rules_by_file: dict[str, list[Rule]] = {}
    for rule in rules:
        if rule.web_pages:
            rules_by_file.setdefault(rule.path, []).append(rule)
    for path, pointing in rules_by_file.items():
        pages: dict[str, None] = {}
        for rule in pointing:
            pages |= dict.fromkeys(rule.web_pages)
        first, *others = pages
        more = f" and {len(others):,} more" if others else ""
        yield (
            f"{path}, line {pointing[0].line}: the rules at {first}{more} are not read, because "
            "Delta fetches nothing from the web. To have them scored, copy them into the project."
        )
