"""Collects all that a judge is shown about a change, as data."""

from delta_core.base.secrets import redact
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.review.evidence.context.gather import gather_context
from delta_core.review.evidence.evidence import WorkFacts
from delta_core.review.evidence.inspection import Inspection
from delta_core.review.evidence.last_round import compare_with_last_round
from delta_core.review.work import Denials, Work


def gather_facts(
    work: Work, found: Inspection, workspace: Workspace, denials: Denials
) -> WorkFacts:
    """Blocks. Adds what the snapshots show to what the checks and flags have `found`."""
    change, trees = found.shown, workspace.trees
    # A file that was hidden under its old name stays so.
    withheld = {file.path for file in change.files if file.content == "secret"}

    def hides(path: str) -> bool:
        return path in withheld or denials.hides(path) or workspace.withholds(change.after, path)

    def find_id(tree: str, path: str) -> str | None:
        entry = trees.leaf(tree, path)
        return entry.oid if entry else None

    # Work that has passed was judged with its context then.
    only_commits = work.activity.approved and not change.files
    return WorkFacts(
        activity=work.activity,
        by_agent=work.author == "agent",
        change=change,
        content_ids={
            file.path: [
                find_id(change.before.tree, file.old_path or file.path),
                find_id(change.after.tree, file.path),
            ]
            for file in change.files
        },
        context={} if only_commits else gather_context(workspace, change, hides),
        checks=found.checks,
        flags=found.flags,
        last_round=compare_with_last_round(workspace, work.last_report, change),
        hides=hides,
        mask=lambda line: redact(workspace.secret_lines.mask(line)),
    )
