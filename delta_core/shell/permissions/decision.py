"""The answer to "may this action run?"."""

from dataclasses import dataclass, field
from typing import Literal, Self

from delta_core.shell.parse.publishers import Sends
from delta_core.shell.parse.script import ShellCommand
from delta_core.shell.parse.words import Word


@dataclass(frozen=True)
class Publication:
    """One command of a line that publishes, and what it sends."""

    command: ShellCommand
    sends: Sends

    @classmethod
    def without_command(cls, program: str, folder: str, sends: Sends) -> Self:
        """Describe publishing that no command line shows, as by a script or an MCP tool."""
        return cls(ShellCommand((Word(program),), frozenset([folder])), sends)


@dataclass(frozen=True)
class Decision:
    """Whether an action runs, asks or is refused, and what it would do if it ran."""

    verdict: Literal["allow", "ask", "deny"]
    reason: str = ""
    always: list[str] = field(default_factory=list)
    """Rules that would allow the action from now on. Empty if no narrow rule could."""
    changes: bool = True
    """Whether the action may change something. False only when it is known not to."""
    publications: list[Publication] = field(default_factory=list)
    amends: bool = False
    """Whether the action rewrites the last commit."""
    unclear: bool = False
    """Delta can't tell whether it publishes, or whether a deny rule covers it."""

    @property
    def publishes(self) -> bool:
        """Whether it sends work out, as `git push` does."""
        return bool(self.publications)


@dataclass(frozen=True)
class PolicyObjection:
    """One reason why an action can't simply run.

    `deny` refuses it in every mode. `ask` asks the user, except in auto mode, where it runs.
    `doubt` means that Delta can't tell whether it publishes or is denied: it asks too, but auto
    mode refuses it, since nobody would look.
    """

    level: Literal["ask", "doubt", "deny"]
    reason: str = ""
    rule: str | None = None
    """An allow rule that would remove the objection. None if there is none to offer."""
