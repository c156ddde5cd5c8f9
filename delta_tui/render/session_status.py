"""How a hooked session stands, in the few words that the top of `delta tui --watch` shows."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from delta_core.base.text import pluralize
from delta_tui.render.entries import OUTCOMES, count_failures
from delta_tui.render.lines import BAD, MUTED, WARN

if TYPE_CHECKING:
    from delta_core.events import Result
    from delta_core.hosts.hooks.follower import SessionFollower

_BUSY = "$primary"


class Headline(NamedTuple):
    """A session's state as a mark and a word in one colour, and what there is to add."""

    mark: str
    word: str
    colour: str
    detail: str = ""


class SessionStatus(NamedTuple):
    """What the session bar and the banner show of one session."""

    conversation_id: str
    agent: str
    request: str
    headline: Headline
    publishing: str
    """Says that publishing is held or overridden. Empty if it is not known to be either."""
    has_verdict: bool
    """The latest request has been reviewed, or is being reviewed."""


def describe_session(follower: SessionFollower) -> SessionStatus:
    """Sum up a followed session, from the events that have been read so far."""
    session, request = follower.session, follower.state.request
    publishing = ""
    if follower.is_overridden and follower.state.pinned:
        publishing = "Override on"
    elif follower.state.pinned and _has_failed_to_pass(follower):
        publishing = "Publishing held"
    headline = _write_headline(follower)
    if session.ended:
        headline = headline._replace(detail="the session has ended")
    text = " ".join(follower.prompt[:200].split())
    has_verdict = follower.is_reviewing or request.report is not None
    return SessionStatus(
        session.conversation_id, follower.agent, text, headline, publishing, has_verdict
    )


def _has_failed_to_pass(follower: SessionFollower) -> bool:
    """Whether the session's latest work was rejected, deferred or left unreviewed."""
    request = follower.state.request
    if request.status:
        return bool(follower.result and follower.result.pending)
    return bool(follower.state.change.failing or (request.report and not request.report.passed))


def _describe_result(result: Result) -> str:
    """What the banner adds to the word for a result."""
    if result.status == "answered":
        return "nothing changed"
    parts = [result.counts]
    if result.review and result.review.unseen:
        parts.append(f"{pluralize(len(result.review.unseen), 'place')} not seen")
    if result.rescued:
        parts.append(f"{pluralize(len(result.rescued), 'edit')} of yours rescued")
    return " · ".join(filter(None, parts))


def _write_headline(follower: SessionFollower) -> Headline:
    request, result = follower.state.request, follower.result
    failed = count_failures(request.report) if request.report else ""
    if follower.is_reviewing:
        return Headline("●", "Reviewing", _BUSY, f"round {request.reviews + 1}")
    if follower.user_action:
        return Headline("–", follower.user_action.capitalize(), MUTED)
    if _has_failed_to_pass(follower) and not follower.state.pinned:
        return Headline("–", "No longer pending", MUTED, "undone, or taken over by another session")
    if request.status == "needs_input":
        return Headline("✗", "Not approved", BAD, f"{failed or 'it stalled'} · your turn")
    if request.status and result:
        return Headline(*OUTCOMES[result.status], _describe_result(result))
    if failed:
        doing = " · revising" if follower.is_active else ""
        return Headline("✗", "Rejected", BAD, failed + doing)
    if follower.is_active:
        return Headline("●", "Working", _BUSY, f"Delta reviews when {follower.agent} stops")
    if not follower.prompt:
        return Headline("○", "Ready", MUTED, "no prompt yet")
    return Headline("?", "Not reviewed yet", WARN, f"{follower.agent} has gone quiet")
