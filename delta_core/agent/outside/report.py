"""What an outside agent has said about one tool call, and the `Action` that it amounts to."""

import json
import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acp import schema

from delta_core.base.schema.tool_calls import Action, Edit, Outcome, ToolKind
from delta_core.base.text import replace_surrogates
from delta_core.shell.parse.forge_tools import writes_to_forge

CallUpdate = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate

# ACP leaves a call's raw input and output to each agent. These are the spellings in use.
_COMMAND_KEYS = ("command", "cmd")
_FOLDER_KEYS = ("workdir", "cwd", "dir_path", "directory")
_PATH_KEYS = (
    "path", "file_path", "filePath", "filepath", "absolute_path", "notebook_path", "old_path",
    "new_path", "source", "destination",
)  # fmt: skip
_EXIT_KEYS = ("exit_code", "exitCode", "exit", "returncode")
_OUTPUT_KEYS = ("output", "aggregated_output", "formatted_output", "stdout", "stderr", "error")
# Some agents show an MCP tool as `server_tool`, or as `tool_name (server MCP Server)`.
_BARE_MCP_NAME = re.compile(r"[\w-]*_[\w-]*( \(.*\))?")


@dataclass
class CallReport:
    """Everything that an agent has said about one tool call so far.

    Each update carries only what changed, and a permission request often carries even less, so
    Delta merges them before it judges the call.
    """

    title: str = ""
    name: str = ""
    kind: str = "other"
    status: str = "pending"
    arguments: dict[str, Any] = field(default_factory=dict)
    locations: list[str] = field(default_factory=list)
    diffs: list[schema.FileEditToolCallContent] = field(default_factory=list)
    text: str = ""
    raw_output: Any = None

    def merge(self, update: CallUpdate) -> None:
        """Take the fields that `update` sets, and keep the others."""
        self.title = update.title or self.title
        self.name = update.name or self.name
        self.status = update.status or self.status
        self.raw_output = update.raw_output or self.raw_output
        if update.kind and update.kind != "other":
            self.kind = update.kind
        self.arguments |= _parse_arguments(update.raw_input)
        self.locations = [place.path for place in update.locations or []] or self.locations
        diffs, texts = [], []
        for item in update.content or []:
            match item:
                case schema.FileEditToolCallContent():
                    diffs.append(item)
                case schema.ContentToolCallContent(content=schema.TextContentBlock(text=text)):
                    texts.append(text)
        self.diffs = diffs or self.diffs
        self.text = "\n".join(texts) or self.text

    @property
    def has_arguments(self) -> bool:
        """Whether the arguments have arrived. Agents announce a call before they have them."""
        if self.kind == "execute":
            return bool(self._find_command())
        return bool(self.arguments or self.locations or self.diffs)

    def describe_action(self, work_dir: Path, *, asking: bool) -> Action:
        """Describe the call as an `Action` for the permission rules.

        `asking` says that the agent requested permission. An unrecognised call then counts as
        running a program, so that it is not taken to be harmless.
        """
        folders = self._find_strings(_FOLDER_KEYS) or ["."]
        folder = _make_absolute(folders[0], work_dir)
        named = [
            *self.locations,
            *(diff.path for diff in self.diffs),
            *self._find_strings(_PATH_KEYS),
        ]
        paths = list(dict.fromkeys(_make_absolute(path, work_dir) for path in named))
        kind = self._classify(asking=asking, has_paths=bool(paths))
        title = replace_surrogates(self.title or self.name or self.kind)
        action = Action(
            tool=self._find_mcp_name() or self.name or self.kind, kind=kind, title=title
        )
        if kind == "execute":
            # With no command in the input, the title is the only sign of a push or a banned flag.
            titled = self.kind == "execute" and self.title and not self._find_mcp_name()
            fallback = title.strip("`") if titled else None
            action.command, action.cwd = self._find_command() or fallback, folder
            if not action.command and self.arguments:
                action.stdin = replace_surrogates(json.dumps(self.arguments, ensure_ascii=False))
        elif kind != "other":
            action.paths = paths or ([folder] if kind == "search" else [])
            if paths and title.isidentifier():  # only the tool's name
                action.title = f"{title} {replace_surrogates(os.path.relpath(paths[0], work_dir))}"
        if self.diffs:
            diff = self.diffs[0]
            path = _make_absolute(diff.path, work_dir)
            action.edit = Edit(path=path, old=diff.old_text, new=diff.new_text)
        return action

    @property
    def todos(self) -> list[tuple[str, str]]:
        """The title and status of each to-do item, for agents that list them in a tool's input."""
        items = self.arguments.get("todos")
        if not isinstance(items, list):
            return []
        items = [item for item in items if isinstance(item, dict)]
        return [(str(item.get("content")), str(item.get("status"))) for item in items]

    @property
    def publishes(self) -> bool:
        """Whether the call is one of an MCP tool that writes to a forge such as GitHub."""
        if mcp_name := self._find_mcp_name():
            return writes_to_forge(mcp_name, self.arguments)
        name = self.name or self.title
        is_mcp_tool = self.kind == "other" and _BARE_MCP_NAME.fullmatch(name)
        return bool(is_mcp_tool) and writes_to_forge(name, self.arguments)

    def read_outcome(self) -> Outcome:
        """Return the call's output and exit code, from whichever keys this agent uses for them."""
        raw = self.raw_output if isinstance(self.raw_output, dict) else {"output": self.raw_output}
        if isinstance(raw.get("metadata"), dict):
            raw = raw["metadata"] | raw
        code = next((raw[key] for key in _EXIT_KEYS if type(raw.get(key)) is int), None)
        streams = dict.fromkeys(raw[key] for key in _OUTPUT_KEYS if isinstance(raw.get(key), str))
        text = "\n".join(filter(None, streams)) or self.text
        failed = self.status != "completed" or bool(code)
        return Outcome(replace_surrogates(text), failed=failed, exit_code=code)

    def _classify(self, *, asking: bool, has_paths: bool) -> ToolKind:
        # An editing tool's "command" is one word, such as "create". More than that is a shell line.
        has_shell_line = len((self._find_command() or "").split()) > 1
        if has_shell_line and (self.kind == "execute" or not self.diffs):
            return "execute"
        if self.diffs or self.kind in ("edit", "delete", "move"):
            return "edit"
        if self.kind in ("execute", "fetch") or self._find_command():
            return "execute"
        if self.kind == "search":
            return "search"
        if self.kind == "read" and (has_paths or not asking):
            return "read"
        # What the agent itself thinks worth asking about is never taken to be harmless.
        return "execute" if asking else "other"

    def _find_mcp_name(self) -> str:
        names = [self.name, self.title]
        if self.arguments.keys() == {"server", "tool", "arguments"}:  # Codex's form of the call
            names.append(f"mcp__{self.arguments['server']}__{self.arguments['tool']}")
        return next((name for name in names if name.startswith("mcp__")), "")

    def _find_command(self) -> str | None:
        if self._find_mcp_name():
            return None
        command = next(filter(None, map(self.arguments.get, _COMMAND_KEYS)), None)
        rest = self.arguments.get("args")
        rest = [str(word) for word in rest] if isinstance(rest, list) else []
        if isinstance(command, list):
            return replace_surrogates(shlex.join([*map(str, command), *rest]))
        if isinstance(command, str):
            return replace_surrogates(" ".join([command, *map(shlex.quote, rest)]))
        return None

    def _find_strings(self, keys: tuple[str, ...]) -> list[str]:
        values = [self.arguments.get(key) for key in keys]
        return [value for value in values if value and isinstance(value, str)]


def _parse_arguments(raw: Any) -> dict[str, Any]:
    if isinstance(raw, str) and raw.lstrip().startswith("{"):
        try:
            return dict(json.loads(raw))
        except ValueError:
            return {}
    if isinstance(raw, dict):
        return raw
    return {"command": raw} if raw and isinstance(raw, str | list) else {}


def _make_absolute(path: str, work_dir: Path) -> str:
    # Not normalised: only the permission policy can resolve `..` after a symlink.
    return str(work_dir / os.path.expanduser(path))
