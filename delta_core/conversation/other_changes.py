"""Reviews what other conversations have left pending in the files that a command would publish."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from delta_core.base.schema.activity import AgentActivity
from delta_core.base.schema.changes import FileChange
from delta_core.base.schema.report import Report
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker import Tracker
from delta_core.conversation.journal.state import ConversationState, read_conversation
from delta_core.conversation.pending import list_pending_journals
from delta_core.conversation.runtime import Runtime
from delta_core.conversation.work_review import describe_request
from delta_core.errors import UsageError
from delta_core.events import StageStarted
from delta_core.review.project import open_project
from delta_core.review.reviewers import review_work
from delta_core.review.work import Work


@dataclass(frozen=True)
class OtherChange:
    """Another conversation's pending change. It is only read, since that one may be running."""

    conversation_id: str
    state: ConversationState
    workspace: Workspace
    tracker: Tracker
    files: list[FileChange]


async def find_other_changes(
    own: Workspace, own_journal: Path | None, checkouts: Iterable[Path]
) -> list[OtherChange]:
    """Lists the other conversations, open or closed, with pending work in these checkouts."""
    found = []
    for root in sorted(checkouts):
        workspace = own if root == own.root else await Workspace.open(root)
        for path in list_pending_journals(root):
            if path == own_journal:
                continue
            state = await asyncio.to_thread(read_conversation, path)
            saved = state.change.tracker_state
            # The snapshots may have been deleted to reclaim their space.
            if saved and workspace.store.has(saved.details):
                tracker = Tracker(workspace, saved, None)
                if files := (await tracker.change()).files:
                    found.append(OtherChange(path.stem, state, workspace, tracker, files))
    return found


async def record_other_commits(workspace: Workspace, own_journal: Path | None) -> None:
    """Marks as unreviewed the commits that other agents have made since their last snapshots.

    A hooked agent's turn has none between its prompt and its stop.
    """
    commits = workspace.unreviewed_commits
    known = commits.ids()
    for path in list_pending_journals(workspace.root):
        # A journal that is too new to read must not keep every push back.
        with suppress(UsageError):
            state = (
                None if path == own_journal else await asyncio.to_thread(read_conversation, path)
            )
            saved = state.change.tracker_state if state else None
            if saved and saved.stepping and workspace.store.has(saved.details):
                await Tracker(workspace, saved, None).update()
    # These updates are not saved, so each finds the same commits anew, even after they have passed.
    commits.remove_cleared(commits.ids() - known)


async def list_held_commits(workspace: Workspace, tips: Sequence[str]) -> list[str]:
    """Lists the agents' unreviewed commits that a push of `tips` would send, newest first."""
    if not (tips and (repository := workspace.repository)):
        return []
    await record_other_commits(workspace, None)
    listing = ("rev-list", "--ignore-missing", *tips, "--not", "--remotes", "--")
    outgoing = (await asyncio.to_thread(repository.git.text, *listing)).split()
    unreviewed = workspace.unreviewed_commits.ids()
    return [commit for commit in outgoing if commit in unreviewed]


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
    return await review_work(project, runtime.model, log.emit, work, state.change.waivers, number)
