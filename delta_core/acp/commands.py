"""The slash commands that a client offers. Each is one call on the conversation."""

from acp import schema

from delta_core.base.text import parse_dollars
from delta_core.conversation import Conversation
from delta_core.errors import UsageError
from delta_core.events import Notice, Result

_COMMANDS = {
    "retry": ("Go on with the last request from where it stopped", ""),
    "review": ("Review the pending change, or else the working tree", ""),
    "waive": ("Waive a rule for the pending change", "RULE REASON"),
    "undo": ("Revert the last request's change", ""),
    "compact": ("Summarise the conversation to free up context", ""),
    "budget": ("Set the most that this conversation may cost", "DOLLARS"),
}


def available() -> schema.AvailableCommandsUpdate:
    return schema.AvailableCommandsUpdate(
        available_commands=[
            schema.AvailableCommand.model_validate(
                {"name": name, "description": text, "input": {"hint": hint} if hint else None}
            )
            for name, (text, hint) in _COMMANDS.items()
        ]
    )


def is_command(text: str) -> bool:
    """Other text that starts with a slash, such as a path, is a request."""
    return text.startswith("/") and text.split()[0][1:] in _COMMANDS


async def run(conversation: Conversation, text: str) -> Result | Notice | None:
    """A result has been shown already. A notice is for the caller to show."""
    match text[1:].split(maxsplit=2):
        case ["retry"]:
            return await conversation.retry()
        case ["review"]:
            return await conversation.review()
        case ["waive", rule, reason]:
            conversation.waive(rule, reason)
        case ["undo"]:
            await conversation.undo()
        case ["compact"]:
            await conversation.compact()
        case ["budget", amount]:
            conversation.set_budget(limit := parse_dollars(amount))
            return Notice(text=f"The budget is ${limit:.2f}.")
        case [name, *_]:
            usage = f"/{name} {_COMMANDS[name][1]}".strip()
            raise UsageError(f"That is not how /{name} is used.", f"Write: {usage}")
    return None
