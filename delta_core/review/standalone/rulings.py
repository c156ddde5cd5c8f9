"""Keeps what the user rules with `delta review`'s flags: precedents, and findings as cases."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from delta_core.base.schema.changes import ChangeSet
from delta_core.base.schema.report import Report
from delta_core.base.schema.rulebook import Rulebook
from delta_core.changes.caller import refuse_if_run_by_agent
from delta_core.errors import UsageError
from delta_core.events import Emit, Notice
from delta_core.review.project import Project
from delta_core.review.rules.lookup import require_rule


class Rulings(NamedTuple):
    """What the user wants kept beyond one review. Each mapping gives a reason for a rule's id."""

    never: Mapping[str, str] = {}
    """Precedents to save."""
    confirm: Mapping[str, str] = {}
    """Findings to save as cases that violate their rule."""
    dismiss: Mapping[str, str] = {}
    """Findings to save as cases that do not."""
    never_files: Sequence[str] = ()


async def save_precedents(
    project: Project, rulings: Rulings, emit: Emit
) -> tuple[Project, dict[str, str]]:
    """Saves the new precedents. Returns the project with them in force, and their waivers."""
    from delta_core.review.precedents import save_precedent

    refuse_if_run_by_agent(project.workspace.root, "a precedent")
    reasons = {require_rule(project.rulebook, name).id: why for name, why in rulings.never.items()}
    waivers = {}
    for rule_id, reason in reasons.items():
        files = rulings.never_files
        saved = await asyncio.to_thread(save_precedent, project, rule_id, reason, files=files)
        emit(Notice(text=saved.message))
        project = project.with_precedent(saved.precedent)
        if saved.waives:
            waivers[rule_id] = reason
    return project, waivers


def list_labels(
    rulings: Rulings, rulebook: Rulebook, waivers: Mapping[str, str]
) -> dict[str, tuple[bool, str]]:
    """For each finding to save, by rule id: whether it is a violation, and why."""
    labels = {}
    waived = {*waivers, *(require_rule(rulebook, name).id for name in rulings.never)}
    for verb, reasons in (("confirm", rulings.confirm), ("dismiss", rulings.dismiss)):
        for name, why in reasons.items():
            rule_id = require_rule(rulebook, name, verb).id
            if rule_id in labels or rule_id in waived:
                raise UsageError(
                    f"Cannot {verb} rule {rule_id}, which another flag rules on too.",
                    "Save the finding first. A waived rule has none.",
                )
            labels[rule_id] = verb == "confirm", why
    return labels


async def save_cases(
    project: Project,
    change: ChangeSet,
    report: Report,
    labels: Mapping[str, tuple[bool, str]],
    emit: Emit,
) -> None:
    """Saves the finding of each rule in `labels`. Raises UsageError if one of them has none."""
    from delta_core.review.evaluation.saving import FailedReview, save_case

    failures = {result.id: result for result in report.rules if result.failed}
    if passed := next((rule_id for rule_id in labels if rule_id not in failures), None):
        raise UsageError(
            f"This review did not fail rule {passed}, so there is no finding to save.",
            "Run it without --confirm and --dismiss to see its findings.",
        )
    if change.after != report.snapshot:
        raise UsageError("The files changed during the review.", "Run it again.")
    for rule_id, (violates, why) in labels.items():
        failed = FailedReview(failures[rule_id], change, project.rulebook)
        message = await asyncio.to_thread(save_case, project, failed, violates=violates, why=why)
        emit(Notice(text=message))
