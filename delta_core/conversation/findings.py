"""Saves a finding that the user has confirmed or dismissed, as a labelled case."""

import asyncio
from pathlib import Path

from delta_core.base.schema.activity import AgentActivity
from delta_core.base.schema.changes import ChangeSet, Snapshot
from delta_core.base.schema.rulebook import Rule
from delta_core.changes.describing import describe_change
from delta_core.changes.snapshots.conversions import resolve_tree
from delta_core.conversation.journal import journal
from delta_core.conversation.journal.state import ConversationState
from delta_core.conversation.runtime import Runtime
from delta_core.conversation.work_review import describe_request
from delta_core.errors import UsageError
from delta_core.events import Reviewed
from delta_core.review.evaluation.saving import FailedReview, save_case
from delta_core.review.project import Project
from delta_core.review.rules.lookup import require_rule


async def save_finding(runtime: Runtime, rule_id: str, why: str, *, violates: bool) -> None:
    """Saves the rule's last finding in this conversation as a case, and tells the user."""
    project = runtime.project.current
    rule = require_rule(project.rulebook, rule_id, "confirm" if violates else "dismiss")
    failed = await asyncio.to_thread(_find_past_failure, project, runtime.log.journal.path, rule)
    await runtime.workspace.learn_secrets()
    message = await asyncio.to_thread(save_case, project, failed, violates=violates, why=why)
    runtime.log.inform(message)


def _find_past_failure(project: Project, path: Path, rule: Rule) -> FailedReview:
    """Finds the last work review that failed `rule`, by replaying the journal at `path`. Blocks.

    Raises UsageError if there is none.
    """
    workspace, state, last = project.workspace, ConversationState(), None
    for entry in journal.read(path):
        state.apply(entry)
        if not isinstance(entry, Reviewed) or not (snapshot := entry.report.snapshot):
            continue
        for result in entry.report.rules:
            # Ids shift when the rules are edited, so the rule is known by its words.
            if result.failed and result.text == rule.text:
                steps = list(state.change.steps)
                activity = AgentActivity(request=describe_request(state), steps=steps)
                last = result, snapshot, state.change.tracker_state, state.pinned, activity
    if last is None:
        raise UsageError(
            f"No review of work in this conversation has failed rule {rule.id}.",
            "Only a finding can be saved as a case. /review makes a review.",
        )
    result, snapshot, tracked, pinned, activity = last
    rulebook = (pinned or project.standards).rulebook
    if tracked:
        return FailedReview(result, describe_change(workspace, tracked), rulebook, activity)
    repository = workspace.repository
    head = resolve_tree(workspace.trees, repository, snapshot.head) if repository else None
    before = Snapshot(tree=head or workspace.trees.build({}))
    files, _ = workspace.differ.between(before.tree, snapshot.tree)
    return FailedReview(result, ChangeSet(before=before, after=snapshot, files=files), rulebook)
