"""Hands each event to the code for its moment, in time, and with the journal open if need be.

An ordinary tool call takes no lock and opens no journal. So it waits for no review that another
call has begun, and costs no more in a long session than in a short one.
"""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from delta_core.base.text import truncate_middle
from delta_core.changes.timeline import Timeline
from delta_core.errors import DeltaError, UsageError
from delta_core.hosts.hooks import authorship, calls, commands, spool, task_list, turn
from delta_core.hosts.hooks.claude_mod import ModModel
from delta_core.hosts.hooks.dialect import MAX_TEXT, Answer, Dialect, HookEvent
from delta_core.hosts.hooks.open_session import OpenSession, open_session
from delta_core.hosts.hooks.prompting import handle_compaction, handle_prompt, handle_start
from delta_core.hosts.hooks.reviewing_model import choose_options
from delta_core.hosts.hooks.session import OutOfTime, Session, remove_orphans
from delta_core.hosts.hooks.stopping import handle_end, handle_stop
from delta_core.hosts.hooks.tampering import find_refusal

_MODEL_SHARE = 0.8
"""The share of a hook's time that the model gets."""
_WORK_SHARE = 0.9
"""The share that the work as a whole gets. The rest is for reporting what is known by then."""


def handle_without_journal(session: Session, event: HookEvent, deadline: float) -> Answer | None:
    """Does the part of an event's work that needs no journal. None means that there is more."""
    if event.moment == "before" and (refusal := find_refusal(session.root, event)):
        if session.working:
            spool.append(session.folder, event, refusal)
        return Answer(objection=refusal)
    authorship.note_agents_prompts(session, authorship.list_sent_prompts(event))
    if event.moment == "after" and not event.subagent:
        task_list.note_call(session.folder, event.call)
    if event.is_call:
        is_done = _record_ordinary_call(session, event)
    elif event.moment == "end":
        # This comes before the journal, because an agent that is exiting allows very little time.
        had_open_turn = _end_session(session, deadline)
        is_done = not had_open_turn
    else:
        is_done = event.moment == "compact" and not session.rules_given
    return Answer() if is_done else None


def _record_ordinary_call(session: Session, event: HookEvent) -> bool:
    """Records a tool call in an open turn. False if it must be judged, or no turn is open."""
    call = event.call
    if call.writes_to_forge:
        return False
    if not (call.command or call.paths):
        # Any other tool may write files too, so the turn must be followed before it runs.
        return session.working or event.moment == "after" or not call.tool
    if not (session.working and session.knows_settings):
        return False
    decision = calls.classify_call(session, event)
    if event.moment == "before" and commands.needs_judging(session, call.command, decision):
        return False
    if not (state := calls.find_open_turn(session)):
        return False
    spool.append(session.folder, event)
    asyncio.run(calls.snapshot_call(session, state, event, decision))
    return True


def _end_session(session: Session, deadline: float) -> bool:
    """Lets other conversations take over the session's change. Returns whether a turn was open."""
    with session.lock(deadline):
        was_working = session.working
        if session.conversation_id:
            Timeline(session.root).set_status(session.conversation_id, "pending")
            session.ended, session.working = True, False
            session.save()
    return was_working


def handle_with_journal(
    dialect: Dialect,
    session: Session,
    event: HookEvent,
    began: float,
    deadline: float,
    give_up: Callable[[DeltaError], None],
    mod: ModModel | None,
) -> Answer:
    """Locks the session, and returns the answer to an event whose hook `began` at that Unix time.

    If work that can't be cancelled lasts until `deadline`, calls `give_up` and ends the process,
    because an agent that times a hook out goes on as if all were well. `mod` is the model that
    came with the event, if Claude Code's mod sent it.
    """
    late = OutOfTime("Delta ran out of the time that the agent allows a hook.")
    work_deadline = began + (deadline - began) * _WORK_SHARE
    model_deadline = began + (deadline - began) * _MODEL_SHARE

    def quit_late() -> None:
        give_up(late)
        os._exit(0)

    async def work() -> Answer:
        if not session.conversation_id:
            remove_orphans(session.root)
        session.agent = dialect.name
        async with asyncio.timeout(work_deadline - time.time()), open_session(session) as opened:
            opened.mod = mod
            return await _answer(opened, dialect, event, model_deadline)

    timer = threading.Timer(deadline - time.time(), quit_late)
    timer.start()
    try:
        with session.lock(deadline):
            # If two copies of the hook fired at once, the other has answered this stop by now.
            if event.moment == "stop" and began < session.last_stop.get("at", 0):
                return Answer(*session.last_stop["answer"])
            return asyncio.run(work())
    except TimeoutError:
        raise late from None
    finally:
        timer.cancel()


async def _answer(
    opened: OpenSession, dialect: Dialect, event: HookEvent, deadline: float
) -> Answer:
    session = opened.session
    if event.moment == "end":
        await handle_end(opened, event)
        return Answer()
    # Whatever uses broken settings reports them.
    with suppress(UsageError):
        opened.options = choose_options(dialect.name, session.root)
    session.link_to_project()
    if event.moment == "start":
        answer = await handle_start(opened, dialect)
    elif event.moment == "compact":
        answer = await handle_compaction(opened, dialect)
    elif event.moment == "prompt":
        answer = await handle_prompt(opened, dialect, event)
    elif event.moment == "stop":
        answer = await handle_stop(opened, dialect, event, deadline)
    else:
        answer = await _handle_call(opened, event, deadline)
    warnings = [f"Delta: {text}" for text in dict.fromkeys(opened.frontend.warnings)]
    message = "\n".join(filter(None, [answer.message, *warnings]))
    answer = answer._replace(message=truncate_middle(message, MAX_TEXT))
    if event.moment == "stop":
        session.last_stop |= {"at": time.time(), "answer": list(answer)}
    else:
        session.last_stop = {}
    return answer


async def _handle_call(opened: OpenSession, event: HookEvent, deadline: float) -> Answer:
    session, answer = opened.session, Answer()
    await turn.join_turn(opened, has_worked=event.moment == "after")
    may_publish = event.call.command or event.call.writes_to_forge
    if not (may_publish or event.call.paths):
        return answer
    decision = await asyncio.to_thread(calls.classify_call, session, event)
    if event.moment == "before" and may_publish:
        answer = await commands.judge_command(opened, event, decision, deadline)
    spool.append(session.folder, event, refusal=answer.objection)
    state = await asyncio.to_thread(calls.find_open_turn, session)
    if state and not answer.objection:
        await calls.snapshot_call(session, state, event, decision)
    return answer
