"""What every agent's hooks have in common: the events, the answers and how a dialect maps them."""

import json
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from delta_core.shell.parse.forge_tools import writes_to_forge

Moment = Literal["start", "prompt", "before", "after", "compact", "stop", "end"]
"""When a hook fires. `before` and `after` are around a tool call."""
Payload = Mapping[str, Any]

TIMEOUTS: dict[Moment, int] = {
    "start": 60, "prompt": 60, "before": 600, "after": 30, "compact": 60, "stop": 600, "end": 10
}  # fmt: skip
"""In seconds. The hook before a command runs a whole review if the command publishes."""
MAX_TEXT = 9_000
"""Claude Code and Codex cut a hook's text short at about 10,000 characters."""


class Hook(NamedTuple):
    """One entry that the agent's settings need. `matcher` selects tools; empty means all."""

    event: str
    moment: Moment
    matcher: str = ""

    @property
    def timeout(self) -> int:
        """The seconds that the agent must allow it."""
        return TIMEOUTS[self.moment]


class ToolCall(NamedTuple):
    """A command, an edit of the files in `paths`, or a call of another `tool`.

    Only some agents give it an `id`.
    """

    command: str = ""
    paths: tuple[str, ...] = ()
    cwd: str = ""
    id: str = ""
    output: str = ""
    exit_code: int | None = None
    """None means that the agent reported none."""
    failed: bool = False
    tool: str = ""
    """Its name, unless it is the shell or an edit tool."""
    arguments: Payload = {}
    server: str = ""
    """The name, command or address of an MCP tool's server, if the agent reports it."""
    result: Payload = {}

    @property
    def writes_to_forge(self) -> bool:
        """Whether the call publishes to a service such as GitHub, as an MCP tool can."""
        return bool(self.tool) and writes_to_forge(self.tool, self.arguments, server=self.server)


class HookEvent(NamedTuple):
    """One call of a hook, in no agent's dialect."""

    moment: Moment
    session_id: str
    cwd: str
    text: str = ""
    """The user's prompt, or the agent's last message at a stop."""
    call: ToolCall = ToolCall()
    continued: bool = False
    """The agent says that this stop follows one that was blocked."""
    aborted: bool = False
    """The turn was interrupted or failed, so the agent must not be sent back to work."""
    has_jobs: bool = False
    """Something that the agent started goes on running after this stop."""
    awaits_subagents: bool = False
    """This stop is a pause: the agent goes on when its subagents have finished."""
    scheduled: tuple[str, ...] = ()
    """The prompts that the agent's program will send to the agent later."""
    prompt_id: str = ""
    """The same for all events of a turn, if the agent reports it."""
    subagent: str = ""
    """The id of the subagent that caused the event. `session_id` is then its parent's."""
    is_notification: bool = False
    """The prompt is the program's own word that a background task has ended."""

    @property
    def is_call(self) -> bool:
        """Whether the event comes just before or just after a tool call."""
        return self.moment in ("before", "after")

    def list_edited(self) -> list[str]:
        """The absolute paths of the files that the call's edit tool writes."""
        cwd = os.path.join(self.cwd, self.call.cwd)
        return [os.path.normpath(os.path.join(cwd, path)) for path in self.call.paths]


class Answer(NamedTuple):
    """What a hook says. An empty one leaves the agent to go on as it would without Delta."""

    context: str = ""
    """What the model is told along with the prompt, or with a tool's result."""
    objection: str = ""
    """Refuses the command or blocks the stop, and tells the model why."""
    message: str = ""
    """What the user is shown."""


class Dialect(NamedTuple):
    """How one agent speaks to its hooks."""

    name: str
    title: str
    hooks: tuple[Hook, ...]
    read: Callable[[Payload], HookEvent | None]
    """Returns None for an event that is none of Delta's business."""
    write: Callable[[Moment, Answer], list[dict[str, Any]]]
    """Returns the JSON objects to print, one a line."""
    rule_tools: tuple[str, ...]
    """The tools in `rule_sources.SOURCES` whose files the agent reads by itself."""
    context_moment: Moment = "prompt"
    """The hook whose answer can carry context."""
    max_blocks: int | None = None
    """How many stops in a row the agent lets a hook block. None means no limit."""
    fallback_rules: str = ""
    """A file of rules that the agent reads if the project has none of its own kind."""
    hears_after_compacting: bool = False
    """The answer to a compaction can carry context."""


def find_moment(hooks: tuple[Hook, ...], event: str) -> Moment | None:
    """The moment of the event with this name. None means that Delta has no hook for it."""
    return next((hook.moment for hook in hooks if hook.event == event), None)


def get_text(payload: Payload, *keys: str) -> str:
    """The first of these fields that holds text, or "" if none does."""
    for value in map(payload.get, keys):
        if value and isinstance(value, str):
            return value
    return ""


def get_object(payload: Payload, *keys: str) -> Payload:
    """The first of these fields that holds an object, which some agents send as JSON text."""
    for value in map(payload.get, keys):
        try:
            value = json.loads(value) if isinstance(value, str) else value
        except (ValueError, RecursionError):
            continue
        if isinstance(value, dict):
            return value
    return {}


def list_objects(payload: Payload, *keys: str) -> list[Payload]:
    """The objects in the first of these fields that holds a list."""
    for value in map(payload.get, keys):
        if isinstance(value, list):
            return [item for item in value if isinstance(item, dict)]
    return []


def get_exit_code(result: Payload, text: str = "", pattern: str = "") -> int | None:
    """The exit code in a tool's result, or else in the group of `pattern` in its text."""
    for key in ("exit_code", "exitCode"):
        if type(code := result.get(key)) is int:
            return code
    found = re.search(pattern, text) if pattern else None
    return int(found[1]) if found else None


def list_patched_files(patch: str) -> tuple[str, ...]:
    """The files that a patch in the format of OpenAI's `apply_patch` tool writes."""
    return tuple(re.findall(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", patch))


def drop_empty(**fields: object) -> list[dict[str, Any]]:
    """One object with the fields that hold something, or no object if none does."""
    kept = {key: value for key, value in fields.items() if value}
    return [kept] if kept else []
