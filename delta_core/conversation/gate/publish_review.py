"""Reviews all that a command would publish: this conversation's work, and that of any other."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from delta_core.base.prompts import prompt
from delta_core.changes.outgoing import Sent, find_sent_by_command
from delta_core.conversation.gate.foreign_repo import (
    find_published_checkouts,
    is_in_project,
    list_unreviewed_in,
    select_other_repositories,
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
    checkouts = await asyncio.to_thread(
        find_published_checkouts, runtime.workspace, script, publications
    )
    if checkouts is None:
        summary = "Delta can't tell from which repository it publishes."
        return Hold(summary, prompt("conversation/publish_elsewhere"))
    published = await _list_unreviewed_commits(runtime, script, checkouts)
    with runtime.log.side_stage():
        report = await review_pending_change(runtime, publishing=script, published=published)
        if not report.passed:
            feedback = write_feedback(report)
            reason = prompt(
                "conversation/publish_refused", summary=report.summary, feedback=feedback
            )
            return Hold(report.summary, reason)
        try:
            with_files = {place for place, sends_files in checkouts.items() if sends_files}
            # The project's pending changes cover the repositories within it too.
            if any(runtime.workspace.root in place.parents for place in with_files):
                with_files.add(runtime.workspace.root)
            return await _review_other_changes(runtime, Sent(checkouts=sorted(with_files)))
        except UsageError as error:
            return _hold_unreviewed(f"Another conversation's change can't be reviewed: {error}")


async def _list_unreviewed_commits(
    runtime: Runtime, script: str, checkouts: Mapping[Path, bool]
) -> dict[Path, list[str]]:
    """The commits that await review, by the top of each repository that the script sends from."""
    workspace, published = runtime.workspace, {}
    for top in await asyncio.to_thread(select_other_repositories, workspace, checkouts):
        is_watched = await is_in_project(workspace, top)
        published[top] = await list_unreviewed_in(runtime, top, script, is_watched=is_watched)
    own = {place: False for place in checkouts if place not in published}
    if own or not published:
        sent = await asyncio.to_thread(find_sent_by_command, workspace, script, own)
        published[workspace.root] = (await find_unreviewed_work(workspace, sent)).commits
    return published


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
