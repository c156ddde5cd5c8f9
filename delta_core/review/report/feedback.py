"""What the agent is told about a review that did not pass."""

from textwrap import indent

from delta_core.base.git.file_names import format_names
from delta_core.base.schema.defects import Defect, describe_failure, group_failures
from delta_core.base.schema.report import Finding, Report
from delta_core.review.report.display import MAX_FINDINGS

_ABOUT_OWED = (
    "The rules below are owed: they must hold before anything is published, but not yet. "
    "Leave them for now, unless the request asks for that work."
)
_ABOUT_WARNINGS = (
    "The rules below only warn, and the work can pass without them. "
    "Follow them where that is a small step within the request."
)


def write_feedback(report: Report) -> str:
    """Write what the agent must fix: each defect, blocking flags and checks that could not run.

    The result is "" if there is nothing that the agent must fix. What is owed, and the
    warnings, come last.
    """
    defects = group_failures(report)
    paragraphs = [_format_defect(defect) for defect in defects if defect.blocks and not defect.owed]
    for flag in report.flags:
        if flag.blocking:
            paragraphs.append(": ".join(filter(None, ["Blocking", flag.place, flag.text])))
    for rule in report.unsettled:
        # A check that could not run may be the agent's to repair. A silent reviewer is not.
        if rule.by == "check":
            paragraphs.append(f"Rule {rule.id} could not be checked: {rule.reason}")
    if not paragraphs:
        return ""
    paragraphs += report.held_notes
    if report.owed:
        paragraphs.append(_ABOUT_OWED)
        paragraphs += [_format_defect(defect) for defect in defects if defect.owed]
    if report.warned:
        paragraphs.append(_ABOUT_WARNINGS)
        paragraphs += [_format_defect(defect) for defect in defects if not defect.blocks]
    if report.uncertain:
        paragraphs.append(
            f"The user may have edited: {format_names(report.uncertain, MAX_FINDINGS)}. "
            "Do not revise or revert an edit that is not yours. Say so, and ask the user."
        )
    return "\n\n".join(paragraphs)


def _format_defect(defect: Defect) -> str:
    rules = [f"Rule {rule.id} {describe_failure(rule)}: {rule.statement}" for rule in defect.rules]
    lines = [f"Where: {_format_finding(finding)}" for finding in defect.findings[:MAX_FINDINGS]]
    if len(defect.findings) > MAX_FINDINGS:
        lines.append(f"Where: {len(defect.findings) - MAX_FINDINGS:,} more places")
    lines += [f"{label}: {text}" for label, text in defect.explain()]
    return "\n".join([*rules, indent("\n".join(lines), "  ")])


def _format_finding(finding: Finding) -> str:
    doubt = " (Delta did not find this quote)" if finding.quote and not finding.verified else ""
    return ": ".join(filter(None, (finding.place, finding.quote))) + doubt
