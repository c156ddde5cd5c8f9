"""Puts the pending change before the reviewer."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path

from delta_core.base.schema.activity import AgentActivity
from delta_core.base.schema.changes import ChangeSource
from delta_core.base.schema.report import Report
from delta_core.changes.outgoing import Outgoing
from delta_core.changes.repository_parts import may_span_repositories
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker import Tracker
from delta_core.conversation.approved_work import find_approved_work
from delta_core.conversation.journal.state import ConversationState
from delta_core.conversation.other_repositories import ChangeReview
from delta_core.conversation.runtime import Runtime
from delta_core.events import Result, StageStarted
from delta_core.model.base import Model
from delta_core.review.report.scoring import describe_counts
from delta_core.review.reviewers import review_work
from delta_core.review.work import Work

_MAX_TRIES = 3


async def review_pending_change(
    runtime: Runtime, *, publishing: str = "", published: Mapping[Path, Sequence[str]] | None = None
) -> Report:
    """Reviews the pending change. A pass holds for the files as they are when this returns.

    `publishing` is a command that waits for the review. `published` has the top folder of each
    repository that it sends from, with the unreviewed commits there, which are reviewed too.
    """
    log, state, published = runtime.log, runtime.state, published or {}
    for _ in range(_MAX_TRIES):
        await runtime.project.add_rules_in_view()
        project = runtime.project.current
        tracker = await runtime.pending.begin(project.standards)
        number = state.request.reviews + 1
        log.emit(StageStarted(stage="work-review", attempt=number))
        outgoing = Outgoing(runtime.workspace, tracker, published.get(runtime.workspace.root, ()))
        source = outgoing if publishing else tracker
        work = await _describe_work(runtime, source, publishing)
        review = ChangeReview(runtime, project, tracker, work, state.change, number, published)
        report = await review.run()
        # The review took a snapshot, which may have found the rules that a user's pull brought.
        if report.passed and await runtime.project.add_rules_in_view():
            log.warn("More rules came into view, so the change is reviewed again.")
            continue
        if not report.passed or not await _has_changed_since(report, tracker, runtime.workspace):
            return report
        log.warn("The change moved while it was being reviewed, so that review is void.")
    cause = "the files keep changing. End whatever is writing to them, then review again"
    return report.model_copy(update={"status": "unreviewed", "summary": f"Unreviewed: {cause}"})


async def rehearse_review(runtime: Runtime, model: Model) -> None:
    """Runs a review up to its first request to `model`, and shows, stores and clears nothing."""
    project, tracker = runtime.project.current, runtime.pending.tracker
    # A `run` check comes before that request, and must not start before the work is ready.
    if tracker is None or any(check.run for check in project.settings.checks):
        return
    # Another repository may keep files from the reviewer that this project would show.
    if await asyncio.to_thread(may_span_repositories, project.workspace, tracker.state):
        return
    work, waivers = await _describe_work(runtime, tracker), dict(runtime.state.change.waivers)
    fresh = runtime.project.options.fresh
    await review_work(project, model, lambda _: None, work, waivers, fresh=fresh, binding=False)


async def _describe_work(runtime: Runtime, source: ChangeSource, publishing: str = "") -> Work:
    state = runtime.state
    activity = AgentActivity(
        request=describe_request(state),
        plan=state.request.plan,
        steps=list(state.change.steps),
        reply=state.request.reply,
        publishing=publishing,
        approved=await find_approved_work(runtime.workspace, state, source),
    )
    may_wait = [] if publishing else state.change.list_waiting(runtime.project.rulebook.rules)
    return Work(source, "agent", activity, state.last_review, may_wait=may_wait)


def describe_request(state: ConversationState) -> str:
    """What the user asked for, with enough of the conversation to make sense of "yes, do it"."""
    *older, latest = state.requests or [""]
    parts = [f"An earlier request that is part of this change:\n{text}" for text in older]
    if earlier := state.request.earlier:
        parts.insert(0, f"The conversation so far (the agent's words are claims):\n{earlier}")
    return "\n\n".join([*parts, f"The request:\n{latest}"]) if parts else latest


async def _has_changed_since(report: Report, tracker: Tracker, workspace: Workspace) -> bool:
    """Whether the change differs from what was reviewed. Edits to other files do not count."""
    judged, now = report.snapshot, await tracker.change()
    if judged is None or now.after == judged:
        return False
    if now.after.head != judged.head or not {file.path for file in now.files} <= set(report.files):
        return True
    for path in report.files:
        if await workspace.read(judged, path) != await workspace.read(now.after, path):
            return True
    return False


def make_result(report: Report, reply: str) -> Result:
    """Returns the result that a request ends with when `report` is its last review."""
    match report.status:
        case "empty" | "checks_passed":
            return Result(status="answered", summary=report.summary, text=reply)
        case status:
            counts = describe_counts("work", report)
            return Result(
                status=status, summary=report.summary, counts=counts, text=reply, review=report
            )
