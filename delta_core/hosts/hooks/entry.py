"""Answers one call of a hook: reads its event, has it handled, and prints the answer."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from delta_core.base.crash import to_user_error
from delta_core.base.environment import INNER_AGENT_VARIABLE
from delta_core.base.prompts import prompt
from delta_core.base.secrets import mask_cloud_secrets, redact
from delta_core.base.storage import project_root
from delta_core.base.text import escape_controls
from delta_core.changes.gaps import note_gap, watch_for_missed_hooks
from delta_core.errors import DeltaError, UsageError
from delta_core.hosts.hooks import MAX_PAYLOAD_BYTES
from delta_core.hosts.hooks.claude_mod import ModModel
from delta_core.hosts.hooks.commands import plainly_publishes
from delta_core.hosts.hooks.dialect import (
    TIMEOUTS,
    Answer,
    Dialect,
    HookEvent,
    Moment,
    Payload,
    get_text,
)
from delta_core.hosts.hooks.dialects import find_dialect, load_dialect
from delta_core.hosts.hooks.edit_checks import check_edit
from delta_core.hosts.hooks.handling import handle_with_journal, handle_without_journal
from delta_core.hosts.hooks.reviewing_model import is_host_chosen
from delta_core.hosts.hooks.session import (
    OutOfTime,
    Session,
    find_session,
    find_top_session_id,
    note_fired,
)

HOOK_TIMEOUT_VARIABLE = "DELTA_HOOK_TIMEOUT"
"""The seconds that the agent allows a hook, if that is less than Delta installs it with."""
_ANSWERED_VARIABLE = "DELTA_MOD_ANSWERED"
"""Claude Code's mod lists here the events that Delta has answered through it already."""
_SHARE_OF_TIMEOUT = 0.9


def respond(
    agent: str,
    data: bytes,
    say: Callable[[str], None],
    began: float,
    relay: Callable[[str], None] | None = None,
) -> None:
    """Handles the event in `data`, and calls `say` with what to print, if anything. Never raises.

    `began` is the Unix time at which the hook started. If the work outlasts the agent's timeout,
    this says so and ends the process. Requests for Claude Code's mod go to `relay`, or to `say`.
    """
    if os.environ.get(INNER_AGENT_VARIABLE):
        return
    # Most hooks store what the agent ran without reading the settings, which name the provider.
    mask_cloud_secrets()
    dialect = load_dialect(agent)
    event: HookEvent | None = None
    session: Session | None = None
    mod: ModModel | None = None

    def send(answer: Answer) -> None:
        text = _format_answer(dialect, event.moment if event else "stop", answer)
        if event and mod:
            text += json.dumps({"handled": _name_event(event)}) + "\n"
        if text:
            say(text)

    def send_fault(error: BaseException) -> None:
        send(_answer_fault(event, session, error))

    try:
        payload = _parse_payload(data)
        dialect = find_dialect(agent, payload)
        event = _read_event(dialect, payload)
        if not event or _name_event(event) in os.environ.get(_ANSWERED_VARIABLE, "").split():
            return
        session = find_session(dialect.name, event)
        secret = get_text(payload, "delta_mod_secret")
        if secret and not (mod := _accept_mod(session, secret, relay or say)):
            return
        _note_firing(session, {agent, dialect.name}, event, by_mod=bool(mod))
        deadline = began + _read_timeout(event.moment) * _SHARE_OF_TIMEOUT
        answer = handle_without_journal(session, event, deadline)
        if answer is None:
            answer = handle_with_journal(dialect, session, event, began, deadline, send_fault, mod)
        if event.moment == "after":
            answer = answer._replace(context=check_edit(session, event))
    except (Exception, KeyboardInterrupt) as error:
        send_fault(error)
    else:
        send(answer)


def _parse_payload(data: bytes) -> Payload:
    if len(data) > MAX_PAYLOAD_BYTES:
        raise UsageError(f"The hook's input is over the limit of {MAX_PAYLOAD_BYTES >> 20} MiB.")
    with suppress(ValueError, RecursionError):
        payload = json.loads(data.decode("utf-8-sig", "replace"))
        if payload and isinstance(payload, dict):
            return payload
    raise UsageError(
        "The hook's input is not an event in JSON.",
        "This command is for an agent's hooks; `delta hooks install` sets them up.",
    )


def _read_event(dialect: Dialect, payload: Payload) -> HookEvent | None:
    """The event, in the session that answers for it. None means that it is to be ignored."""
    if not (event := dialect.read(payload)):
        return None
    event = event._replace(cwd=os.path.abspath(event.cwd), session_id=find_top_session_id(event))
    # A subagent's prompt is an agent's text, and its parent's stop answers for its work.
    if event.subagent and not event.is_call:
        return None
    return event


def _read_timeout(moment: Moment) -> float:
    """The seconds that the agent allows the hook of this moment."""
    with suppress(ValueError):
        seconds = float(os.environ.get(HOOK_TIMEOUT_VARIABLE, ""))
        if 0 < seconds < TIMEOUTS[moment]:
            return seconds
    return TIMEOUTS[moment]


def _name_event(event: HookEvent) -> str:
    """A word that is the same for an event whether the mod or a command hook reports it."""
    identity = (event.session_id, event.moment, event.call.id, event.call.command, event.cwd)
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]


def _note_firing(session: Session, agents: set[str], event: HookEvent, *, by_mod: bool) -> None:
    watch_for_missed_hooks(session.root)
    for agent in agents:
        note_fired(session.root, agent, event.moment)
        if by_mod:
            note_fired(session.root, agent, "mod")


def _accept_mod(session: Session, secret: str, relay: Callable[[str], None]) -> ModModel | None:
    """The model for an event that Claude Code's mod sent. None leaves it to the command hooks.

    The mod runs in all the user's projects, and serves only those with Delta's hooks.
    """
    if session.conversation_id and is_host_chosen("claude"):
        return ModModel(secret, session.folder / "replies", relay)
    return None


def _answer_fault(event: HookEvent | None, session: Session | None, error: BaseException) -> Answer:
    """Lets the agent go on, unless it may be about to publish, and tells the user what is wrong."""
    if event and event.moment not in ("start", "compact", "end"):
        note_gap(session.root if session else project_root(Path(event.cwd)))
    if isinstance(error, KeyboardInterrupt):
        error = DeltaError("The hook was interrupted.")
    cause = to_user_error(error)
    message = f"Delta: the agent's work is unreviewed. {cause}"
    if not (event and event.is_call):
        return Answer(message=message)
    # The prompt and the stop report a lasting fault, so the calls between them need not.
    if event.moment == "after" or not _must_hold(event, session, error):
        return Answer()
    return Answer(
        objection=prompt("hosts/hook_unreviewed", cause=cause),
        message=f"{message} To publish anyway, run the command yourself.",
    )


def _must_hold(event: HookEvent, session: Session | None, error: BaseException) -> bool:
    """Whether a call that could not be judged must wait.

    A lasting fault holds only what plainly publishes, or it would stop much harmless work too.
    """
    command = event.call.command
    if not command:
        return event.call.writes_to_forge
    if isinstance(error, OutOfTime):
        return True
    return plainly_publishes(command, session.publishing if session else [])


def _format_answer(dialect: Dialect, moment: Moment, answer: Answer) -> str:
    """The lines to print, with credentials masked and control characters escaped."""
    if not any(answer):
        return ""
    safe = Answer(*(escape_controls(redact(text)) for text in answer))
    return "".join(f"{json.dumps(line)}\n" for line in dialect.write(moment, safe))
