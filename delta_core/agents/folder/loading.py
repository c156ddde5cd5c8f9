"""Finds an agent's folder and reads it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from delta_core.agents.folder.command import Command
from delta_core.agents.folder.schema import AgentFile, ContextFile, Lenient, ToolFile
from delta_core.agents.folder.templates import TemplateError, filled
from delta_core.agents.folder.tools import FolderTool
from delta_core.base.storage import project_root
from delta_core.base.yamlfile import Document, Location, read_text
from delta_core.errors import UsageError
from delta_core.schema.tool_calls import Tool
from delta_core.shell.sessions import ShellSessions

MAX_IMPORT_DEPTH = 10
L = TypeVar("L", bound=Lenient)


@dataclass(frozen=True)
class AgentFolder:
    home: Path
    name: str
    system_prompt: str
    """With the context files."""
    prompt_files: list[Path]
    model: str | None
    max_tokens: int | None
    max_iterations: int | None
    notices: list[str]
    commands: list[Command]

    def tools(self, sessions: ShellSessions, timeout: float) -> list[Tool]:
        sessions.keep_readable(self.home)
        return [FolderTool(command, self.home, sessions, timeout) for command in self.commands]


def load_folder(name: str, work_dir: Path, root: Path) -> AgentFolder | None:
    """None if `name` is not a folder, and so may be the name of an outside agent."""
    bases = (Path.cwd(), project_root(Path.cwd()), work_dir, root)
    paths = [base / os.path.expanduser(name) for base in bases]
    paths = [path.parent if path.name == "agent.yaml" else path for path in paths]
    for path in paths:
        if os.path.lexists(path / "agent.yaml"):
            return _Reader(path.resolve(), work_dir.resolve()).folder()
    if "/" in name and (bare := next(filter(os.path.isdir, paths), None)):
        raise UsageError(
            f"{bare} has no agent.yaml.",
            "Add one. If the agent is in config.yaml or agent.yml, rename that file.",
        )
    return None


class _Reader:
    def __init__(self, home: Path, work_dir: Path) -> None:
        self._home = home
        self._places = {"AGENT_HOME": str(home), "CWD": str(work_dir)}
        self._notices: list[str] = []
        self._imported: dict[Path, dict[str, Command]] = {}

    def folder(self) -> AgentFolder:
        path = self._home / "agent.yaml"
        document, agent = self._read(path, AgentFile)
        if not agent.model_fields_set & AgentFile.model_fields.keys():
            raise UsageError(f"{path}, line 1: no agent is defined.", "Add `name` and `tools`.")
        if agent.llm.temperature is not None:
            self._ignore(document, ("llm", "temperature"), "`temperature`", "The default is used.")
        if (self._home / "hooks.yaml").exists():
            self._notices.append(f"{self._home / 'hooks.yaml'}: hooks are not supported or run.")
        commands = self._commands(document, agent, [path.resolve()])
        first, *others = files = self._prompt_files()
        context = [f"# Context: {path}\n\n{read_text(path).strip()}" for path in others]
        return AgentFolder(
            home=self._home,
            name=agent.name or self._home.name,
            system_prompt="\n\n".join([read_text(first).strip(), *context]),
            prompt_files=files,
            model=agent.llm.model or None,
            max_tokens=agent.llm.max_tokens,
            max_iterations=agent.max_iterations,
            notices=self._notices,
            commands=list(commands.values()),
        )

    def _read(self, path: Path, model: type[L]) -> tuple[Document, L]:
        document = Document(read_text(path), str(path))
        content = document.validate(model)
        named: set[str] = set()
        for location in content.unsupported():
            key = ".".join(part for part in location if isinstance(part, str))
            if key not in named and not _in_skipped_source(content, location):
                named.add(key)
                self._ignore(document, location, f"`{key}`")
        return document, content

    def _ignore(
        self, document: Document, at: Location, subject: str, effect: str = "It is ignored."
    ) -> None:
        place = f"{document.source}, line {document.line(at)}"
        self._notices.append(f"{place}: {subject} is not supported. {effect}")

    def _commands(
        self, document: Document, file: ToolFile, chain: list[Path]
    ) -> dict[str, Command]:
        """A later import replaces an earlier one's tool, and the file's own tools replace both."""
        commands: dict[str, Command] = {}
        for index in range(len(file.imports)):
            commands |= self._import(document, file, index, chain)
        for index, entry in enumerate(file.tools):
            at = ("tools", index)
            if any(entry.name == earlier.name for earlier in file.tools[:index]):
                raise document.error(at, f"two tools are named `{entry.name}`.", "Rename one.")
            for position, word in enumerate(words := entry.command or []):
                words[position] = document.written((*at, "command", position)) or word
            try:
                commands[entry.name] = Command(entry, self._places)
            except TemplateError as error:
                form = "exec" if entry.exec else "shell" if entry.shell else "command"
                raise document.error((*at, form), error.cause, error.remedy) from error
        return commands

    def _import(
        self, document: Document, file: ToolFile, index: int, chain: list[Path]
    ) -> dict[str, Command]:
        at, name = ("imports", index), file.imports[index]
        path = self._path(name, chain[-1].parent)
        if not os.path.isfile(path):
            raise document.error(at, f"there is no file {path}.", "Give a path from this file.")
        if path in chain:
            raise document.error(at, f"the import of {name} is circular.", "Remove it.")
        if len(chain) > MAX_IMPORT_DEPTH:
            cause = f"imports are nested past the limit of {MAX_IMPORT_DEPTH}."
            raise document.error(at, cause, "Import the files from agent.yaml.")
        if path not in self._imported:
            self._imported[path] = self._commands(*self._read(path, ToolFile), [*chain, path])
        return self._imported[path]

    def _prompt_files(self) -> list[Path]:
        prompt = self._home / "system_prompt.md"
        paths = [prompt.resolve()] if os.path.exists(prompt) else []
        if os.path.lexists(self._home / "context.yaml"):
            paths += self._context_files()
        if not paths:
            raise UsageError(f"{prompt} is missing.", "Write the agent's instructions there.")
        return list(dict.fromkeys(paths))

    def _context_files(self) -> list[Path]:
        document, context = self._read(self._home / "context.yaml", ContextFile)
        paths = []
        for index, source in enumerate(context.sources):
            path = self._path(source.path, self._home)
            # A `journal` source is the conversation, which the agent always has.
            if source.type not in ("file", "journal"):
                self._ignore(document, ("sources", index), f"the source type `{source.type}`")
            elif source.type == "file" and os.path.isfile(path):
                paths.append(path)
            elif source.type == "file" and source.on_missing == "error":
                raise document.error(
                    ("sources", index, "path"),
                    f"there is no file {path}.",
                    "Create it, or add `on_missing: skip`.",
                )
        return paths

    def _path(self, written: str, base: Path) -> Path:
        name = os.path.expanduser(filled(written, self._places).replace("\0", "\\0"))
        return Path(os.path.realpath(base / name))


def _in_skipped_source(content: Lenient, location: Location) -> bool:
    """Such a source gets one notice, not one for each of its keys."""
    if not isinstance(content, ContextFile) or len(location) < 3:
        return False
    return content.sources[int(location[1])].type not in ("file", "journal")
