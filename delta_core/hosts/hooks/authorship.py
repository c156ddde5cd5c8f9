"""Tells the user's prompts from an agent's own text, which can come back as a prompt.

An agent can schedule a prompt, send one to another agent, or start an agent's program with one.
None of these may count as the user's decision.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from delta_core.base.storage import private_dir, read_start, report_write_errors
from delta_core.errors import DeltaError
from delta_core.hosts.hooks import CALLER_VARIABLE
from delta_core.hosts.hooks.dialect import HookEvent, get_object, get_text, list_objects
from delta_core.hosts.hooks.session import Session, list_sessions
from delta_core.shell.sessions.process_tree import Process, processes

DECISION = re.compile(r"[\s`]*delta:\s*(override|waive|never|later)\b", re.I)
ONLY_THE_USER = (
    "Only the user may send `delta: override`, `delta: waive` or another decision. Ask them for it."
)
_PROMPT_KEYS = ("prompt", "message")
_DIGESTS_FILE = "agent-prompts"
_SCHEDULE_FILE = ".claude/scheduled_tasks.json"
_MOST_SCHEDULE_BYTES = 2**22
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "fish")


def list_sent_prompts(event: HookEvent) -> list[str]:
    """The agent's texts in an event that may come back as prompts."""
    sent = _find_prompts(event.call.arguments) if event.call.tool else ()
    return [text for text in (*event.scheduled, *sent) if text.strip()]


def _find_prompts(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, str) and key in _PROMPT_KEYS:
        yield value
    elif isinstance(value, dict):
        for inner_key, inner in value.items():
            yield from _find_prompts(inner, inner_key)
    elif isinstance(value, list):
        for inner in value:
            yield from _find_prompts(inner, key)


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
    hooked_programs = {tuple(other.program) for other in sessions}
    if any((above.pid, above.started) in hooked_programs for above in _list_callers()[1:]):
        return "It comes from a program that an agent started."
    return None


def note_program(session: Session) -> None:
    """Remembers the process of the session's agent, unless the one that is known still runs."""
    if session.program:
        with suppress(OSError):
            os.kill(int(session.program[0]), 0)
            return
    if callers := _list_callers():
        session.program = [callers[0].pid, callers[0].started]


def _list_callers() -> list[Process]:
    """The program that ran this hook, the one that started it, and so on. Shells are left out."""
    if not (caller := os.environ.get(CALLER_VARIABLE, "")).isdecimal():
        return []
    table = {process.pid: process for process in processes()}
    callers, pid = [], int(caller)
    while process := table.pop(pid, None):
        if process.name.removeprefix("-") not in _SHELLS:
            callers.append(process)
        pid = process.parent
    return callers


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
