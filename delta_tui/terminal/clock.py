"""The clock that Textual stamps key presses with. Which one that is depends on the platform."""

from textual.message import Message


def read_key_clock() -> float:
    """Return the time now, on a scale that can be compared with a key event's `time`."""
    return Message().time
