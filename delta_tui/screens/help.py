"""The keys and commands."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from textual.app import ComposeResult

from delta_core import __version__
from delta_core.conversation.slash_commands import CommandRegistry
from delta_tui.render.lines import FAINT, KEY, assemble
from delta_tui.render.row import Row
from delta_tui.screens.view import View
from delta_tui.state import ViewState
from delta_tui.widgets.page import Page

_COLUMN = 26
_KEYS = {
    "Prompt": (
        ("Enter", "Send. While the agent works, it reads this next"),
        ("Ctrl+J, Shift+Enter", "New line"),
        ("↑ ↓", "Earlier prompts"),
        ("@file  !command", "Name a file or image; run a command in the shell"),
        ("//text", "Send a message that starts with a slash"),
        ("Ctrl+G", "Edit the prompt in $EDITOR"),
        ("Esc", "Interrupt"),
        ("Shift+Tab", "Next mode: ask, edits, plan approval"),
        ("Ctrl+C", "Copy the selection, clear the prompt, or interrupt"),
        ("PgUp PgDn", "Scroll the conversation, or a long request"),
        ("Ctrl+P  Ctrl+Q", "Command palette; quit"),
    ),
    "Permission requests": (
        ("y  a  n", "Once; always, saving the rule shown; refuse"),
        ("e", "Allow all ordinary edits in this conversation"),
        ("r", "Refuse, and tell the agent why"),
    ),
    "Questions about rules": (
        ("l", "Later: put the rules off until publishing"),
        ("w", "Waive the rules for this change, and say why"),
    ),
    "Panes": (
        ("Tab", "Next pane. Typing returns to the prompt"),
        ("Ctrl+T", "Hide or show the panes"),
        ("Enter", "Open a call, a section or the YAML; go to a finding"),
        ("Ctrl+O  Ctrl+C", "Zoom; copy the entry"),
    ),
}
_WATCH_KEYS = {
    "Watching": (
        ("Ctrl+N", "Next session. It stays on screen until it ends"),
        ("F2, then n and w", "The diff; go to a finding, and waive its rule"),
        ("Ctrl+P  Ctrl+Q", "Command palette; quit, which leaves the agent running"),
    ),
    "Panes": _KEYS["Panes"],
}


class HelpView(View):
    """The page that /help opens."""

    def __init__(self, state: ViewState, commands: CommandRegistry) -> None:
        super().__init__(state, "Help", f"Delta {__version__}")
        self._commands = commands

    def compose_body(self) -> ComposeResult:
        yield Page(_build_rows(self._commands, watching=self.state.watching))


def _build_rows(commands: CommandRegistry, *, watching: bool) -> Iterator[Row]:
    for custom, group in groupby(commands, key=lambda command: command.custom):
        heading = "Custom commands and skills" if custom else "Commands"
        yield Row.of((heading, "bold"), gap=custom)
        for command in group:
            name = assemble((f"  /{command.name}", KEY), (f" {command.usage}", FAINT))
            if name.cell_length >= _COLUMN:
                yield Row.of(name)
                name = assemble()
            yield Row.of(command.help, prefix=name.truncate(_COLUMN, pad=True))
    for title, keys in (_WATCH_KEYS if watching else _KEYS).items():
        yield Row.of((title, "bold"), gap=True)
        for key, meaning in keys:
            yield Row.of(meaning, prefix=(f"  {key}".ljust(_COLUMN), KEY))
