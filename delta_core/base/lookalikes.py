"""Names the characters that make two texts differ although they look the same."""

import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

_MAX_NAMED = 5
_MAX_CHARACTERS = 6


class Lookalike(NamedTuple):
    """A place in a text that only looks like what was wanted."""

    line: int
    difference: str
    """Such as "U+00A0 NO-BREAK SPACE where yours has U+0020 SPACE"."""


def find_lookalike(wanted: str, text: str) -> Lookalike | None:
    """Find the first place that looks like `wanted`.

    None means that there is none, or that it differs in plain ASCII only, which anyone can see.
    """
    if wanted.isascii() and text.isascii():
        return None
    shape = to_shape(wanted)
    if not shape or (start := to_shape(text).find(shape)) < 0:
        return None
    begin, end = _find_position(text, start), _find_position(text, start + len(shape) - 1) + 1
    line = text.count("\n", 0, begin) + 1
    # Spaces and invisible characters at the edges count only if `wanted` has some there.
    while not to_shape(wanted[0]) and begin and _is_blank(text[begin - 1]):
        begin -= 1
    while not to_shape(wanted[-1]) and _is_blank(text[end : end + 1]):
        end += 1
    difference = describe_difference(wanted, text[begin:end])
    return Lookalike(line, difference) if difference else None


def describe_difference(wanted: str, found: str) -> str:
    """Name what `found` has in place of `wanted`'s characters. "" unless the two look alike."""
    if (wanted.isascii() and found.isascii()) or to_shape(wanted) != to_shape(found):
        return ""
    differences: dict[tuple[str, str], None] = {}
    for pieces in _align(wanted, found):
        ours, theirs = _drop_common_ends(*pieces)
        if not (ours + theirs).isascii():
            differences[ours, theirs] = None
    phrases = []
    for ours, theirs in list(differences)[:_MAX_NAMED]:
        phrases.append(f"{_name_characters(theirs)} where yours has {_name_characters(ours)}")
    return ", and ".join(phrases)


def to_shape(text: str) -> str:
    """The text without spaces or invisible characters, and with one form for those alike."""
    return text.translate({ord(character): _find_shape(character) for character in set(text)})


@cache
def _find_shape(character: str) -> str:
    category = unicodedata.category(character)
    if character.isspace() or category == "Cf" or "\ufe00" <= character <= "\ufe0f":
        return ""
    if category == "Pd" or character == "\N{MINUS SIGN}":
        return "-"
    if (parts := unicodedata.normalize("NFKD", character)) != character:
        return "".join(map(_find_shape, parts))
    name = unicodedata.name(character, "")
    if name.endswith("QUOTATION MARK") and "ANGLE" not in name:
        return "'" if "SINGLE" in name else '"'
    return character


def _is_blank(character: str) -> bool:
    return character not in ("", "\n") and not _find_shape(character)


def _find_position(text: str, offset: int) -> int:
    """The index of the character that gives `to_shape(text)[offset]`."""
    for index, character in enumerate(text):
        if (offset := offset - len(_find_shape(character))) < 0:
            return index
    return len(text)


def _align(one: str, other: str) -> Iterator[tuple[str, str]]:
    """Cut two texts of the same shape at the same places, and pair the pieces."""
    in_one, in_other = _find_starts(one), _find_starts(other)
    cuts = [(in_one[offset], in_other[offset]) for offset in in_one if offset in in_other]
    edges = [(0, 0), *cuts, (len(one), len(other))]
    for (one_start, other_start), (one_end, other_end) in pairwise(edges):
        yield one[one_start:one_end], other[other_start:other_end]


def _find_starts(text: str) -> dict[int, int]:
    """Map each offset in the shape at which a visible character starts to that one's index."""
    starts, offset = {}, 0
    for index, character in enumerate(text):
        if shape := _find_shape(character):
            starts[offset] = index
            offset += len(shape)
    return starts


def _drop_common_ends(one: str, other: str) -> tuple[str, str]:
    while one and one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    while one and one[-1:] == other[-1:]:
        one, other = one[:-1], other[:-1]
    return one, other


def _name_characters(text: str) -> str:
    names = (f"U+{ord(c):04X} {unicodedata.name(c, '')}".rstrip() for c in dict.fromkeys(text))
    return " + ".join(list(names)[:_MAX_CHARACTERS]) or "nothing"
