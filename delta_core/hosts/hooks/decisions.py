"""What only the user may decide for a hooked session: waivers, precedents and overrides."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager

from delta_core.conversation.active_project import ActiveProject
from delta_core.conversation.journal.journal import locate_logs
from delta_core.conversation.waivers import record_waiver
from delta_core.errors import UsageError
from delta_core.events import Notice
from delta_core.hosts.hooks.dialect import TIMEOUTS, Answer
from delta_core.hosts.hooks.open_session import OpenSession, open_session
from delta_core.hosts.hooks.session import Session
from delta_core.review.waivers.trailers import write_trailer

_TYPED = re.compile(r"\s*`?delta: *(?:(override)|waive\b *(\S*) *(.*?))[.` ]*(?:\r?\n|$)", re.I)


async def waive(session: Session, rule_id: str, reason: str) -> None:
    """Waives a rule for the session's pending change. It waits while a review is running."""
    async with _open(session) as opened:
        await _waive(opened, rule_id, reason)


async def set_precedent(session: Session, rule_id: str, reason: str, files: Sequence[str]) -> None:
    """Saves that something never violates a rule, and applies that to the pending change."""
    async with _open(session) as opened:
        project = await opened.read_project()
        active = ActiveProject(opened.options, project, opened.log, locate_logs(session.journal))
        await active.set_precedent(rule_id, reason, files, has_work=bool(opened.state.pinned))
        opened.session.last_stop = {}


async def override(session: Session) -> None:
    """Lets the agent publish the files as they are now, until the end of the turn that does so."""
    async with _open(session) as opened:
        await _override(opened)


async def apply_typed_decision(opened: OpenSession, text: str) -> Answer:
    """Carries out a prompt whose first line is `delta: override` or `delta: waive ID REASON`."""
    if not (typed := _TYPED.match(text)):
        return Answer()
    try:
        done = await (_override(opened) if typed[1] else _waive(opened, typed[2], typed[3]))
    except UsageError as error:
        return Answer(message=f"Delta: {error}")
    return Answer(
        context=f"Delta has recorded the user's decision. {done}", message=f"Delta: {done}"
    )


async def _waive(opened: OpenSession, rule_id: str, reason: str) -> str:
    rule_id = record_waiver(opened.log, (await opened.read_project()).rulebook, rule_id, reason)
    opened.session.last_stop = {}
    return f"Rule {rule_id} is waived for this change. For CI: {write_trailer(rule_id, reason)}"


async def _override(opened: OpenSession) -> str:
    opened.session.override = (await opened.workspace.snapshot()).tree
    opened.session.override_used = False
    text = "The files as they are now may be published without a passing review."
    opened.log.emit(Notice(text=text, topic="override"))
    return text


@asynccontextmanager
async def _open(session: Session) -> AsyncIterator[OpenSession]:
    with ExitStack() as stack:
        lock = session.lock(time.time() + TIMEOUTS["stop"])
        await asyncio.to_thread(stack.enter_context, lock)
        async with open_session(session) as opened:
            yield opened
