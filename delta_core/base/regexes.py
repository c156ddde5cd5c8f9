"""Regular expressions from settings, which must never hang a review."""

import re
import time
import unicodedata
from collections.abc import Callable

MAX_SECONDS = 10.0
"""For all the matching that one check does."""
MAX_REPEATS = 100_000
"""Compiling unrolls repeats, so nested ones can fill the memory before any timeout."""

_ESCAPE_OR_CLASS = r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]"
_PIECES = re.compile(_ESCAPE_OR_CLASS + r"|\{\s*(\d+)[\d,\s]*\}|.", re.S)


def compile_search(expression: str, seconds: float = MAX_SECONDS) -> Callable[[str], bool]:
    """A test of whether a text matches. Raises ValueError on a bad expression.

    The test raises TimeoutError once `seconds` have passed since this call.
    """
    import regex

    if _estimate_unrolled_size(expression) > MAX_REPEATS:
        raise ValueError(f"its nested repeats multiply to more than {MAX_REPEATS:,}")
    try:
        pattern = regex.compile(expression)
    except (regex.error, RecursionError, OverflowError, KeyError) as error:
        raise ValueError(str(error)) from error
    deadline = time.monotonic() + seconds

    def matches(text: str) -> bool:
        left = deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        return pattern.search(text, timeout=left, concurrent=True) is not None

    def search(text: str) -> bool:
        """As written, or else with its accents stored the way that the expression's are."""
        if matches(text):
            return True
        # Normalising the expression instead could move the end of a range.
        for form in ("NFC", "NFD"):
            if unicodedata.is_normalized(form, expression):
                normalized = unicodedata.normalize(form, text)
                return normalized != text and matches(normalized)
        return False

    return search


def _estimate_unrolled_size(expression: str) -> int:
    """About how many items the expression has once its repeats are written out."""
    sizes = [0]  # One for each group that is open.
    last = 0  # The size of the item that a repeat would apply to.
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
