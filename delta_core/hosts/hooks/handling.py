"""Handles the events that need the pipeline, one at a time for each session, and in time."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from delta_core.base.text import truncate_middle
from delta_core.errors import DeltaError, UsageError
from delta_core.hosts.hooks import calls, spool, turn
from delta_core.hosts.hooks.claude_mod import ModModel, current_mod
from delta_core.hosts.hooks.commands import judge_command
from delta_core.hosts.hooks.dialect import MAX_TEXT, Answer, Dialect, HookEvent
from delta_core.hosts.hooks.host_reviewer import choose_options
from delta_core.hosts.hooks.open_session import OpenSession, open_session
from delta_core.hosts.hooks.prompting import handle_compaction, handle_prompt, handle_start
from delta_core.hosts.hooks.session import OutOfTime, Session, remove_orphans
from delta_core.hosts.hooks.stopping import handle_end, handle_stop

# The model gets this share of the time, and the work as a whole that one. The rest is for
# reporting what is known by then.
_MODEL_SHARE, _WORK_SHARE = 0.8, 0.9


def handle(
    dialect: Dialect,
    session: Session,
    event: HookEvent,
    began: float,
    deadline: float,
    give_up: Callable[[DeltaError], None],
    mod: ModModel | None,
) -> Answer:
    """Returns the answer to an event whose hook `began` at that Unix time.

    If work that can't be cancelled lasts until `deadline`, calls `give_up` and ends the process,
    because an agent that times a hook out goes on as if all were well. `mod` is the model that
    came with the event, if Claude Code's mod sent it.
    """
    late = OutOfTime("Delta ran out of the time that the agent allows a hook.")

    def quit_late() -> None:
        give_up(late)
        os._exit(0)

    async def work() -> Answer:
        current_mod.set(mod)
        async with asyncio.timeout(began + (deadline - began) * _WORK_SHARE - time.time()):
            return await _answer(dialect, session, event, began + (deadline - began) * _MODEL_SHARE)

    timer = threading.Timer(deadline - time.time(), quit_late)
    timer.start()
    try:
        with session.lock(deadline):
            if (repeated := _repeat_last_answer(session, event, began)) is not None:
                return repeated
            return asyncio.run(work())
    except TimeoutError:
        raise late from None
    finally:
        timer.cancel()


async def _answer(dialect: Dialect, session: Session, event: HookEvent, deadline: float) -> Answer:
    if not session.conversation_id:
        remove_orphans(session.root)
    session.agent = dialect.name
    async with open_session(session) as opened:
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
        warnings = (f"Delta: {text}" for text in dict.fromkeys(opened.frontend.warnings))
        message = "\n".join(filter(None, (answer.message, *warnings)))
        answer = answer._replace(message=truncate_middle(message, MAX_TEXT))
        if event.moment == "stop":
            session.last_stop |= {"at": time.time(), "answer": list(answer)}
        else:
            session.last_stop = {}
        return answer


async def _handle_call(opened: OpenSession, event: HookEvent, deadline: float) -> Answer:
    await turn.join_turn(opened, has_worked=event.moment == "after")
    answer, may_publish = Answer(), event.call.command or event.call.writes_to_forge
    if not (may_publish or event.call.paths):
        return answer
    if event.moment == "before" and may_publish:
        answer = await judge_command(opened, event, deadline)
    spool.append(opened.session.folder, event, refusal=answer.objection)
    state = await asyncio.to_thread(calls.find_open_turn, opened.session)
    if state and not answer.objection:
        await calls.snapshot_call(opened.session, state, event)
    return answer


def _repeat_last_answer(session: Session, event: HookEvent, began: float) -> Answer | None:
    """The answer to a stop whose hook fired twice at once. None means that the event is new."""
    last = session.last_stop
    if event.moment == "stop" and last and began < last["at"]:
        return Answer(*last["answer"])
    return None
