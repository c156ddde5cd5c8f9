"""What every view of a report shows, whether it is a table, Markdown or a pane of the app."""

import math

from delta_core.base.schema.report import Finding, Report, RequestedWaiver, SectionResult
from delta_core.base.text import pluralize
from delta_core.review.report.scoring import summarize_section

MAX_FINDINGS = 25
"""How many places are listed for one defect."""
_NOTHING_CHECKED = "Nothing was checked: no check covers this change"
_HOW_TO_CHECK = "Run `delta rules suggest` to draft checks, or drop --checks-only to ask a model."


def is_unchecked(report: Report) -> bool:
    """Whether only the checks were asked for, and none ran. The status still says they passed."""
    has_waivers = any(rule.state == "waived" for rule in report.rules)
    has_results = bool(report.passed_checks or report.warned or has_waivers)
    return report.status == "checks_passed" and not has_results


def write_headline(report: Report) -> str:
    """Return the report's summary, unless that would read as a pass of checks that never ran."""
    return _NOTHING_CHECKED if is_unchecked(report) else report.summary


def format_score(score: float | None, passed: bool) -> str:
    """Format a section's mean score. One with a failed rule is never rounded up to 5.0."""
    if score is None:
        return "N/A" if passed else "?"
    if score >= 5:
        # A mean of 5 that doesn't pass leaves out rules that got no verdict.
        return "5.0" if passed else "?"
    return f"{min(math.floor(score * 10 + 0.5) / 10, 4.9):.1f}"


def select_sections(report: Report) -> list[SectionResult]:
    """Return the sections for a table. If only checks ran, keep the checked and waived rules."""
    if not report.checks_only:
        return report.sections
    sections = []
    for section in report.sections:
        rules = [rule for rule in section.rules if rule.by == "check" or rule.state == "waived"]
        if rules:
            sections.append(summarize_section(section.id, section.title, rules))
    return sections


def describe_outcome(section: SectionResult) -> str:
    """Return a section's result as one word, so that it can be read without colour."""
    states = {rule.state for rule in section.rules}
    if any(rule.failed and rule.blocks and not rule.owed for rule in section.rules):
        return "FAIL"
    if "unreviewed" in states:
        return "unreviewed"
    if any(rule.owed for rule in section.rules):
        return "owed"
    if any(rule.failed for rule in section.rules):
        return "warn"
    if "waived" in states:
        return "waived"
    return "pass" if "scored" in states else "N/A"


def list_notes(report: Report) -> list[str]:
    """Return the notes to show to a person: the report's own, and what to do next."""
    notes = list(report.notes)
    if count := sum(rule.reused for rule in report.rules):
        notes.append(
            f"Reused {pluralize(count, 'stored verdict')}. --fresh asks the reviewer again."
        )
    if is_unchecked(report):
        notes.append(_HOW_TO_CHECK)
    return notes


def group_unreviewed(report: Report) -> dict[str, list[str]]:
    """Return the ids of the rules that lack a verdict, by the reason why."""
    ids: dict[str, list[str]] = {}
    for rule in report.without_verdict:
        ids.setdefault(rule.reason, []).append(rule.id)
    return ids


def describe_request(report: Report, request: RequestedWaiver) -> str:
    """Say what a commit asks to have waived, with the rule's words, and whether that counted."""
    words = [f" ({rule.statement})" for rule in report.rules if rule.id == request.id]
    outcome = "Accepted" if request.accepted else "Not accepted"
    return f"{outcome}: rule {request.id}{''.join(words)}: {request.reason}"


def describe_doubt(finding: Finding) -> str:
    """Return the words to put after a quote that Delta could not find, or else ""."""
    return " (quote not found in the evidence)" if finding.quote and not finding.verified else ""
