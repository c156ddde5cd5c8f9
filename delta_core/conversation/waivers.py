"""Records the user's waiver of a rule, and tells the agent how to carry it into a commit."""

import asyncio
from collections.abc import Sequence

from delta_core.base.prompts import prompt
from delta_core.base.schema.rulebook import Rulebook
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.conversation.journal.entries import NoteLeft, RuleWaived
from delta_core.conversation.journal.event_log import EventLog
from delta_core.conversation.journal.state import ConversationState
from delta_core.errors import DeltaError, UsageError
from delta_core.review.report.combining import drop_folder
from delta_core.review.rules.lookup import require_rule
from delta_core.review.waivers.store import WaiverStore
from delta_core.review.waivers.trailers import write_trailer


def record_waiver(log: EventLog, rulebook: Rulebook, name: str, reason: str) -> str:
    """Waives a rule for the pending change, or else the next one, and returns the rule's id.

    Each review of that change stores the waiver with the change's lines, which makes it last.
    """
    rule_id, reason = identify_rule(log.state, rulebook, name, "waive"), reason.strip()
    if not reason:
        raise UsageError("A waiver needs a reason.", f"Say why rule {name} should not hold.")
    fingerprint = rule.fingerprint if (rule := rulebook.find(rule_id)) else ""
    log.record(RuleWaived(rule_id=rule_id, reason=reason, fingerprint=fingerprint))
    _tell_agent(log, [write_trailer(drop_folder(rule_id), reason)])
    log.inform(f"Rule {rule_id} is waived for this change: {reason}")
    return rule_id


def identify_rule(state: ConversationState, rulebook: Rulebook, name: str, verb: str) -> str:
    """The id of the rule that the user names. `verb` says, for the error, what was asked."""
    # Only a review knows the rules of another repository that the change reaches.
    judged = state.last_review.rules if state.last_review else []
    if not rulebook.find(name) and any(rule.id == name for rule in judged):
        return name
    return require_rule(rulebook, name, verb).id


async def recall_waivers(log: EventLog, workspace: Workspace, rulebook: Rulebook) -> None:
    """Before a request, ends the waivers of lines that have gone, and names those to commit."""
    store = WaiverStore(workspace)
    try:
        uncommitted = await asyncio.to_thread(store.refresh)
    except DeltaError as error:
        log.warn(f"The stored waivers could not be brought up to date. {error}")
        return
    trailers = []
    for rule_id, reason in log.state.change.waivers.items():
        trailers.append(write_trailer(drop_folder(rule_id), reason))
    for waiver in uncommitted:
        if rule := waiver.find_rule(rulebook):
            trailers.append(write_trailer(rule.id, waiver.reason))
    _tell_agent(log, trailers)


def _tell_agent(log: EventLog, trailers: Sequence[str]) -> None:
    """Leaves a note with those of the trailers that no waiting note holds."""
    waiting = "\n".join(log.state.notes).splitlines()
    if untold := [trailer for trailer in dict.fromkeys(trailers) if trailer not in waiting]:
        text = prompt("conversation/waiver_trailers", trailers="\n".join(untold))
        log.record(NoteLeft(text=text))
