"""What an outside agent has said about one tool call, and the `Action` that it amounts to."""

import json
import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acp import schema

from delta_core.base.text import replace_surrogates
from delta_core.schema.tool_calls import Action, Edit, Outcome, ToolKind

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


@dataclass
class CallReport:
    """Updates carry only what changed, and a permission request often carries less still."""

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
        self.title = update.title or self.title
        self.name = update.name or self.name
        self.status = update.status or self.status
        self.raw_output = update.raw_output or self.raw_output
        if update.kind and update.kind != "other":
            self.kind = update.kind
        self.arguments |= _as_arguments(update.raw_input)
        self.locations = [place.path for place in update.locations or []] or self.locations
        content = update.content or []
        diffs = [item for item in content if isinstance(item, schema.FileEditToolCallContent)]
        self.diffs = diffs or self.diffs
        blocks = [i.content for i in content if isinstance(i, schema.ContentToolCallContent)]
        texts = [block.text for block in blocks if isinstance(block, schema.TextContentBlock)]
        self.text = "\n".join(texts) or self.text

    @property
    def described(self) -> bool:
        """Agents announce a call while their model is still writing its arguments."""
        if self.kind == "execute":
            return bool(self._command())
        return bool(self.arguments or self.locations or self.diffs)

    def action(self, work_dir: Path, *, asking: bool) -> Action:
        folder = _absolute(next(iter(self._values(_FOLDER_KEYS)), "."), work_dir)
        named = [*self.locations, *(diff.path for diff in self.diffs), *self._values(_PATH_KEYS)]
        paths = list(dict.fromkeys(_absolute(path, work_dir) for path in named))
        kind = self._kind(asking=asking, placed=bool(paths))
        title = replace_surrogates(self.title or self.name or self.kind)
        action = Action(tool=self._mcp_name() or self.name or self.kind, kind=kind, title=title)
        if kind == "execute":
            # With no command in the input, the title is the only sign of a push or a banned flag.
            titled = self.kind == "execute" and self.title and not self._mcp_name()
            fallback = title.strip("`") if titled else None
            action.command, action.cwd = self._command() or fallback, folder
            if not action.command and self.arguments:
                action.stdin = replace_surrogates(json.dumps(self.arguments, ensure_ascii=False))
        elif kind != "other":
            action.paths = paths or ([folder] if kind == "search" else [])
            if paths and title.isidentifier():  # only the tool's name
                action.title = f"{title} {replace_surrogates(os.path.relpath(paths[0], work_dir))}"
        if self.diffs:
            diff = self.diffs[0]
            path = _absolute(diff.path, work_dir)
            action.edit = Edit(path=path, old=diff.old_text, new=diff.new_text)
        return action

    @property
    def todos(self) -> list[tuple[str, str]]:
        """Titles and states, from an agent that shows its to-do list only as a tool's input."""
        items = self.arguments.get("todos")
        items = [i for i in items if isinstance(i, dict)] if isinstance(items, list) else []
        return [(str(item.get("content")), str(item.get("status"))) for item in items]

    def outcome(self) -> Outcome:
        raw = self.raw_output if isinstance(self.raw_output, dict) else {"output": self.raw_output}
        if isinstance(raw.get("metadata"), dict):
            raw = raw["metadata"] | raw
        code = next((raw[key] for key in _EXIT_KEYS if type(raw.get(key)) is int), None)
        streams = dict.fromkeys(raw[key] for key in _OUTPUT_KEYS if isinstance(raw.get(key), str))
        text = "\n".join(filter(None, streams)) or self.text
        failed = self.status != "completed" or bool(code)
        return Outcome(replace_surrogates(text), failed=failed, exit_code=code)

    def _kind(self, *, asking: bool, placed: bool) -> ToolKind:
        # An editing tool's "command" is one word, such as "create". More than that is a shell line.
        if len((self._command() or "").split()) > 1 and (self.kind == "execute" or not self.diffs):
            return "execute"
        if self.diffs or self.kind in ("edit", "delete", "move"):
            return "edit"
        if self.kind in ("execute", "fetch") or self._command():
            return "execute"
        if self.kind == "search":
            return "search"
        if self.kind == "read" and (placed or not asking):
            return "read"
        # What the agent itself thinks worth asking about is never taken to be harmless.
        return "execute" if asking else "other"

    def _mcp_name(self) -> str:
        return next((name for name in (self.name, self.title) if name.startswith("mcp__")), "")

    def _command(self) -> str | None:
        if self._mcp_name():
            return None
        command = next(filter(None, map(self.arguments.get, _COMMAND_KEYS)), None)
        rest = self.arguments.get("args")
        rest = [str(word) for word in rest] if isinstance(rest, list) else []
        if isinstance(command, list):
            return replace_surrogates(shlex.join([*map(str, command), *rest]))
        if isinstance(command, str):
            return replace_surrogates(" ".join([command, *map(shlex.quote, rest)]))
        return None

    def _values(self, keys: tuple[str, ...]) -> list[str]:
        return [value for key in keys if isinstance(value := self.arguments.get(key), str) if value]


def _as_arguments(raw: Any) -> dict[str, Any]:
    if isinstance(raw, str) and raw.lstrip().startswith("{"):
        try:
            return dict(json.loads(raw))
        except ValueError:
            return {}
    if isinstance(raw, dict):
        return raw
    return {"command": raw} if raw and isinstance(raw, str | list) else {}


def _absolute(path: str, work_dir: Path) -> str:
    # Not normalised: only the permission policy can resolve `..` after a symlink.
    return str(work_dir / os.path.expanduser(path))
