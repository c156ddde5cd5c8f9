"""A tool call has two halves: saying what it would do, then, once allowed, doing it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from delta_core.base.record import Record
from delta_core.base.schema.command_result import PipedCommand

ToolKind = Literal["read", "search", "edit", "execute", "fetch", "other"]
OnOutput = Callable[[str], None]


class Edit(Record):
    """A file's text before and after a call."""

    path: str
    old: str | None
    """None for a new file."""
    new: str


class Action(Record):
    """What a call would do: all that permissions and front ends know of it."""

    tool: str
    kind: ToolKind
    """`other` touches nothing. `execute` without a command is an outside tool, such as MCP's."""
    title: str
    paths: list[str] = []
    """Absolute paths that are read or written."""
    command: str | None = None
    stdin: str | None = None
    """What a command is sent, or an outside tool's arguments."""
    cwd: str | None = None
    edit: Edit | None = None
    url: str | None = None
    """What a `fetch` call reads."""
    publishes: bool | None = None
    """Whether an MCP tool writes to a forge. None where Delta doesn't run the server itself."""

    @property
    def script(self) -> str:
        """All that an `execute` call runs."""
        return "\n".join(filter(None, (self.command or self.title, self.stdin)))


@dataclass(frozen=True)
class Image:
    """A picture that comes with a request, or from a call."""

    media_type: str
    data: str
    """Base64."""


@dataclass(frozen=True)
class Outcome:
    """What came of a call."""

    text: str
    """What the model is told."""
    failed: bool = False
    exit_code: int | None = None
    piped: Sequence[PipedCommand] = ()
    images: Sequence[Image] = ()
    next_call: "Call | None" = None
    """The rest of the work, if that needs a permission of its own, as a redirect does."""
    refused_because: str = ""
    """Why the call was not run, without the advice for the model. Empty if it ran."""


@dataclass(frozen=True)
class Call:
    """A described call, and the function that carries it out."""

    action: Action
    run: Callable[[OnOutput], Awaitable[Outcome]]


class ToolError(Exception):
    """A call that cannot be made. The message tells the agent why, and what to do instead."""


class Tool(Protocol):
    """Something that the built-in agent can call."""

    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str: ...

    @property
    def input_schema(self) -> dict[str, Any]: ...

    async def prepare(self, arguments: Mapping[str, Any]) -> Call:
        """Describes the call, changing nothing. Raises `ToolError`, as `Call.run` may."""
