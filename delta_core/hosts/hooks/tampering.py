"""Refuses the calls by which an agent would take the user's place, or switch its review off.

This sees only what a call shows. What a script does to the hooks is flagged by the review.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from delta_core.base import storage
from delta_core.base.delta_hooks import read_hook_setup
from delta_core.base.git.repository import Repository
from delta_core.base.text import decode
from delta_core.errors import DeltaError
from delta_core.hosts.hooks.authorship import DECISION, ONLY_THE_USER, list_texts, mentions_decision
from delta_core.hosts.hooks.dialect import HookEvent, Payload, ToolCall, get_text
from delta_core.hosts.hooks.dialects import DIALECTS
from delta_core.hosts.hooks.installing.agents import AGENTS
from delta_core.shell.parse.file_effects import expand_globs
from delta_core.shell.parse.programs import file_effects
from delta_core.shell.parse.script import Folders, ParsedScript, program_name
from delta_core.shell.parse.syntax import read_script
from delta_core.shell.parse.words import Argv, word_texts

_DELTA_PROGRAMS = ("delta", "delta-agent", "delta_tui")
_WHOLE_FILE_KEYS = ("content", "file_text")
_SEARCH_KEYS = ("pattern", "query")
_MOST_SETTINGS_BYTES = 2**20
_KEEP_HOOKS = "Only the user may remove or weaken Delta's hooks."


class _Places(NamedTuple):
    """The real paths that a call touches."""

    named: list[Path]
    written: list[Path]
    removed: list[Path]
    """These go with all that is in them."""


def find_refusal(root: Path, event: HookEvent) -> str | None:
    """Says why only the user may make a call. None means that the agent may too."""
    call, cwd = event.call, os.path.join(event.cwd, event.call.cwd)
    if call.command:
        script = read_script(call.command, cwd)
        return _check_programs(script, call.command) or _check_files(root, script, call.command)
    if _passes_on_decision(call):
        return ONLY_THE_USER
    written = [_resolve(cwd, path) for path in call.paths]
    for file in written:
        if _is_hook_settings(root, file) and (refusal := _check_hook_edit(file, call.arguments)):
            return refusal
    named = get_text(call.arguments, "path", "file_path", "filePath")
    return _check_state(root, _Places([_resolve(cwd, named)], written, []))


def _passes_on_decision(call: ToolCall) -> bool:
    """Whether a tool is given a decision that it, or a later command, could send as a prompt."""
    for key, text in list_texts(call.arguments):
        # A part of a file, such as a line in a guide, may well begin with these words.
        is_part_of_file = bool(call.paths) and key not in _WHOLE_FILE_KEYS
        if DECISION.match(text) and not (is_part_of_file or key in _SEARCH_KEYS):
            return True
    return False


def _check_programs(script: ParsedScript, line: str) -> str | None:
    commands = [command.argv for command in script.commands if command.argv]
    texts = [line]
    for argv in commands:
        words = word_texts(argv)
        texts.append(" ".join(words))
        if os.path.basename(words[0]) not in _DELTA_PROGRAMS:
            continue
        if any(words[1:3] == ["hook", name] for name in DIALECTS):
            return "Only your program may call `delta hook`, since it speaks for the user."
        if words[1:2] == ["hooks"] and "remove" in words:
            return f"{_KEEP_HOOKS} Ask them to run this in a terminal."
    # Any program could type the words into the agent's terminal, or start an agent with them.
    if any(map(mentions_decision, texts)) and not all(map(_only_handles_text, commands)):
        return f"{ONLY_THE_USER} To write about one in a file, use your edit tool."
    return None


def _only_handles_text(argv: Argv) -> bool:
    """Whether a command can do no more with a text than search for it, print it or commit it."""
    return program_name(argv) == "git" or file_effects(argv).read_only


def _check_files(root: Path, script: ParsedScript, line: str) -> str | None:
    places = _list_places(script)
    if refusal := _check_state(root, places):
        return refusal
    if not places.written:
        return None
    for file in _list_hook_files(root):
        is_hit = file in places.written or any(map(file.is_relative_to, places.removed))
        if is_hit and read_hook_setup(file.name, _read(file)).calls:
            return f"{_KEEP_HOOKS} To change something else in {file}, use your edit tool."
    writes_settings = any(_is_hook_settings(root, file) for file in places.written)
    if writes_settings and read_hook_setup("", line).turns_hooks_off:
        return _KEEP_HOOKS
    return ONLY_THE_USER if writes_settings and mentions_decision(line) else None


def _list_places(script: ParsedScript) -> _Places:
    places = _Places([], [], [])
    for redirect in script.redirects:
        found = places.written if redirect.writes else places.named
        found.extend(_locate((redirect.target,), redirect.folders))
    for command in script.commands:
        if not command.argv:
            continue
        effects, program = file_effects(command.argv), program_name(command.argv)
        writes = tuple(effects.writes)
        places.named.extend(_locate((*effects.reads, *effects.mentions), command.folders))
        places.written.extend(_locate(writes, command.folders))
        if program in ("rm", "mv"):
            sources = writes[:-1] if program == "mv" else writes
            places.removed.extend(_locate(sources, command.folders))
    return places


def _locate(words: Argv, folders: Folders) -> Iterator[Path]:
    for folder in folders:
        for word in expand_globs(words, folder):
            # The agent's shell is likely to have the variables that its hooks have.
            text = word.text if word.known else os.path.expandvars(word.text)
            if text and (folder or os.path.isabs(text)):
                yield _resolve(folder or "/", text)


def _resolve(folder: str, path: str) -> Path:
    whole = os.path.join(folder, path).replace("\0", "").encode(errors="replace")
    return Path(os.fsdecode(os.path.realpath(whole)))


def _check_state(root: Path, places: _Places) -> str | None:
    """The state may be read, since it holds long feedback and rescued files. The key may not."""
    state, keys = storage.state_dir().resolve(), storage.signing_key_file().parent.resolve()
    own = state / "projects" if root.is_relative_to(state) else state
    for path in places.named:
        if path.is_relative_to(keys) or path == own:
            return "Only Delta may read the key that signs its verdicts."
    for place in (own, keys, storage.config_file().resolve()):
        is_written = any(path.is_relative_to(place) for path in places.written)
        if is_written or any(map(place.is_relative_to, places.removed)):
            return f"Only the user may change Delta's own settings and state, in {place}."
    return None


def _list_hook_files(root: Path) -> list[Path]:
    files = [root / ".husky/pre-push"]
    for agent in AGENTS.values():
        files += [agent.locate(root), agent.locate(None)]
    if repository := Repository.at(root):
        files += (repository.common_dir / "hooks").glob("pre-push*")
    return [Path(os.path.realpath(file)) for file in files]


def _is_hook_settings(root: Path, file: Path) -> bool:
    """Whether a file can hold Delta's hooks or, like `settings.local.json`, switch them off."""
    shared_twin = file.parent / file.name.replace(".local.", ".")
    return not {file, shared_twin}.isdisjoint(_list_hook_files(root))


def _check_hook_edit(file: Path, arguments: Payload) -> str | None:
    """Refuses an edit that makes a file of hooks run Delta less, or that adds a decision to it."""
    before = after = _read(file)
    old = get_text(arguments, "old_string", "old_str", "oldString")
    if any(key in arguments for key in _WHOLE_FILE_KEYS):
        after = get_text(arguments, *_WHOLE_FILE_KEYS)
    elif old:
        after = before.replace(old, get_text(arguments, "new_string", "new_str", "newString"))
    if read_hook_setup(file.name, after).is_weaker_than(read_hook_setup(file.name, before)):
        return _KEEP_HOOKS
    # Some agents take what a hook prints at a stop as their next prompt.
    return ONLY_THE_USER if mentions_decision(after) and not mentions_decision(before) else None


def _read(file: Path) -> str:
    """A file that is missing or can't be read is empty."""
    try:
        return decode(storage.read_start(file, _MOST_SETTINGS_BYTES)) if file.is_file() else ""
    except (OSError, DeltaError):
        return ""
