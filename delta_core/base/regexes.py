"""Regular expressions from settings, which must never hang a review."""

import re
import time
from collections.abc import Callable

from delta_core.base.text import normalize_nfc

MAX_SECONDS = 10.0
"""For all the matching that one check does."""
MAX_REPEATS = 100_000
"""Compiling unrolls repeats, so nested ones can fill the memory before any timeout."""

_ESCAPE_OR_CLASS = r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]"
_PIECES = re.compile(_ESCAPE_OR_CLASS + r"|\{\s*(\d+)[\d,\s]*\}|.", re.S)
# A letter with its marks, or Hangul in parts. Composing anything else would change what it means.
_IN_PARTS = r"\P{M}\p{M}+|[\u1100-\u11ff]{2,}"


def compile_search(expression: str, seconds: float = MAX_SECONDS) -> Callable[[str], bool]:
    """A test of whether a text matches. Raises ValueError on a bad expression.

    The test raises TimeoutError once `seconds` have passed since this call.
    """
    import regex

    if _estimate_unrolled_size(expression) > MAX_REPEATS:
        raise ValueError(f"its nested repeats multiply to more than {MAX_REPEATS:,}")
    try:
        pattern, joined = map(
            regex.compile, (expression, _compose_accents_in_expression(expression))
        )
    except (regex.error, RecursionError, OverflowError, KeyError) as error:
        raise ValueError(str(error)) from error
    deadline = time.monotonic() + seconds

    def matches(by: regex.Pattern[str], text: str) -> bool:
        left = deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        return by.search(text, timeout=left, concurrent=True) is not None

    def search(text: str) -> bool:
        """As written, or else with each accented letter as one character on both sides."""
        return matches(pattern, text) or (
            not text.isascii() and matches(joined, _compose_accents(text))
        )

    return search


def _compose_accents(text: str, pieces: str = _IN_PARTS) -> str:
    """Writes each accented letter as one character."""
    if text.isascii():
        return text
    import regex

    return regex.sub(pieces, lambda match: normalize_nfc(match[0]), text)


def _compose_accents_in_expression(expression: str) -> str:
    """Composes accents, except in escapes and classes, where a mark may end a range."""
    return _compose_accents(expression, rf"(?:{_ESCAPE_OR_CLASS})(*SKIP)(*FAIL)|{_IN_PARTS}")


def _estimate_unrolled_size(expression: str) -> int:
    """About how many items the expression has once its repeats are written out."""
    sizes, last = [0], 0
    for piece in _PIECES.finditer(expression):
        if piece[0] == "(":
            sizes.append(0)
        elif piece[0] == ")" and len(sizes) > 1:
            last = sizes.pop()
            sizes[-1] += last
        elif piece[1] or piece[0] == "+":
            sizes[-1] += last * int(piece[1] or 1)
        elif not piece[0].isspace():
            last = 1
            sizes[-1] += 1
    return sum(sizes)
