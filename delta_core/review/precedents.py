"""Saves the user's ruling that something is never a violation of a rule."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import ValidationError

from delta_core.base.rule_sources import PROJECT_FILE
from delta_core.base.schema.report import Report
from delta_core.base.secrets import redact
from delta_core.base.text import replace_surrogates
from delta_core.errors import UsageError
from delta_core.review.checks.saving import save_as_user
from delta_core.review.project import Project
from delta_core.review.rules.lookup import RuleIndex
from delta_core.settings import Precedent, config


class SavedPrecedent(NamedTuple):
    """What saving a precedent came to."""

    rule_id: str
    precedent: Precedent
    waives: bool
    """The caller should also waive the rule for the change at hand.

    False if a waiver would go further than the precedent: past the rule's check, or to other files.
    """
    message: str
    """For the user."""


def save_precedent(
    project: Project,
    rule_name: str,
    reason: str,
    report: Report | None = None,
    files: Sequence[str] = (),
) -> SavedPrecedent:
    """Blocks. Adds a precedent to `.delta.yaml` as an edit of the user's, or raises UsageError.

    `report` is the last review, or None if there was none.
    """
    workspace, index = project.workspace, RuleIndex(project.rulebook)
    rule = index.find(rule_name, named_by="The precedent")
    results = report.rules if report else []
    if any(one.id == rule.id and one.failed and one.by == "check" for one in results):
        raise UsageError(
            f"A check failed rule {rule.id}, and a precedent never overrules a check.",
            f"Waive the rule for this change, or narrow the check in {PROJECT_FILE}.",
        )
    precedent = _make_precedent(index.choose_name(rule), reason, files)
    saved = config.parse_settings(config.read_project_text(workspace.root), PROJECT_FILE)
    if precedent not in saved.precedents:
        save_as_user(workspace, [precedent])
    has_check = bool(project.suite.list_checks(rule.id))
    message = f"The precedent for rule {rule.id} is in {PROJECT_FILE}. Commit it to share it."
    if has_check:
        message += " The rule's check still holds."
    return SavedPrecedent(rule.id, precedent, not (has_check or files), message)


def _make_precedent(rule: str, reason: str, files: Sequence[str]) -> Precedent:
    if not reason.strip():
        raise UsageError("A precedent needs a reason.", "Say what is allowed, and why.")
    reason = redact(replace_surrogates(reason.strip()))
    try:
        return Precedent(rule=rule, reason=reason, files=list(files))
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(
            f"The precedent's `{first['loc'][0]}` is not valid.",
            f"{first['msg'].removeprefix('Value error, ')}.",
        ) from error
