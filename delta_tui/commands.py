"""The slash commands. Completion, the palette and the help screen all read this table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, NamedTuple

if TYPE_CHECKING:
    from delta_core.settings import PermissionMode


class Command(NamedTuple):
    name: str
    help: str
    usage: str = ""
    """Its arguments. Optional ones are in brackets."""
    words: tuple[str, ...] = ()
    """Completions for the first argument."""

    @property
    def needs_arguments(self) -> bool:
        return bool(self.usage) and not self.usage.startswith("[")


MODES: dict[PermissionMode, str] = {
    "strict": "Every tool call asks.",
    "ask": "Edits and commands ask.",
    "edits": "Only commands ask.",
    "auto": "Nothing asks. Deny rules and the publish gate still hold.",
}
ROLES: Final = ("agent", "reviewer", "fast")

COMMANDS = {
    command.name: command
    for command in (
        Command("help", "Keys and commands"),
        Command("new", "Start a new conversation"),
        Command("resume", "Pick an earlier conversation", "[ID]"),
        Command("diff", "The whole change, with its findings"),
        Command("review", "Review the pending change, or the working tree"),
        Command("rules", "Search the rules, with their checks and record", "[TEXT]"),
        Command("undo", "Preview, then revert the last request's change"),
        Command("waive", "Waive a rule for this request", "RULE REASON"),
        Command("retry", "Go on with the last request from where it stopped"),
        Command("suggest", "Draft executable checks from the rules"),
        Command("compact", "Summarise the conversation to free up context"),
        Command("model", "Show or change the models", "[ROLE] [NAME]", ROLES),
        Command("permissions", "Change the mode, or remove saved rules", "[MODE]", tuple(MODES)),
        Command("cost", "Tokens, cache use and dollars by stage"),
        Command("budget", "Show or set the spending limit", "[USD|off]", ("off",)),
        Command("theme", "Change the colours", "[NAME]"),
        Command("copy", "Copy the last reply or command", "[command]", ("command",)),
        Command("demo", "Watch a demo that needs no key"),
        Command("quit", "Leave Delta"),
    )
}


def parse(text: str) -> tuple[str, str] | None:
    """The name and arguments, unless the text is a message, such as one that starts with a path."""
    first, *rest = text.split(maxsplit=1) or [""]
    if first.startswith("/") and first[1:].isalpha():
        return first[1:].lower(), "".join(rest).strip()
    return None
