"""Delta's entries in an agent's JSON settings."""

import json
import re
from pathlib import Path
from typing import Any

from delta_core.hosts.hooks.dialects import load_dialect
from delta_core.hosts.hooks.installing.agents import AGENTS, NOTE_FAILURE, Entry, make_command
from delta_core.hosts.hooks.installing.edited_file import EditedFile
from delta_core.hosts.hooks.installing.json_text import JsonText, Keys


def list_entries(agent: str) -> dict[str, Entry]:
    """The entry that Delta needs for each event. It is empty for an agent that takes a plugin."""
    make, command = AGENTS[agent].make_entry, make_command(agent)
    if not make:
        return {}
    return {hook.event: make(hook, command) for hook in load_dialect(agent).hooks}


class SettingsFile:
    """The `HookFile` of an agent with JSON settings.

    Raises UsageError if the agent could not read it either.
    """

    def __init__(self, agent: str, path: Path) -> None:
        self.path = path
        self.next_step = AGENTS[agent].next_step
        self._agent = agent
        self._wanted = list_entries(agent)
        self._file = EditedFile(path)
        raw, line_end = self._file.content.raw, self._file.content.line_end
        self._json = JsonText(
            raw if raw.strip() else f"{{}}{line_end}",
            line_end,
            allow_comments=AGENTS[agent].allows_comments,
        )
        self._check_shape()

    def is_installed(self) -> bool:
        return any(map(self._find_handlers, self._read_events()))

    def is_current(self) -> bool:
        return all(map(self._has_current_entry, {*self._wanted, *self._read_events()}))

    def install(self) -> bool:
        """Adds what is missing, and replaces what is outdated. False means nothing to do."""
        settings = self._json.parse()
        if AGENTS[self._agent].versioned and "version" not in settings:
            self._json.append([], 1, "version")
        if "hooks" not in settings:
            self._json.append([], {}, "hooks")
        for event in dict.fromkeys([*self._wanted, *self._read_events()]):
            if not self._has_current_entry(event):
                self._remove_handlers(event)
                self._add_entry(event)
        return self._file.save(self._json.text)

    def remove(self) -> None:
        for event in self._read_events():
            self._remove_handlers(event)
        self._json.remove_if_empty(["hooks"])
        is_bare = self._json.parse() in ({}, {"version": 1}) and not self._json.has_comments
        if is_bare and not self.path.is_symlink():
            self._file.delete()
        else:
            self._file.save(self._json.text)

    def _check_shape(self) -> None:
        try:
            settings = self._json.parse()
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            is_comment = error.doc[error.pos : error.pos + 2] in ("//", "/*")
            fault = "this file cannot hold comments" if is_comment else error.msg
            raise self._file.make_refusal(f"it is not valid JSON at {place} ({fault})") from error
        except (ValueError, RecursionError) as error:
            raise self._file.make_refusal("it has a value that is too large or too deep") from error
        if not isinstance(settings, dict):
            raise self._file.make_refusal("it is not a JSON object")
        if not isinstance(events := settings.get("hooks", {}), dict):
            raise self._file.make_refusal('"hooks" is not an object')
        for event in self._wanted:
            if not isinstance(events.get(event, []), list):
                raise self._file.make_refusal(f'"{event}" under "hooks" is not a list')

    def _read_events(self) -> dict[str, list[Any]]:
        events = self._json.parse().get("hooks", {})
        return {event: entries for event, entries in events.items() if isinstance(entries, list)}

    def _find_handlers(self, event: str) -> list[tuple[Keys, str]]:
        """The place of each handler that only calls Delta, and its command less `NOTE_FAILURE`."""
        calls_delta = re.compile(
            rf"(\w+=\S* )*(\S*/)?delta(-agent)? hook {self._agent}( 2>/dev/null)?( \|\| true)?"
        )
        handlers: list[tuple[Keys, Any]] = []
        for index, entry in enumerate(self._read_events().get(event, [])):
            handlers.append((["hooks", event, index], entry))
            if isinstance(entry, dict) and isinstance(group := entry.get("hooks"), list):
                for number, member in enumerate(group):
                    handlers.append((["hooks", event, index, "hooks", number], member))
        found = []
        for keys, handler in handlers:
            if isinstance(handler, dict):
                command = str(handler.get("command") or handler.get("bash"))
                call = command.replace(NOTE_FAILURE, "")
                if calls_delta.fullmatch(call):
                    found.append((keys, call))
        return found

    def _has_current_entry(self, event: str) -> bool:
        """Whether an event needs no edit. A command that the user has adapted is theirs to keep."""
        commands = [command for _, command in self._find_handlers(event)]
        usual = make_command(self._agent).replace(NOTE_FAILURE, "")
        if any(command != usual for command in commands):
            return True
        if event not in self._wanted:
            return not commands
        return len(commands) == 1 and self._wanted[event] in self._read_events()[event]

    def _add_entry(self, event: str) -> None:
        if not (entry := self._wanted.get(event)):
            return
        if event in self._read_events():
            self._json.append(["hooks", event], entry)
        else:
            self._json.append(["hooks"], [entry], event)

    def _remove_handlers(self, event: str) -> None:
        """Takes out Delta's handlers, and any group or event that held nothing else."""
        for keys, _ in reversed(self._find_handlers(event)):
            in_group = keys[-2] == "hooks"
            is_alone = in_group and len(self._read_events()[event][int(keys[2])]["hooks"]) == 1
            self._json.remove(keys[:3] if is_alone else keys)
            self._json.remove_if_empty(["hooks", event])
