"""One tool of a folder: its parameters, and the command line that a call to it becomes."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from delta_core.agent.folder.schema import Parameter, ToolEntry
from delta_core.agent.folder.templates import (
    PLACEHOLDER,
    ShellTemplate,
    TemplateError,
    fill_placeholders,
    split_exec,
)
from delta_core.base.schema.tool_calls import ToolError
from delta_core.base.text import replace_surrogates


@dataclass(frozen=True)
class Invocation:
    """One call to a tool, ready to run. `stdin` is None if the call sends no input."""

    argv: list[str]
    line: str
    """The command as a person would type it, for display and for the permission rules."""
    stdin: str | None


class Command:
    """A tool from `agent.yaml`, which turns the model's arguments into a command line."""

    def __init__(self, entry: ToolEntry, folders: Mapping[str, str]) -> None:
        """Check the tool's entry, or raise `TemplateError`. `folders` holds AGENT_HOME and CWD."""
        self.name = entry.name
        written = entry.exec or entry.shell or shlex.join(entry.command or [])
        self.description = entry.description.strip() or f"Runs: {written}"
        self._folders = folders
        self._appends = entry.command is not None
        """Whether the arguments follow the command's words, and fill no placeholders."""
        self._script = ShellTemplate(entry.shell) if entry.shell else None
        self._words = split_exec(entry.exec) if entry.exec else entry.command or []
        if not self._script and not any(self._words[:1]):
            raise TemplateError(f"`{self.name}` names no program.", "Put one first.")
        self._parameters = self._collect_parameters(entry)

    @property
    def input_schema(self) -> dict[str, Any]:
        """The JSON Schema of the tool's arguments."""
        properties, required = {}, []
        for parameter in self._parameters:
            described: dict[str, str] = {"type": parameter.type}
            if parameter.description:
                described["description"] = parameter.description
            properties[parameter.name] = described
            if parameter.required and parameter.default is None:
                required.append(parameter.name)
        return {"type": "object", "properties": properties, "required": required}

    def build_invocation(self, arguments: Mapping[str, Any]) -> Invocation:
        """Fill the arguments into the command. Raises `ToolError` if they do not fit."""
        values = self._check_arguments(arguments)
        piped = [p.name for p in self._parameters if p.inject_as == "stdin"]
        stdin = values.get(piped[0]) if piped else None
        if self._script:
            try:
                script = self._script.fill({**values, **self._folders})
            except TemplateError as error:
                raise ToolError(str(error)) from error
            return Invocation(["bash", "-c", script], script, stdin)
        if self._appends:
            argv = [fill_placeholders(word, self._folders) for word in self._words]
            argv += self._list_extra_words(values)
        else:
            argv = self._fill_words(values)
        return Invocation(argv, shlex.join(argv), stdin)

    def _fill_words(self, values: Mapping[str, str]) -> list[str]:
        """Fill in the placeholders. A word that only stands for an absent value is dropped."""
        absent = {p.name: "" for p in self._parameters if p.name not in values}
        dropped = {f"${{{name}}}" for name in absent}
        known = {**absent, **values, **self._folders}
        words = [fill_placeholders(word, known) for word in self._words if word not in dropped]
        return words or [""]

    def _list_placeholders(self) -> list[str]:
        """Name the placeholders that the model fills, in the order in which they appear."""
        names = list(self._script.names) if self._script else []
        for word in self._words:
            names += [match[1] for match in PLACEHOLDER.finditer(word)]
        return [name for name in names if name not in self._folders]

    def _collect_parameters(self, entry: ToolEntry) -> list[Parameter]:
        """Return the declared parameters, and one for each placeholder that is not declared."""
        parameters = {p.name: p for p in entry.parameters}
        if len(parameters) < len(entry.parameters):
            raise TemplateError(f"`{self.name}` has two parameters of one name.", "Rename one.")
        if entry.stdin:
            described = parameters.get(entry.stdin) or Parameter(name=entry.stdin)
            parameters[entry.stdin] = described.model_copy(update={"inject_as": "stdin"})
        piped = [p.name for p in parameters.values() if p.inject_as == "stdin"]
        if len(piped) > 1:
            raise TemplateError(f"`{self.name}` sends {len(piped)} values on stdin.", "Keep one.")
        if self._appends:
            return list(parameters.values())
        used = dict.fromkeys([*self._list_placeholders(), *piped])
        if unused := [name for name in parameters if name not in used]:
            raise TemplateError(
                f"`{self.name}` never uses its parameter `{unused[0]}`.",
                f"Put ${{{unused[0]}}} in the command, or remove the parameter.",
            )
        return [parameters.get(name) or Parameter(name=name) for name in used]

    def _check_arguments(self, arguments: Mapping[str, Any]) -> dict[str, str]:
        """Validate the arguments, apply the defaults, and return each value as text."""
        names = [p.name for p in self._parameters]
        if unknown := [name for name in arguments if name not in names]:
            raise ToolError(f"{self.name} has no `{unknown[0]}`. It takes: {', '.join(names)}.")
        values = {}
        for parameter in self._parameters:
            value = arguments.get(parameter.name)
            value = parameter.default if value is None else value
            if value is None and parameter.required:
                raise ToolError(f"{self.name} needs `{parameter.name}`.")
            if isinstance(value, list | dict):
                raise ToolError(f"`{parameter.name}` must be a single {parameter.type}.")
            if isinstance(value, str) and "\0" in value and parameter.inject_as != "stdin":
                raise ToolError(f"`{parameter.name}` holds a NUL, which no argument can carry.")
            if value is not None:
                text = replace_surrogates(value) if isinstance(value, str) else json.dumps(value)
                values[parameter.name] = text
        return values

    def _list_extra_words(self, values: Mapping[str, str]) -> list[str]:
        words = []
        for parameter in self._parameters:
            value = values.get(parameter.name)
            if value is not None and parameter.inject_as == "argument":
                words.append(value)
            elif value is not None and parameter.inject_as == "option":
                words += [parameter.option_name, value]
        return words
