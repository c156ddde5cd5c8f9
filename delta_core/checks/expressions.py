"""Regular expressions from settings, which must never hang a review."""

import re
import time
from collections.abc import Callable

from delta_core.text import composed

MAX_SECONDS = 10.0
"""For all the matching that one check does."""
MAX_REPEATS = 100_000
"""Compiling unrolls repeats, so nested ones can fill the memory before any timeout."""

_PIECES = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{\s*(\d+)[\d,\s]*\}|.", re.S)


def searcher(expression: str, seconds: float = MAX_SECONDS) -> Callable[[str], bool]:
    """A search that raises TimeoutError once its time is used. ValueError on a bad expression."""
    import regex

    if _unrolled_size(expression) > MAX_REPEATS:
        raise ValueError(f"its nested repeats multiply to more than {MAX_REPEATS:,}")
    try:
        pattern = regex.compile(composed(expression))
    except (regex.error, RecursionError, OverflowError, KeyError) as error:
        raise ValueError(str(error)) from error
    deadline = time.monotonic() + seconds

    def search(text: str) -> bool:
        left = deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        return pattern.search(text, timeout=left, concurrent=True) is not None

    # The text as it is counts too, for an expression that looks for combining marks.
    return lambda text: search(text) or (composed(text) != text and search(composed(text)))


def _unrolled_size(expression: str) -> int:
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
