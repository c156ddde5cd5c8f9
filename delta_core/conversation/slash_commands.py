"""The built-in slash commands, in the order of the help. To add one, add an entry to `COMMANDS`.

The app reads this module for its first frame, so it must not import the pipeline.
"""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Final, Literal, NamedTuple, Protocol

from delta_core.base.text import format_dollars, parse_dollars
from delta_core.errors import UsageError

if TYPE_CHECKING:
    from pathlib import Path

    from delta_core.base.schema.rulebook import Rulebook
    from delta_core.events import Result
    from delta_core.settings import Planning, Settings

COMMAND_NAME: Final = re.compile(r"\w[\w.:-]{0,63}")
ALIASES: Final = {"exit": "quit", "clear": "new"}
"""Other names that the app takes for its commands."""
_LONGEST_HELP: Final = 120
_PRECEDENT = re.compile(r"(\S+)((?:\s+--files\s+\S+)*)\s+(?!--files\b)(\S.*)", re.DOTALL)
_ROLES: Final = ("agent", "reviewer", "fast")
_PLANNING: Final[dict[Planning, str]] = {
    "always": "Every change gets a plan.",
    "auto": "Small edits and follow-ups get no plan. Their work is still reviewed.",
}


class CommandTarget(Protocol):
    """The part of `Conversation` that slash commands use."""

    @property
    def id(self) -> str: ...
    @property
    def settings(self) -> Settings: ...
    @property
    def rulebook(self) -> Rulebook: ...
    async def send(self, text: str) -> Result: ...
    async def review(self) -> Result: ...
    async def retry(self) -> Result: ...
    async def undo(self) -> None: ...
    async def redo(self) -> None: ...
    async def compact(self) -> None: ...
    async def suggest_checks(self) -> None: ...
    async def draft_guidelines(self) -> Result: ...
    async def describe_context(self) -> str: ...
    async def describe_mcp_servers(self) -> str: ...
    async def export(self, path: str) -> Path: ...
    def waive(self, rule_id: str, reason: str) -> None: ...
    async def defer(self, rule_ids: Sequence[str] = ()) -> Result | None: ...
    async def set_precedent(self, rule_id: str, reason: str, files: Sequence[str] = ()) -> None: ...
    async def save_finding(self, rule_id: str, why: str, *, violates: bool) -> None: ...
    def set_model(self, role: Literal["agent", "reviewer", "fast"], name: str) -> None: ...
    def set_planning(self, planning: Planning) -> None: ...
    def set_budget(self, usd: float | None) -> None: ...


class Command(NamedTuple):
    """One slash command: how it is listed and completed, and what it does."""

    name: str
    help: str
    usage: str = ""
    """Its arguments. Optional ones are in brackets."""
    words: tuple[str, ...] = ()
    """Completions for the first argument."""
    handler: Callable[[CommandTarget, str], Awaitable[Result | str | None]] | None = None
    """None for a command that only the app has, and carries out itself."""
    runs: Literal["at_once", "in_turn", "when_idle"] = "at_once"
    """While Delta is working, the command runs anyway, waits for its turn, or is refused."""
    steerable: bool = False
    """The agent works during the command, and reads any message that the user sends meanwhile."""
    in_scripts: bool = False
    """`delta run` carries it out too."""
    custom: bool = False
    """It comes from a file. `Conversation.send` expands it, so a line with it is a request."""

    @property
    def needs_arguments(self) -> bool:
        # A file's hint is in brackets even where its arguments are needed.
        return bool(self.usage) and (self.custom or not self.usage.startswith("["))

    async def run(self, conversation: CommandTarget, arguments: str) -> Result | str | None:
        """Carry out the command. Text that it returns is for the caller to show to the user.

        A `Result` has been shown already, and None means that there is nothing to add.
        """
        assert self.handler
        self.check_arguments(arguments)
        return await self.handler(conversation, arguments)

    def check_arguments(self, arguments: str) -> None:
        """Raise a `UsageError` if there are arguments and the command takes none."""
        if arguments and not (self.usage or self.custom):
            raise UsageError(
                f"/{self.name} takes no arguments.",
                f"Write it alone, or start with //{self.name} to send a message.",
            )


class CommandRegistry:
    """The commands of one front end, in the order of its help."""

    def __init__(self, commands: Iterable[Command] | None = None) -> None:
        """With None, it starts with the commands that every front end has."""
        shared = (command for command in COMMANDS if command.handler)
        self._commands = list(shared if commands is None else commands)

    def __iter__(self) -> Iterator[Command]:
        return iter(self._commands)

    def find(self, name: str) -> Command | None:
        """Return the command of that name, or None if there is none."""
        return next((command for command in self if command.name == name), None)

    def add(self, command: Command) -> None:
        """Add a command. Raises ValueError if its name is taken."""
        if self.find(command.name):
            raise ValueError(f"There is already a command /{command.name}.")
        self._commands.append(command)

    def set_custom(self, commands: Iterable[Command]) -> None:
        """Replace the commands that come from files. They are last, so a built-in one wins."""
        self._commands = [*(known for known in self if not known.custom), *commands]


def make_custom_command(name: str, description: str, hint: str) -> Command:
    """Return the command for a skill or a command file, whose arguments `hint` describes."""
    cut = len(description) > _LONGEST_HELP
    return Command(
        name,
        f"{description[: _LONGEST_HELP - 1].rstrip()}…" if cut else description,
        hint,
        handler=lambda conversation, arguments: conversation.send(f"/{name} {arguments}".strip()),
        runs="in_turn",
        steerable=True,
        custom=True,
    )


def parse_command(text: str) -> tuple[str, str] | None:
    """Split a line into a command's name and arguments.

    None means that the line is a message, such as one that starts with a path.
    """
    first, *rest = text.split(maxsplit=1) or [""]
    if first.startswith("/") and COMMAND_NAME.fullmatch(first[1:]):
        return first[1:].lower(), "".join(rest).strip()
    return None


def unescape_message(text: str) -> str:
    """Drop the extra slash by which `//review is slow` is a message and not a command."""
    return text[1:] if text.startswith("//") and parse_command(text[1:]) else text


async def _export(conversation: CommandTarget, path: str) -> str:
    return f"Exported the conversation to {await conversation.export(path)}"


async def _waive(conversation: CommandTarget, arguments: str) -> None:
    from delta_core.review.rules.lookup import parse_waiver  # not needed for the first frame

    rule_ids, reason = parse_waiver(conversation.rulebook, arguments)
    for rule_id in rule_ids:
        conversation.waive(rule_id, reason)


def split_ids(arguments: str) -> list[str]:
    """Split the arguments of /later into rules' ids, which commas may part."""
    return arguments.replace(",", " ").split()


def parse_precedent(arguments: str) -> tuple[str, str, list[str]]:
    """Split the arguments of /never into a rule's id, a reason and globs for its files."""
    if found := _PRECEDENT.fullmatch(arguments):
        globs = [glob.strip("'\"") for glob in found[2].split()[1::2]]
        return found[1].removesuffix(":"), found[3], globs
    raise UsageError(
        "A precedent needs a rule and a reason.", "Write: /never RULE [--files GLOB] REASON"
    )


async def _save_finding(name: str, conversation: CommandTarget, arguments: str) -> None:
    match arguments.split(maxsplit=1):
        case [rule_id, why]:
            violates = name == "confirm"
            await conversation.save_finding(rule_id.removesuffix(":"), why, violates=violates)
        case _:
            raise UsageError("A case needs a rule and a reason.", f"Write: /{name} RULE REASON")


async def _choose_model(conversation: CommandTarget, arguments: str) -> str:
    words = arguments.split()
    if len(words) == 1 and words[0] not in _ROLES:
        words.insert(0, "agent")
    if len(words) == 2 and (role := next((r for r in _ROLES if r == words[0]), None)):
        conversation.set_model(role, words[1])
    elif words:
        raise UsageError("Write /model NAME for the agent, or /model reviewer|fast NAME.")
    models = (f"{role} {getattr(conversation.settings.models, role)}" for role in _ROLES)
    hint = "" if words else " /model ROLE NAME changes one."
    return f"Models: {', '.join(models)}.{hint}"


async def _switch_planning(conversation: CommandTarget, wanted: str) -> str:
    wanted = wanted or ("auto" if conversation.settings.planning == "always" else "always")
    if wanted not in _PLANNING:
        raise UsageError(f"There is no planning mode {wanted!r}.", "Write: /planning always|auto")
    conversation.set_planning(wanted)
    if wanted == "auto" and conversation.settings.plan_approval:
        return "Planning: auto. While plan approval is on, every change still gets a plan."
    return f"Planning: {wanted}. {_PLANNING[wanted]}"


async def _set_budget(conversation: CommandTarget, amount: str) -> str:
    if amount:
        conversation.set_budget(None if amount == "off" else parse_dollars(amount))
    if (limit := conversation.settings.max_cost) is None:
        return "There is no budget. /budget 5 sets one of $5."
    origin = ", from the settings" if amount == "off" else ""
    return f"The budget is {format_dollars(limit)}{origin}."


COMMANDS: Final = (
    Command("help", "Keys and commands"),
    Command("new", "Start a new conversation"),
    Command("resume", "Pick an earlier conversation", "[ID]"),
    Command("diff", "The whole change, with its findings", "[RULE]"),
    Command(
        "review",
        "Review the pending change, or the working tree",
        handler=lambda conversation, _: conversation.review(),
        runs="in_turn",
    ),
    Command("rules", "Search the rules, with their checks and record", "[TEXT]"),
    Command(
        "undo",
        "Show the diff, then take back one request",
        handler=lambda conversation, _: conversation.undo(),
        runs="when_idle",
    ),
    Command(
        "redo",
        "Bring back what was last undone",
        handler=lambda conversation, _: conversation.redo(),
        runs="when_idle",
    ),
    Command(
        "later",
        "Put off what fails until publishing",
        "[RULE...]",
        handler=lambda conversation, text: conversation.defer(split_ids(text)),
        steerable=True,
        in_scripts=True,
    ),
    Command("waive", "Waive rules for this change", "RULE... REASON", handler=_waive),
    Command(
        "never",
        "Waive it, and save that this is never a violation",
        "RULE REASON",
        handler=lambda conversation, text: conversation.set_precedent(*parse_precedent(text)),
    ),
    Command(
        "confirm",
        "Save a finding for delta eval, as right",
        "RULE REASON",
        handler=partial(_save_finding, "confirm"),
    ),
    Command(
        "dismiss",
        "Save a finding for delta eval, as a false alarm",
        "RULE REASON",
        handler=partial(_save_finding, "dismiss"),
    ),
    Command(
        "retry",
        "Go on with the last request from where it stopped",
        handler=lambda conversation, _: conversation.retry(),
        runs="in_turn",
        steerable=True,
    ),
    Command(
        "init",
        "Draft an AGENTS.md from the repository",
        handler=lambda conversation, _: conversation.draft_guidelines(),
        runs="in_turn",
        steerable=True,
        in_scripts=True,
    ),
    Command(
        "suggest",
        "Draft executable checks from the rules",
        handler=lambda conversation, _: conversation.suggest_checks(),
        runs="in_turn",
    ),
    Command(
        "compact",
        "Summarise the conversation to free up context",
        handler=lambda conversation, _: conversation.compact(),
        runs="in_turn",
    ),
    Command(
        "context",
        "Show what fills the agent's context",
        handler=lambda conversation, _: conversation.describe_context(),
        in_scripts=True,
    ),
    Command(
        "mcp",
        "Show the MCP servers and their tools",
        handler=lambda conversation, _: conversation.describe_mcp_servers(),
        in_scripts=True,
    ),
    Command(
        "export",
        "Save the conversation as Markdown",
        "[PATH]",
        handler=_export,
        runs="in_turn",
        in_scripts=True,
    ),
    Command("model", "Show or change the models", "[ROLE] [NAME]", _ROLES, _choose_model),
    Command(
        "planning",
        "Plan every change, or only larger ones",
        "[always|auto]",
        (*_PLANNING,),
        _switch_planning,
    ),
    Command(
        "permissions",
        "Change the mode, or remove saved rules",
        "[MODE]",
        ("strict", "ask", "edits", "auto"),
    ),
    Command("cost", "Tokens, cache use and dollars by stage"),
    Command("budget", "Show or set the spending limit", "[USD|off]", ("off",), _set_budget),
    Command("panes", "Hide or show the side panes"),
    Command("theme", "Change the colours", "[NAME]"),
    Command("copy", "Copy the last reply or command", "[command]", ("command",)),
    Command("demo", "Watch a demo that needs no key"),
    Command("quit", "Leave Delta"),
)
RESERVED_NAMES: Final = frozenset({*ALIASES, *(command.name for command in COMMANDS)})
"""No file's command gets one of these names, so that it has the same name in every front end."""
