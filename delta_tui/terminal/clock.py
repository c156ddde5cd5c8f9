"""The clock that Textual stamps key presses with. Which one that is depends on the platform."""

from textual.message import Message


def key_clock() -> float:
    return Message().time
