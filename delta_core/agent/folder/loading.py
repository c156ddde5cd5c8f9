"""Finds an agent's folder and reads it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from delta_core.agent.folder.command import Command
from delta_core.agent.folder.schema import AgentFile, ContextFile, Lenient, ToolFile
from delta_core.agent.folder.templates import TemplateError, fill_placeholders
from delta_core.agent.folder.tools import FolderTool
from delta_core.base.schema.tool_calls import Tool
from delta_core.base.storage import project_root
from delta_core.base.yamlfile import Document, Location, read_text
from delta_core.errors import UsageError
from delta_core.shell.sessions.sessions import ShellSessions

MAX_IMPORT_DEPTH = 10
L = TypeVar("L", bound=Lenient)


@dataclass(frozen=True)
class AgentFolder:
    """The prompt, model settings and tools that a folder gives the built-in agent.

    A setting is None where the folder leaves it to Delta. `notices` name the keys that were
    ignored.
    """

    home: Path
    name: str
    system_prompt: str
    """The text of `system_prompt.md`, followed by the context files."""
    prompt_files: list[Path]
    model: str | None
    max_tokens: int | None
    max_iterations: int | None
    notices: list[str]
    commands: list[Command]

    def tools(self, sessions: ShellSessions, timeout: float) -> list[Tool]:
        """Return the folder's tools, and keep the folder readable in a sandbox so that they run."""
        sessions.keep_readable(self.home)
        return [FolderTool(command, self.home, sessions, timeout) for command in self.commands]


def load_folder(name: str, work_dir: Path, root: Path) -> AgentFolder | None:
    """Read the agent folder at the path `name`, trying the current folder and then the workspace.

    None means that there is no such folder, so `name` may be an outside agent's.
    """
    bases = (Path.cwd(), project_root(Path.cwd()), work_dir, root)
    given = Path(os.path.expanduser(name))
    folder = given.parent if given.name == "agent.yaml" else given
    paths = [base / folder for base in bases]
    for path in paths:
        if os.path.lexists(path / "agent.yaml"):
            return _Reader(path.resolve(), work_dir.resolve()).load()
    if "/" in name and (bare := next(filter(os.path.isdir, paths), None)):
        raise UsageError(
            f"{bare} has no agent.yaml.",
            "Add one. If the agent is in config.yaml or agent.yml, rename that file.",
        )
    return None


class _Reader:
    """Reads one folder's files, and collects notices about what Delta does not support."""

    def __init__(self, home: Path, work_dir: Path) -> None:
        self._home = home
        self._folders = {"AGENT_HOME": str(home), "CWD": str(work_dir)}
        self._notices: list[str] = []
        self._imported: dict[Path, dict[str, Command]] = {}

    def load(self) -> AgentFolder:
        path = self._home / "agent.yaml"
        document, agent = self._read_file(path, AgentFile)
        if not agent.model_fields_set & AgentFile.model_fields.keys():
            raise UsageError(f"{path}, line 1: no agent is defined.", "Add `name` and `tools`.")
        if agent.llm.temperature is not None:
            self._note_unsupported(
                document, ("llm", "temperature"), "`temperature`", "The default is used."
            )
        if (self._home / "hooks.yaml").exists():
            self._notices.append(f"{self._home / 'hooks.yaml'}: hooks are not supported or run.")
        commands = self._load_commands(document, agent, [path.resolve()])
        first, *others = files = self._find_prompt_files()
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

    def _read_file(self, path: Path, model: type[L]) -> tuple[Document, L]:
        document = Document(read_text(path), str(path))
        content = document.validate(model)
        named: set[str] = set()
        for location in content.find_unknown_keys():
            key = ".".join(part for part in location if isinstance(part, str))
            if key not in named and not _is_in_skipped_source(content, location):
                named.add(key)
                self._note_unsupported(document, location, f"`{key}`")
        return document, content

    def _note_unsupported(
        self, document: Document, at: Location, subject: str, effect: str = "It is ignored."
    ) -> None:
        place = f"{document.source}, line {document.line(at)}"
        self._notices.append(f"{place}: {subject} is not supported. {effect}")

    def _load_commands(
        self, document: Document, file: ToolFile, chain: list[Path]
    ) -> dict[str, Command]:
        """Load a file's tools. A later import overrides an earlier one, and its own tools win."""
        commands: dict[str, Command] = {}
        for index in range(len(file.imports)):
            commands |= self._load_import(document, file, index, chain)
        for index, entry in enumerate(file.tools):
            at = ("tools", index)
            if any(entry.name == earlier.name for earlier in file.tools[:index]):
                raise document.error(at, f"two tools are named `{entry.name}`.", "Rename one.")
            words = entry.command or []
            for position, word in enumerate(words):
                # Take each word as it was typed, since YAML reads `true` or `010` as a value.
                words[position] = document.read_scalar((*at, "command", position)) or word
            try:
                commands[entry.name] = Command(entry, self._folders)
            except TemplateError as error:
                form = next(key for key in ("exec", "shell", "command") if getattr(entry, key))
                raise document.error((*at, form), error.cause, error.remedy) from error
        return commands

    def _load_import(
        self, document: Document, file: ToolFile, index: int, chain: list[Path]
    ) -> dict[str, Command]:
        at, name = ("imports", index), file.imports[index]
        path = self._resolve_path(name, chain[-1].parent)
        if not os.path.isfile(path):
            raise document.error(at, f"there is no file {path}.", "Give a path from this file.")
        if path in chain:
            raise document.error(at, f"the import of {name} is circular.", "Remove it.")
        if len(chain) > MAX_IMPORT_DEPTH:
            cause = f"imports are nested past the limit of {MAX_IMPORT_DEPTH}."
            raise document.error(at, cause, "Import the files from agent.yaml.")
        if path not in self._imported:
            imported, tools = self._read_file(path, ToolFile)
            self._imported[path] = self._load_commands(imported, tools, [*chain, path])
        return self._imported[path]

    def _find_prompt_files(self) -> list[Path]:
        prompt = self._home / "system_prompt.md"
        paths = [prompt.resolve()] if os.path.exists(prompt) else []
        if os.path.lexists(self._home / "context.yaml"):
            paths += self._find_context_files()
        if not paths:
            raise UsageError(f"{prompt} is missing.", "Write the agent's instructions there.")
        return list(dict.fromkeys(paths))

    def _find_context_files(self) -> list[Path]:
        document, context = self._read_file(self._home / "context.yaml", ContextFile)
        paths = []
        for index, source in enumerate(context.sources):
            path = self._resolve_path(source.path, self._home)
            # A `journal` source is the conversation, which the agent always has.
            if source.type not in ("file", "journal"):
                self._note_unsupported(
                    document, ("sources", index), f"the source type `{source.type}`"
                )
            elif source.type == "file" and os.path.isfile(path):
                paths.append(path)
            elif source.type == "file" and source.on_missing == "error":
                raise document.error(
                    ("sources", index, "path"),
                    f"there is no file {path}.",
                    "Create it, or add `on_missing: skip`.",
                )
        return paths

    def _resolve_path(self, written: str, base: Path) -> Path:
        name = os.path.expanduser(fill_placeholders(written, self._folders).replace("\0", "\\0"))
        return Path(os.path.realpath(base / name))


def _is_in_skipped_source(content: Lenient, location: Location) -> bool:
    """Whether a key is in an unsupported context source, which gets one notice for all its keys."""
    if not isinstance(content, ContextFile) or len(location) < 3:
        return False
    return content.sources[int(location[1])].type not in ("file", "journal")
