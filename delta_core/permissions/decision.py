"""The answer to "may this action run?"."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Decision:
    verdict: Literal["allow", "ask", "deny"]
    reason: str = ""
    always: list[str] = field(default_factory=list)
    """Rules that would allow the action from now on. Empty if no narrow rule could."""
    changes: bool = True
    """False promises that the action changes nothing."""
    publishes: bool = False
    amends: bool = False
    """It rewrites the last commit."""


@dataclass(frozen=True)
class Objection:
    """One reason why an action can't simply run.

    `ask` is waved through in auto mode. `doubt` asks, and is refused in auto mode, where nobody
    would look.
    """

    level: Literal["ask", "doubt", "deny"]
    reason: str = ""
    rule: str | None = None
    """An allow rule that would remove it."""
