"""Finds and lists what could come next in the prompt: a command, its argument, or an @file."""

import heapq
import re
from collections.abc import Sequence
from typing import NamedTuple

from textual.content import Content
from textual.widgets import Static

from delta_core.conversation.slash_commands import CommandRegistry
from delta_tui.render.lines import FAINT, KEY, MUTED, assemble, fit, shade

MOST_FILES = 50
_SHOWN = 7
_NAME_WIDTH = 24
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
        return [Suggestion(f"@{query}", f"@{_quote(path)}") for path in _match_files(query, files)]
    if not before_cursor.startswith("/"):
        return []
    name, space, word = before_cursor[1:].partition(" ")
    if not space:
        return _suggest_commands(name, commands)
    command = commands.find(name)
    words = command.words if command and word else ()
    return [Suggestion(word, option) for option in words if option.startswith(word)]


def _suggest_commands(start: str, commands: CommandRegistry) -> list[Suggestion]:
    suggestions = []
    # An exact match goes first, or Enter after `/plan` would run `/planning`.
    for command in sorted(commands, key=lambda one: one.name != start):
        if command.name.startswith(start):
            typed, text, is_complete = f"/{start}", f"/{command.name}", not command.needs_arguments
            suggestions.append(Suggestion(typed, text, command.usage, command.help, is_complete))
    return suggestions


def _quote(path: str) -> str:
    return f'"{path}"' if " " in path else path


def _match_files(query: str, files: Sequence[str]) -> list[str]:
    """List the paths that hold `query`, with file names that start with it first."""
    query = query.lower()

    def rank(path: str) -> tuple[bool, bool, int, str]:
        lower = path.lower()
        return lower != query, not lower.rpartition("/")[2].startswith(query), len(path), path

    return heapq.nsmallest(MOST_FILES, (path for path in files if query in path.lower()), key=rank)


class Completions(Static):
    """The list of suggestions above the prompt, with one selected. It never takes the focus."""

    def __init__(self) -> None:
        super().__init__()
        self._suggestions: list[Suggestion] = []
        self._index = 0

    @property
    def current(self) -> Suggestion | None:
        """The selected suggestion, or None if there are none."""
        return self._suggestions[self._index] if self._suggestions else None

    def offer(self, suggestions: list[Suggestion]) -> None:
        """Show these suggestions. With none, the list is hidden."""
        if suggestions != self._suggestions:
            self._suggestions, self._index = suggestions, 0
            self.display = bool(suggestions)
            self.refresh(layout=True)

    def move(self, step: int) -> None:
        """Select the next suggestion, or with -1 the one before."""
        self._index = (self._index + step) % len(self._suggestions)
        self.refresh()

    def get_content_height(self, *_: object, **__: object) -> int:
        return min(len(self._suggestions), _SHOWN)

    def render(self) -> Content:
        first, width, lines = max(self._index - _SHOWN + 1, 0), self.size.width, []
        for suggestion in self._suggestions[first : first + _SHOWN]:
            chosen = suggestion is self.current
            cursor, style = ("▌", KEY) if chosen else (" ", "")
            name = assemble((suggestion.text, style), (f" {suggestion.usage}", FAINT))
            gap = " " * max(_NAME_WIDTH - name.cell_length, 1)
            line = fit(assemble(cursor, name, gap, (suggestion.help, MUTED)), width)
            lines += shade([line], width, "$panel") if chosen else [line]
        return Content("\n").join(lines)
