"""Reads a whole journal, for tests that look at what was stored."""

from typing import NamedTuple

from delta_core.conversation.journal import history, journal
from delta_core.conversation.journal.codec import Codec


class Contents(NamedTuple):
    entries: list
    damaged: int


def read_journal(path):
    codec = Codec()
    entries = list(codec.read(journal.lines(path)))
    return Contents(entries, codec.damaged)


def read_sole_conversation(root):
    """The events of a project that has exactly one conversation."""
    [summary] = history.list_conversations(root)
    return history.events(root, summary.id)
