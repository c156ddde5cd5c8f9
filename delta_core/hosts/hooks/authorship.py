"""Tells the user's prompts from an agent's own text, which can come back as a prompt.

An agent can schedule a prompt, send one to another agent, start an agent's program with one, or
call the hook from a script. None of these may count as the user's decision.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from delta_core.base.storage import private_dir, read_start, report_write_errors
from delta_core.errors import DeltaError
from delta_core.hosts.hooks import CALLER_VARIABLE
from delta_core.hosts.hooks.dialect import HookEvent, get_object, get_text, list_objects
from delta_core.hosts.hooks.session import Session, list_sessions
from delta_core.shell.sessions.process_tree import processes

DECISION = re.compile(r"[\s`]*delta:\s*(override|waive|never|later)\b", re.I)
ONLY_THE_USER = (
    "Only the user may send `delta: override`, `delta: waive` or another decision. Ask them for it."
)
_PROMPT_KEYS = ("prompt", "message")
_DIGESTS_FILE = "agent-prompts"
_SCHEDULE_FILE = ".claude/scheduled_tasks.json"
_MOST_SCHEDULE_BYTES = 2**22
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "fish")
_HOOK_COMMAND = re.compile(r"delta\S* hook \w")


class _Origin(NamedTuple):
    """Where a call of the hook comes from."""

    programs: list[list[float]]
    """The id and the start time of each process above it that is no shell, the nearest first."""
    is_direct: bool
    """The nearest program ran the hook's command in one shell, with no script between."""


def list_sent_prompts(event: HookEvent) -> list[str]:
    """The agent's texts in an event that may come back as prompts."""
    texts = list(event.scheduled)
    if event.call.tool:
        texts += [text for key, text in list_texts(event.call.arguments) if key in _PROMPT_KEYS]
    return [text for text in texts if text.strip()]


def list_texts(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Yields each text in a tool's arguments, however deep, with the name of its field."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for inner_key, inner in value.items():
            yield from list_texts(inner, inner_key)
    elif isinstance(value, list):
        for inner in value:
            yield from list_texts(inner, key)


def mentions_decision(text: str) -> bool:
    """Whether the words of a decision stand anywhere in a text."""
    # Without this, a search would try every start in a long run of spaces.
    return bool(DECISION.search(" ".join(text.replace("`", " ").split())))


def note_agents_prompts(session: Session, texts: Iterable[str]) -> None:
    """Remembers that these texts are not the user's. It needs no lock."""
    if new := set(map(_digest_opening, texts)) - _read_digests(session):
        file = private_dir(session.folder) / _DIGESTS_FILE
        with report_write_errors(file), file.open("a", encoding="ascii") as digests:
            digests.write("".join(f"\n{digest}" for digest in new))


def is_agents_prompt(session: Session, event: HookEvent) -> bool:
    """Whether the agent or its program wrote this prompt."""
    return event.is_notification or _digest_opening(event.text) in _read_digests(session)


def doubt_decision(session: Session, text: str) -> str | None:
    """Says why a prompt's decision may be an agent's. None means the user's, or no decision."""
    if not DECISION.match(text):
        return None
    sessions = [session, *list_sessions(session.root)]
    scheduled = set(map(_digest_opening, _read_schedule(session.root)))
    for other in sessions:
        if other is session or not other.ended:
            scheduled |= _read_digests(other)
    if _digest_opening(text) in scheduled:
        return "An agent has scheduled a prompt that begins like this one."
    origin = _trace_hook()
    for other in sessions:
        if other.program in origin.programs[1:]:
            return "It comes from a program that an agent started."
        is_same_program = other.program in origin.programs[:1]
        if is_same_program and other.calls_hooks_directly and not origin.is_direct:
            return "It comes from a script that an agent started."
    return None


def note_program(session: Session) -> None:
    """Remembers the process of the session's agent, unless the one that is known still runs."""
    if session.program:
        with suppress(OSError):
            os.kill(int(session.program[0]), 0)
            return
    origin = _trace_hook()
    if origin.programs:
        session.program, session.calls_hooks_directly = origin.programs[0], origin.is_direct


def _trace_hook() -> _Origin:
    """Finds the processes above this hook."""
    caller = os.environ.get(CALLER_VARIABLE, "")
    if not caller.isdecimal():
        return _Origin([], False)
    table = {process.pid: process for process in processes()}
    programs: list[list[float]] = []
    nearest_shells, pid = [], int(caller)
    while process := table.pop(pid, None):
        if process.name.removeprefix("-") not in _SHELLS:
            programs.append([process.pid, process.started])
        elif not programs:
            nearest_shells.append(process.pid)
        pid = process.parent
    is_direct = len(nearest_shells) == 1 and _was_given_hook_command(nearest_shells[0])
    return _Origin(programs, is_direct)


def _was_given_hook_command(shell: int) -> bool:
    """Whether a shell was started to call `delta hook`, which no command of the agent's may do."""
    with suppress(psutil.Error):
        return bool(_HOOK_COMMAND.search(" ".join(psutil.Process(shell).cmdline())))
    return False


def _read_schedule(root: Path) -> list[str]:
    """The prompts that Claude Code keeps for later sessions. Any command can write their file."""
    with suppress(DeltaError):
        text = read_start(root / _SCHEDULE_FILE, _MOST_SCHEDULE_BYTES).decode(errors="replace")
        tasks = list_objects(get_object({"file": text}, "file"), "tasks")
        return [get_text(task, "prompt") for task in tasks]
    return []


def _read_digests(session: Session) -> set[str]:
    try:
        return set((session.folder / _DIGESTS_FILE).read_text("ascii", "replace").split())
    except FileNotFoundError:
        return set()


def _digest_opening(text: str) -> str:
    """Only the first line counts, since it holds any decision and a program may add more."""
    return digest_text(text.strip().partition("\n")[0])


def digest_text(text: str) -> str:
    """A word that is the same for texts that differ only in their spacing."""
    return hashlib.sha256(ascii(text.split()).encode()).hexdigest()[:32]
