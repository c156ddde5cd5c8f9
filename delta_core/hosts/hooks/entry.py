"""Answers one call of a hook. Only events that need the pipeline load it."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from delta_core.base.inner_agent import INNER_AGENT_VARIABLE
from delta_core.base.secrets import mask_cloud_secrets, redact
from delta_core.base.storage import project_root
from delta_core.changes.gaps import note_gap, watch_for_missed_hooks
from delta_core.errors import DeltaError, UsageError
from delta_core.hosts.hooks import MAX_PAYLOAD_BYTES, authorship, command_filter, spool, task_list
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
from delta_core.hosts.hooks.fired import note_fired
from delta_core.hosts.hooks.session import OutOfTime, Session, find_session, find_top_session_id

if TYPE_CHECKING:
    from delta_core.hosts.hooks.claude_mod import ModModel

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
    event = session = mod = None

    def send(answer: Answer) -> None:
        text = _format(dialect, event.moment if event else "stop", answer) if any(answer) else ""
        if event and mod:
            text += json.dumps({"handled": _name_event(event)}) + "\n"
        if text:
            say(text)

    try:
        payload = _parse(data)
        dialect = find_dialect(agent, payload)
        if not (event := _read_event(dialect, payload)):
            return
        if _name_event(event) in os.environ.get(_ANSWERED_VARIABLE, "").split():
            return
        session = find_session(dialect.name, event)
        secret = get_text(payload, "delta_mod_secret")
        if secret and not (mod := _accept_mod(session, secret, relay or say)):
            return
        _note_firing(session, {agent, dialect.name}, event, by_mod=bool(mod))
        deadline = began + _read_timeout(event.moment) * _SHARE_OF_TIMEOUT
        if (answer := _answer_without_journal(session, event, deadline)) is None:
            from delta_core.hosts.hooks.handling import handle

            def give_up(error: DeltaError) -> None:
                send(_fail(event, session, error))

            answer = handle(dialect, session, event, began, deadline, give_up, mod)
        if event.moment == "after":
            answer = answer._replace(context=_check_edit(session, event))
    except (Exception, KeyboardInterrupt) as error:
        answer = _fail(event, session, error)
    send(answer)


def _parse(data: bytes) -> Payload:
    remedy = "This command is for an agent's hooks; `delta hooks install` sets them up."
    if len(data) > MAX_PAYLOAD_BYTES:
        raise UsageError(f"The hook's input is over the limit of {MAX_PAYLOAD_BYTES >> 20} MiB.")
    with suppress(ValueError, RecursionError):
        if isinstance(payload := json.loads(data.decode("utf-8-sig", "replace")), dict) and payload:
            return payload
    raise UsageError("The hook's input is not an event in JSON.", remedy)


def _read_event(dialect: Dialect, payload: Payload) -> HookEvent | None:
    """The event, in the session that answers for it. None means that it is to be ignored."""
    if not (event := dialect.read(payload)):
        return None
    event = event._replace(cwd=os.path.abspath(event.cwd), session_id=find_top_session_id(event))
    # A subagent's prompt is an agent's text, and its parent's stop answers for its work.
    return None if event.subagent and event.moment not in ("before", "after") else event


def _read_timeout(moment: Moment) -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(os.environ.get(HOOK_TIMEOUT_VARIABLE, ""))) < TIMEOUTS[moment]:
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


def _accept_mod(session: Session, secret: str, relay: Callable[[str], None]) -> "ModModel | None":
    """The model for an event that Claude Code's mod sent. None leaves it to the command hooks.

    The mod runs in all the user's projects, and only those with Delta's hooks are its business.
    """
    if not session.conversation_id:
        return None
    from delta_core.hosts.hooks.claude_mod import ModModel
    from delta_core.hosts.hooks.host_reviewer import is_host_chosen

    return ModModel(secret, session.folder / "replies", relay) if is_host_chosen("claude") else None


def _answer_without_journal(session: Session, event: HookEvent, deadline: float) -> Answer | None:
    """Does what needs no journal. None means that there is more to do."""
    if event.moment == "before":
        from delta_core.hosts.hooks.tampering import find_refusal

        if refusal := find_refusal(session.root, event):
            if session.working:
                spool.append(session.folder, event, refusal)
            return Answer(objection=refusal)
    authorship.note_agents_prompts(session, authorship.list_sent_prompts(event))
    if event.moment == "after" and not event.subagent:
        task_list.note_call(session.folder, event.call)
    if event.moment in ("before", "after"):
        is_done = _record_plain_call(session, event)
    elif event.moment == "end":
        # This comes first, because an agent that is exiting gives the hook very little time.
        is_done = not _end_session(session, deadline)
    else:
        is_done = event.moment == "compact" and not session.rules_given
    return Answer() if is_done else None


def _check_edit(session: Session, event: HookEvent) -> str:
    if not (session.checks_edits and event.call.paths) or event.call.failed:
        return ""
    import asyncio

    from delta_core.hosts.hooks.edit_checks import check_edit

    # The review runs these checks again, and reports whatever is wrong with them.
    with suppress(DeltaError):
        return asyncio.run(check_edit(session, event))
    return ""


def _record_plain_call(session: Session, event: HookEvent) -> bool:
    """Records a tool call that needs no answer and no pipeline. False means that it needs them."""
    command, filter_data = event.call.command, session.command_filter
    if event.call.writes_to_forge:
        return False
    if not (command or event.call.paths):
        # Any other tool may write files too, so the turn must be followed by then.
        return session.working or event.moment == "after" or not event.call.tool
    if not (session.working and filter_data):
        return False
    if event.moment == "before" and command:
        suspect = command_filter.may_publish, command_filter.may_be_forbidden
        if any(test(filter_data, command) for test in suspect):
            return False
    import asyncio

    from delta_core.hosts.hooks import calls

    if not (state := calls.find_open_turn(session)):
        return False
    spool.append(session.folder, event)
    asyncio.run(calls.snapshot_call(session, state, event))
    return True


def _end_session(session: Session, deadline: float) -> bool:
    """Lets other conversations take over the session's change. Returns whether a turn was open."""
    from delta_core.changes.timeline import Timeline

    with session.lock(deadline):
        was_working = session.working
        if session.conversation_id:
            Timeline(session.root).set_status(session.conversation_id, "pending")
            session.ended, session.working = True, False
            session.save()
    return was_working


def _fail(event: HookEvent | None, session: Session | None, error: BaseException) -> Answer:
    """Lets the agent go on, unless it may be about to publish, and tells the user what is wrong."""
    if event and event.moment not in ("start", "compact", "end"):
        note_gap(session.root if session else project_root(Path(event.cwd)))
    is_call = event is not None and event.moment in ("before", "after")
    is_held = event is not None and _must_hold(event, session, error)
    # The prompt and the stop report a lasting fault, so the calls between them need not.
    if is_call and not is_held:
        return Answer()
    from delta_core.base.crash import to_user_error
    from delta_core.base.prompts import prompt

    stopped = isinstance(error, KeyboardInterrupt)
    cause = DeltaError("The hook was interrupted.") if stopped else to_user_error(error)
    message = f"Delta: the agent's work is unreviewed. {cause}"
    if not is_held:
        return Answer(message=message)
    advice = "To publish anyway, run the command yourself."
    return Answer(
        objection=prompt("hosts/hook_unreviewed", cause=cause), message=f"{message} {advice}"
    )


def _must_hold(event: HookEvent, session: Session | None, error: BaseException) -> bool:
    """Whether a command that could not be judged must wait.

    A lasting fault holds only what plainly publishes, or it would stop much harmless work too.
    """
    if event.moment != "before":
        return False
    if event.call.writes_to_forge:
        return True
    filter_data = (session and session.command_filter) or command_filter.build_filter((), ())
    if isinstance(error, OutOfTime):
        return command_filter.may_publish(filter_data, event.call.command)
    return command_filter.plainly_publishes(filter_data, event.call.command)


def _format(dialect: Dialect, moment: Moment, answer: Answer) -> str:
    from delta_core.base.text import escape_controls

    safe = Answer(*(escape_controls(redact(text)) for text in answer))
    return "".join(f"{json.dumps(line)}\n" for line in dialect.write(moment, safe))
