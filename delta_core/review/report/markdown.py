"""A report as Markdown, in which outside text stays text."""

import re

from delta_core.base.schema.defects import Defect, describe_failure, group_failures
from delta_core.base.schema.report import Finding, Flag, Report, RuleResult
from delta_core.review.report.display import (
    MAX_FINDINGS,
    describe_doubt,
    describe_outcome,
    describe_request,
    format_score,
    group_unreviewed,
    list_notes,
    select_sections,
    write_headline,
)
from delta_core.review.untrusted_text import flatten

# Whatever can start markup inside a line, with the bare links and mentions that GitHub adds.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_MENTION = re.compile(r"(?<!\w)([@#])(?=\w)")


def format_markdown(report: Report) -> str:
    """Write a report as Markdown that is safe to post in a pull request."""
    blocks = [f"## {escape_markdown(write_headline(report))}"]
    if sections := select_sections(report):
        rows = ["| Section | Score | Result |", "|---|---|---|"]
        for section in sections:
            title = escape_markdown(f"{section.id} {section.title}")
            score = format_score(section.score, section.passed)
            rows.append(f"| {title} | {score} | {describe_outcome(section)} |")
        blocks.append("\n".join(rows))
    for defect in group_failures(report):
        blocks += _format_defect(defect)
    unreviewed = []
    for reason, ids in group_unreviewed(report).items():
        unreviewed.append(f"**{escape_markdown(' '.join(ids))}**: {escape_markdown(reason)}")
    requests = [describe_request(report, request) for request in report.requested_waivers]
    lists = {
        "Unreviewed": unreviewed,
        "Waived": [_format_reason(rule) for rule in report.rules if rule.state == "waived"],
        "Waivers that commits ask for": list(map(escape_markdown, requests)),
        "Overturned by the second look": [_format_reason(r) for r in report.rules if r.overturned],
        "Flags": [_format_flag(flag) for flag in report.flags],
        "Notes": [f"Note: {escape_markdown(note)}" for note in list_notes(report)],
    }
    for title, items in lists.items():
        if items:
            blocks += [f"### {title}", "\n".join(f"- {item}" for item in items)]
    return "\n\n".join(blocks) + "\n"


def _format_defect(defect: Defect) -> list[str]:
    rules, findings = defect.rules, defect.findings
    title = ", rule ".join(f"{rule.id} {describe_failure(rule)}" for rule in rules)
    items = []
    for rule in rules:
        label = f"Rule {rule.id}" if len(rules) > 1 else "Rule"
        items.append(f"**{escape_markdown(label)}:** {escape_markdown(rule.statement)}")
    items += [f"**Where:** {_format_finding(finding)}" for finding in findings[:MAX_FINDINGS]]
    if len(findings) > MAX_FINDINGS:
        items.append(f"**Where:** {len(findings) - MAX_FINDINGS:,} more places")
    for label, text in defect.explain():
        items.append(f"**{escape_markdown(label)}:** {escape_markdown(text)}")
    return [f"### Rule {escape_markdown(title)}", "\n".join(f"- {item}" for item in items)]


def _format_finding(finding: Finding) -> str:
    cited = [format_inline_code(text) for text in (finding.place, finding.quote) if text.strip()]
    return " ".join(cited) + describe_doubt(finding)


def _format_reason(rule: RuleResult) -> str:
    return f"**{escape_markdown(rule.id)}**: {escape_markdown(rule.reason)}"


def _format_flag(flag: Flag) -> str:
    label = "**Blocking:**" if flag.blocking else "Flag:"
    place = format_inline_code(flag.place) if flag.place else ""
    return " ".join(filter(None, [label, place, escape_markdown(flag.text)]))


def escape_markdown(text: str) -> str:
    """Put text on one line, and escape its markup, links and mentions.

    The result must not start a line, where more characters have a meaning.
    """
    return _MENTION.sub("\\1\u200b", _MARKUP.sub(r"\\\g<0>", flatten(text)))


def format_inline_code(text: str) -> str:
    """Put text on one line as inline code, with enough backticks that it cannot close the span."""
    text = flatten(text)
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"
