"""What qualifies a pass, in sentences that every front end shows beside `Approved`."""

from collections.abc import Sequence

from delta_core.base.git.file_names import format_names
from delta_core.base.schema.activity import AgentActivity
from delta_core.base.schema.changes import Rescue
from delta_core.base.schema.report import Report
from delta_core.review.untrusted_text import one_line
from delta_core.shell.parse.test_commands import find_test_caveat

_MOST_OF_A_KIND = 3


def list_caveats(
    report: Report, activity: AgentActivity | None, checked: Sequence[str]
) -> list[str]:
    """List what a reader of a passing work review should also know.

    `activity` is None unless an agent made the change, since only then does Delta know which
    commands ran. `checked` holds the commands of the checks that passed on the final change.
    """
    tests = None
    if activity and (report.files or activity.approved):
        earlier = activity.approved.steps if activity.approved else []
        tests = find_test_caveat([*earlier, *activity.steps], checked)
    waived = [rule for rule in report.rules if rule.state == "waived"]
    warnings = [f"Warning from rule {rule.id}: {rule.reason}" for rule in report.warnings]
    if unjudged := [rule.id for rule in report.without_verdict]:
        warnings.insert(0, f"No verdict on these warning rules: {format_names(unjudged, 10)}")
    return [
        *filter(None, [tests]),
        *_shorten(warnings, "with a warning"),
        *_shorten([f"Flagged: {flag.text}" for flag in report.flags], "flagged"),
        *_shorten([f"Rule {rule.id} was waived: {rule.reason}" for rule in waived], "waived"),
        *_shorten([describe_overturned(rule_id) for rule_id in report.overturned], "overturned"),
        *_shorten([f"Not seen: {at.path} ({at.reason})" for at in report.unseen], "not seen"),
    ]


def describe_overturned(rule_id: str) -> str:
    """Say that the reviewer changed its mind, and how the user can make that last."""
    return (
        f"Overturned: rule {rule_id} failed, then passed on the same files. To make that a "
        f"precedent, use `/never {rule_id} REASON` or `delta review --never {rule_id}:REASON`."
    )


def describe_rescues(rescued: Sequence[Rescue]) -> list[str]:
    """Say which of the user's edits the agent overwrote, and where their copies are."""
    return _shorten(
        [f"Your edit of {r.path} was overwritten, and rescued to {r.copy_path}" for r in rescued],
        "rescued",
    )


def _shorten(sentences: list[str], kind: str) -> list[str]:
    more = len(sentences) - _MOST_OF_A_KIND
    shown = [one_line(sentence) for sentence in sentences[:_MOST_OF_A_KIND]]
    return [*shown, f"And {more:,} more {kind}."] if more > 0 else shown
