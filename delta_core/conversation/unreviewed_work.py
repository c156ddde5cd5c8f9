"""Lists the unreviewed work that a command or a push would send. Every hold goes by this."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from delta_core.base.schema.activity import AgentActivity
from delta_core.base.schema.changes import FileChange
from delta_core.base.schema.report import Report
from delta_core.changes.details import TrackerDetails
from delta_core.changes.gaps import find_gap
from delta_core.changes.outgoing import Sent
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.timeline import Timeline
from delta_core.changes.tracker import Tracker
from delta_core.conversation.journal.state import ConversationState, read_conversation
from delta_core.conversation.other_repositories import ChangeReview
from delta_core.conversation.pending import locate_journal, open_tracker
from delta_core.conversation.runtime import Runtime
from delta_core.conversation.work_review import describe_request
from delta_core.errors import UsageError
from delta_core.events import StageStarted
from delta_core.review.project import Standards, open_project
from delta_core.review.work import Work
from delta_core.settings import Options


@dataclass(frozen=True)
class OtherChange:
    """Another conversation's pending change. It is only read, since that one may be running."""

    conversation_id: str
    state: ConversationState
    workspace: Workspace
    tracker: Tracker
    files: list[FileChange]


class UnreviewedWork(NamedTuple):
    """The part of what is sent that an agent made, and that has passed no review."""

    commits: list[str]
    """Oldest first."""
    changes: list[OtherChange]
    """The other conversations, open or closed, with pending work in the files that are sent."""


async def find_unreviewed_work(workspace: Workspace, sent: Sent, own: str = "") -> UnreviewedWork:
    """Looks at every pending change in the repository, and asks no model.

    `own` is the id of the conversation that publishes, which reviews its own files.
    """
    repository, suspected, changes = workspace.repository, set(sent.loose_commits), []
    roots = {*sent.checkouts}
    if repository and sent.commits:
        roots.update(filter(None, [workspace.root, *repository.other_worktrees().values()]))
    for root in sorted(roots):
        if repository and (gap := find_gap(root)):
            suspected.update(await asyncio.to_thread(gap.list_commits, repository))
        for checkout, tracker in await asyncio.to_thread(_open_trackers, workspace, root):
            # No snapshot has yet seen what was committed, amended or rebased since the last one.
            state = await tracker.update()
            suspected |= TrackerDetails.load(checkout.store, state).unreviewed
            if root in sent.checkouts and state.conversation != own:
                changes += await _describe_other(checkout, tracker)
    select = workspace.unreviewed_commits.select
    return UnreviewedWork(await asyncio.to_thread(select, list(sent.commits), suspected), changes)


def _open_trackers(own: Workspace, root: Path) -> list[tuple[Workspace, Tracker]]:
    """A tracker that only looks, for each change that is pending in a checkout. Blocks."""
    if not (changes := Timeline(root).read_open_changes()):
        return []
    workspace = own if root == own.root else Workspace(root)
    trackers = []
    for conversation, change in sorted(changes.items()):
        journal = locate_journal(root, conversation)
        if not journal.exists():
            continue
        state = change.state or read_conversation(journal).change.tracker_state
        # The snapshots may have been deleted to reclaim their space.
        if state and workspace.store.has(state.details):
            trackers.append((workspace, open_tracker(workspace, conversation, state)))
    return trackers


async def _describe_other(workspace: Workspace, tracker: Tracker) -> list[OtherChange]:
    """The tracker's change, unless the files have nothing of its agent's."""
    conversation, files = tracker.state.conversation, (await tracker.describe_recorded()).files
    if not (files and await tracker.has_agents_lines()):
        return []
    state = await asyncio.to_thread(read_conversation, locate_journal(workspace.root, conversation))
    return [OtherChange(conversation, state, workspace, tracker, files)]


async def review_other_change(runtime: Runtime, other: OtherChange) -> Report:
    """Judges the change by its own request and pinned rules, since it may have edited the rules."""
    log, state, workspace = runtime.log, other.state, other.workspace
    log.warn(
        f"Conversation {other.conversation_id} has a change in these files that has not passed "
        "review. It is reviewed before anything is published."
    )
    options = replace(runtime.project.options, work_dir=workspace.work_dir)
    project = await open_project(options, log.ask, workspace=workspace, pinned=state.pinned)
    activity = AgentActivity(
        request=describe_request(state),
        plan=state.request.plan,
        steps=list(state.change.steps),
        reply=state.request.reply,
    )
    number = runtime.state.request.reviews + 1
    log.emit(StageStarted(stage="work-review", attempt=number))
    work = Work(other.tracker, "agent", activity)
    return await ChangeReview(runtime, project, other.tracker, work, state.change, number).run()


async def is_on_trial(workspace: Workspace) -> bool:
    """Whether no rule blocks, so that work needs no verdict before it is published.

    That must also be so by each pending change's pinned settings, which its agent can't edit.
    """
    roots = {workspace.root}
    if workspace.repository:
        roots.update(filter(None, workspace.repository.other_worktrees().values()))
    standards: list[tuple[Workspace, Standards | None]] = [(workspace, None)]
    for root in roots:
        for checkout, tracker in await asyncio.to_thread(_open_trackers, workspace, root):
            journal = locate_journal(root, tracker.state.conversation)
            state = await asyncio.to_thread(read_conversation, journal)
            standards.append((checkout, state.pinned))
    for checkout, pinned in standards:
        # Nothing that the settings name is run here, so they need no trust.
        options = Options(work_dir=checkout.root, trust=True)
        try:
            project = await open_project(options, None, workspace=checkout, pinned=pinned)
        except UsageError:
            return False
        if not project.rulebook.only_warns:
            return False
    return True
