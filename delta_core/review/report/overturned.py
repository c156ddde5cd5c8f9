"""Finds the verdicts that the reviewer took back with no revision, as after an agent's dispute."""

from delta_core.base.schema.changes import ChangeSet
from delta_core.base.schema.report import Report
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.review.evidence.last_round import compare_with_last_round


def list_overturned(
    workspace: Workspace, last: Report | None, report: Report, change: ChangeSet
) -> list[str]:
    """Blocks. Returns the rules that `report` passes and that an earlier round failed unrevised.

    `last` is the previous review of the change, or None if there was none.
    """
    if last is None:
        return []
    passing = [
        rule.id
        for rule in report.rules
        if rule.by == "model" and rule.state in ("scored", "not_applicable") and not rule.failed
    ]
    failed = {rule.id for rule in last.rules if rule.failed and rule.by == "model"}
    # With a new precedent, it was the user who settled the matter.
    is_same_question = last.commits == report.commits and last.precedents >= report.precedents
    overturned = set(last.overturned)
    if is_same_question and failed.intersection(passing):
        compared = compare_with_last_round(workspace, last, change)
        if compared and not compared.revised:
            overturned |= failed
    return [rule_id for rule_id in passing if rule_id in overturned]
