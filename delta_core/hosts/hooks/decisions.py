"""What only the user may decide for a hooked session: waivers, delays and overrides."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace

from delta_core.base.schema.rulebook import Due, Level
from delta_core.conversation.active_project import ActiveProject
from delta_core.conversation.journal.journal import locate_logs
from delta_core.conversation.owed import record_deferral
from delta_core.conversation.waivers import record_waiver
from delta_core.errors import UsageError
from delta_core.events import Notice
from delta_core.hosts.hooks.dialect import TIMEOUTS, Answer
from delta_core.hosts.hooks.open_session import OpenSession, open_session
from delta_core.hosts.hooks.session import Session
from delta_core.review.rules.lookup import parse_waiver, split_rule_ids
from delta_core.review.waivers.trailers import write_trailer

_TYPED = re.compile(
    r"\s*`?delta: *(?:override|(?:(?P<waive>waive)|(?P<later>later))\b *(?P<rest>.*?))"
    r"[.` ]*(?:\r?\n|$)",
    re.I,
)


async def waive(session: Session, rule_id: str, reason: str) -> None:
    """Waives a rule for the session's pending change. It waits while a review is running."""
    async with _open(session) as opened:
        await _waive(opened, rule_id, reason)


async def defer(session: Session, rule_ids: Sequence[str]) -> None:
    """Puts these rules off until publishing, or else those that the session's change fails."""
    async with _open(session) as opened:
        await _defer(opened, rule_ids)


async def set_precedent(session: Session, rule_id: str, reason: str, files: Sequence[str]) -> None:
    """Saves that something never violates a rule, and applies that to the pending change."""
    async with _open(session) as opened:
        active = await _activate(opened)
        await active.set_precedent(rule_id, reason, files, has_work=bool(opened.state.pinned))


async def set_level(session: Session, rule_id: str, level: Level, due: Due) -> None:
    """Saves a rule's level, and applies it to the pending change."""
    async with _open(session) as opened:
        await (await _activate(opened)).set_level(rule_id, level, due)


async def _activate(opened: OpenSession) -> ActiveProject:
    """The session's project, ready for a decision that outdates its last review."""
    opened.session.last_stop = {}
    # Nothing that the settings name is run here, so they need no trust.
    options, logs = replace(opened.options, trust=True), locate_logs(opened.session.journal)
    return ActiveProject(options, await opened.read_project(), opened.log, logs)


async def override(session: Session) -> None:
    """Lets the agent publish the files as they are now, until the end of the turn that does so."""
    async with _open(session) as opened:
        await _override(opened)


async def apply_typed_decision(opened: OpenSession, text: str) -> Answer:
    """Carries out a prompt whose first line is `delta: override`, `waive` or `later`."""
    if not (typed := _TYPED.match(text)):
        return Answer()
    try:
        if typed["waive"]:
            done = await _waive_typed(opened, typed["rest"])
        elif typed["later"]:
            done = await _defer_typed(opened, typed["rest"])
        else:
            done = await _override(opened)
    except UsageError as error:
        return Answer(message=f"Delta: {error}")
    return Answer(
        context=f"Delta has recorded the user's decision. {done}", message=f"Delta: {done}"
    )


async def _waive(opened: OpenSession, rule_id: str, reason: str) -> str:
    rule_id = record_waiver(opened.log, (await opened.read_project()).rulebook, rule_id, reason)
    opened.session.last_stop = {}
    return f"Rule {rule_id} is waived for this change. For CI: {write_trailer(rule_id, reason)}"


async def _waive_typed(opened: OpenSession, text: str) -> str:
    rule_ids, reason = parse_waiver((await opened.read_project()).rulebook, text, "delta: waive")
    return " ".join([await _waive(opened, rule_id, reason) for rule_id in rule_ids])


async def _defer_typed(opened: OpenSession, text: str) -> str:
    """The line may go on with ids, and then with words for the agent."""
    rulebook = (await opened.read_project()).rulebook
    return await _defer(opened, split_rule_ids(rulebook, text, "put off")[0])


async def _defer(opened: OpenSession, rule_ids: Sequence[str]) -> str:
    opened.session.last_stop = {}
    return record_deferral(opened.log, (await opened.read_project()).rulebook, rule_ids)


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
