"""How commands print: messages on stderr, JSON on stdout, colour, and text cut to a width."""

import json
import os
import sys
from typing import TextIO

from delta_core.base.text import escape_for_stream

RED, GREEN, YELLOW, CYAN, BOLD, PLAIN = "31", "32", "33", "36", "1", ""


def say(text: str, end: str = "\n") -> None:
    """Print to stderr as plain text, which keeps stdout for the result."""
    print(escape_for_stream(text, sys.stderr), end=end, file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    """Print JSON in which a CI runner finds no command. It parses to exactly `value`."""
    # Both can only stand inside a string, where the escape means the same bracket.
    print(json.dumps(value, indent=2).replace("##[", "##\\u005b").replace("##vso[", "##vso\\u005b"))


def paint(text: str, colour: str, stream: TextIO) -> str:
    """Colour text, if `stream` is a terminal with colours and the user has not turned them off."""
    is_turned_off = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    if not colour or is_turned_off or not stream.isatty():
        return text
    return f"\x1b[{colour}m{text}\x1b[0m"


def measure_width(text: str) -> int:
    """Return how many columns of a terminal a line of text takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # late, to keep a commit hook quick

    return cell_len(text)


def shorten(text: str, width: int) -> str:
    """Cut text to `width` columns of a terminal, and mark a cut with an ellipsis."""
    if measure_width(text) <= width:
        return text
    from rich.cells import set_cell_size

    return set_cell_size(text, width - 1) + "…"
