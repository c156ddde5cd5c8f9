"""Reviews all that a command would publish: this conversation's work, and that of any other."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from delta_core.base.prompts import prompt
from delta_core.changes.outgoing import Sent
from delta_core.conversation.gate.published_checkouts import (
    find_published_checkouts,
    list_unreviewed_commits,
    select_sent_files,
)
from delta_core.conversation.runtime import Runtime
from delta_core.conversation.unreviewed_work import (
    OtherChange,
    find_unreviewed_work,
    review_other_change,
)
from delta_core.conversation.work_review import review_pending_change
from delta_core.errors import UsageError
from delta_core.review.report.feedback import write_feedback
from delta_core.shell.permissions.decision import Publication


@dataclass(frozen=True)
class Hold:
    """Why a command may not publish yet: a `summary` for the user, and a `reason` for the agent."""

    summary: str
    reason: str


async def find_hold(
    runtime: Runtime, script: str, publications: Sequence[Publication]
) -> Hold | None:
    """Runs the reviews that the script waits for. None means that it may run."""
    workspace, tracker = runtime.workspace, runtime.pending.tracker
    checkouts = await asyncio.to_thread(find_published_checkouts, workspace, script, publications)
    if checkouts is None:
        summary = "Delta can't tell from which repository it publishes."
        return Hold(summary, prompt("conversation/publish_elsewhere"))
    published = await list_unreviewed_commits(workspace, tracker, script, checkouts)
    with runtime.log.side_stage():
        report = await review_pending_change(runtime, publishing=script, published=published)
        if not report.passed:
            feedback = write_feedback(report)
            reason = prompt(
                "conversation/publish_refused", summary=report.summary, feedback=feedback
            )
            return Hold(report.summary, reason)
        try:
            return await _review_other_changes(runtime, select_sent_files(workspace, checkouts))
        except UsageError as error:
            return _hold_unreviewed(f"Another conversation's change can't be reviewed: {error}")


async def _review_other_changes(runtime: Runtime, sent: Sent) -> Hold | None:
    async def list_others() -> list[OtherChange]:
        return (await find_unreviewed_work(runtime.workspace, sent, runtime.log.journal.id)).changes

    passed = {}
    for other in await list_others():
        report, name = await review_other_change(runtime, other), other.conversation_id
        if not report.passed:
            summary, feedback = report.summary, write_feedback(report)
            reason = prompt(
                "conversation/publish_waits", conversation=name, summary=summary, feedback=feedback
            )
            return Hold(f"The files hold a change from conversation {name}. {summary}", reason)
        passed[name] = other.files
    if not passed:
        return None
    # An open conversation goes on working during these reviews.
    for other in await list_others():
        if other.files != passed.get(other.conversation_id):
            return _hold_unreviewed(
                f"Conversation {other.conversation_id} is still changing files."
            )
    return None


def _hold_unreviewed(summary: str) -> Hold:
    return Hold(summary, f"Not run. {summary} Tell the user that publishing waits for that.")
