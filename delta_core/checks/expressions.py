"""Regular expressions from settings, which must never hang a review."""

import time
from collections.abc import Callable

MAX_SECONDS = 10.0
"""For all the matching that one check does."""


def searcher(expression: str, seconds: float = MAX_SECONDS) -> Callable[[str], bool]:
    """A search that raises TimeoutError once its time is used. ValueError on a bad expression."""
    import regex

    try:
        pattern = regex.compile(expression)
    except (regex.error, RecursionError, OverflowError, KeyError) as error:
        raise ValueError(str(error)) from error
    deadline = time.monotonic() + seconds

    def search(text: str) -> bool:
        left = deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        return pattern.search(text, timeout=left, concurrent=True) is not None

    return search
