"""Decides whether a command's output is coloured."""

import os
from typing import TextIO


def takes_colour(stream: TextIO) -> bool:
    """Whether `stream` is a terminal that shows colours, and the user has not turned them off."""
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
