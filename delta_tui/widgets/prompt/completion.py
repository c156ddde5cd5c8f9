"""What could come next in the prompt: a slash command, its first argument, or an @file."""

import heapq
import re
from collections.abc import Sequence
from typing import NamedTuple

from delta_core.conversation.slash_commands import CommandRegistry

MOST_FILES = 50
_MENTION = re.compile(r"(?:^|\s)@(\S*)\Z")


class Suggestion(NamedTuple):
    """One way to complete what the user has typed."""

    typed: str
    """The end of the text, which it replaces."""
    text: str
    usage: str = ""
    help: str = ""
    complete: bool = False
    """Nothing more needs typing, so Enter can send it."""


def find_mention(before_cursor: str) -> str | None:
    """Return what follows the @ of a file name being typed, or None if there is none."""
    found = _MENTION.search(before_cursor[-500:])
    return found[1] if found else None


def suggest(
    before_cursor: str, commands: CommandRegistry, files: Sequence[str]
) -> list[Suggestion]:
    """List the completions for the text before the cursor, best first."""
    if (query := find_mention(before_cursor)) is not None:
        paths = (f'"{path}"' if " " in path else path for path in _match_files(query, files))
        return [Suggestion(f"@{query}", f"@{path}") for path in paths]
    if not before_cursor.startswith("/"):
        return []
    name, space, word = before_cursor[1:].partition(" ")
    if not space:
        # An exact match goes first, or Enter after `/plan` would run `/planning`.
        return [
            Suggestion(before_cursor, f"/{c.name}", c.usage, c.help, not c.needs_arguments)
            for c in sorted(commands, key=lambda command: command.name != name)
            if c.name.startswith(name)
        ]
    command = commands.find(name)
    words = command.words if command and word else ()
    return [Suggestion(word, option) for option in words if option.startswith(word)]


def _match_files(query: str, files: Sequence[str]) -> list[str]:
    query = query.lower()

    def rank(path: str) -> tuple[bool, bool, int, str]:
        lower = path.lower()
        return lower != query, not lower.rpartition("/")[2].startswith(query), len(path), path

    return heapq.nsmallest(MOST_FILES, (path for path in files if query in path.lower()), key=rank)
