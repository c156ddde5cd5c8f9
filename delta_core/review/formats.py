"""A report as Markdown and as SARIF. Outside text stays text in both."""

import re
from typing import Any
from urllib.parse import quote

from delta_core import __version__
from delta_core.base.text import escape_controls, pluralize, replace_surrogates
from delta_core.review.scoring import format_score, section_outcome, sections_to_show
from delta_core.schema.defects import Defect, describe_failure, group_failures
from delta_core.schema.report import Finding, Flag, Report, RuleResult
from delta_core.schema.rulebook import Rule, Rulebook

MAX_FINDINGS = 25
_SARIF_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
# Whatever can start markup inside a line, with the bare links and mentions that GitHub adds.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_MENTION = re.compile(r"(?<!\w)([@#])(?=\w)")


def format_markdown(report: Report) -> str:
    """Write a report as Markdown that is safe to post in a pull request."""
    blocks = [f"## {escape_markdown(report.summary)}"]
    if sections := sections_to_show(report):
        rows = [
            f"| {escape_markdown(f'{s.id} {s.title}')} | {format_score(s.score, s.passed)} "
            f"| {section_outcome(s)} |"
            for s in sections
        ]
        blocks.append("\n".join(["| Section | Score | Result |", "|---|---|---|", *rows]))
    blocks += [block for defect in group_failures(report) for block in _format_defect(defect)]
    unreviewed: dict[str, list[str]] = {}
    for rule in report.unsettled:
        unreviewed.setdefault(rule.reason, []).append(rule.id)
    lists = {
        "Unreviewed": [
            f"**{escape_markdown(' '.join(i))}**: {escape_markdown(r)}"
            for r, i in unreviewed.items()
        ],
        "Waived": [_format_reason(rule) for rule in report.rules if rule.state == "waived"],
        "Overturned by the second look": [_format_reason(r) for r in report.rules if r.overturned],
        "Flags": [_format_flag(flag) for flag in report.flags],
        "Notes": [f"Note: {escape_markdown(note)}" for note in list_notes(report)],
    }
    for title, items in lists.items():
        if items:
            blocks += [f"### {title}", "\n".join(f"- {item}" for item in items)]
    return "\n\n".join(blocks) + "\n"


def list_notes(report: Report) -> list[str]:
    """Return the notes to show to a person, with one on any verdicts that were reused."""
    count = sum(rule.reused for rule in report.rules)
    reused = f"Reused {pluralize(count, 'stored verdict')}. --fresh asks the reviewer again."
    return [*report.notes, reused] if count else report.notes


def _format_defect(defect: Defect) -> list[str]:
    rules, findings = defect.rules, defect.findings
    title = ", rule ".join(f"{rule.id} {describe_failure(rule)}" for rule in rules)
    texts = [(f"Rule {rule.id}" if len(rules) > 1 else "Rule", rule.text) for rule in rules]
    items = [f"**{escape_markdown(label)}:** {escape_markdown(text)}" for label, text in texts]
    items += [f"**Where:** {_format_finding(finding)}" for finding in findings[:MAX_FINDINGS]]
    if len(findings) > MAX_FINDINGS:
        items.append(f"**Where:** {len(findings) - MAX_FINDINGS:,} more places")
    for label, text in defect.explain():
        items.append(f"**{escape_markdown(label)}:** {escape_markdown(text)}")
    return [f"### Rule {escape_markdown(title)}", "\n".join(f"- {item}" for item in items)]


def _format_finding(finding: Finding) -> str:
    doubt = " (quote not found in the evidence)" if finding.quote and not finding.verified else ""
    return (
        " ".join(
            format_inline_code(text) for text in (finding.place, finding.quote) if text.strip()
        )
        + doubt
    )


def _format_reason(rule: RuleResult) -> str:
    return f"**{escape_markdown(rule.id)}**: {escape_markdown(rule.reason)}"


def _format_flag(flag: Flag) -> str:
    label = "**Blocking:**" if flag.blocking else "Flag:"
    return " ".join(
        filter(
            None, (label, flag.place and format_inline_code(flag.place), escape_markdown(flag.text))
        )
    )


def escape_markdown(text: str) -> str:
    """Put text on one line, and escape its markup, links and mentions.

    The result must not start a line, where more characters have a meaning.
    """
    return _MENTION.sub("\\1\u200b", _MARKUP.sub(r"\\\g<0>", _flatten(text)))


def format_inline_code(text: str) -> str:
    """Put text on one line as inline code, with enough backticks that it cannot close the span."""
    text = _flatten(text)
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _flatten(text: str) -> str:
    return " ".join(escape_controls(text).split())


def format_sarif(report: Report, rulebook: Rulebook) -> dict[str, Any]:
    """Write a report as SARIF 2.1.0. A failure that names no file points at the rule's own line."""
    rules = {rule.id: rule for rule in rulebook.rules}
    results = [
        result for rule in report.failures for result in _build_rule_results(rule, rules[rule.id])
    ]
    flagged = {f"delta/{flag.kind}": flag.kind.replace("_", " ") for flag in report.flags}
    for flag in report.flags:
        # Code scanning drops a result that has no place.
        place = _build_location(flag.path, flag.line) or _build_location(rulebook.sources[0], None)
        level = "error" if flag.blocking else "note"
        results.append(_build_result(f"delta/{flag.kind}", level, flag.text, place))
    described = {rule.id: rule.text for rule in report.rules} | flagged
    notifications = [
        *(("error", f"Rule {r.id} is unreviewed. {r.reason}") for r in report.unsettled),
        *(
            ("note", f"Rule {r.id} is waived. {r.reason}")
            for r in report.rules
            if r.state == "waived"
        ),
        *(("note", note) for note in report.notes),
    ]
    run = {
        "tool": {
            "driver": {
                "name": "Delta",
                "version": __version__,
                "rules": [
                    {
                        "id": escape_controls(rule_id),
                        "shortDescription": {"text": _flatten(text)[:200]},
                        "fullDescription": {"text": escape_controls(text)},
                    }
                    for rule_id, text in described.items()
                ],
            }
        },
        "invocations": [
            {
                "executionSuccessful": report.status != "unreviewed" and not report.unsettled,
                "toolExecutionNotifications": [
                    {"level": level, "message": _build_message(text)}
                    for level, text in notifications
                ],
            }
        ],
        "results": results,
        "properties": {"status": report.status, "summary": report.summary},
    }
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def _build_rule_results(result: RuleResult, rule: Rule) -> list[dict[str, Any]]:
    text = f"{result.reason}\nFix: {result.fix}" if result.fix else result.reason or rule.text
    level = "warning" if result.score == 4 else "error"
    places: list[dict[str, Any] | None]
    places = [place for f in result.findings if (place := _build_location(f.path, f.line))]
    return [
        _build_result(rule.id, level, text, place)
        | {"properties": {"score": result.score, "by": result.by}}
        for place in places or [_build_location(rule.path, rule.line)]
    ]


def _build_result(
    rule_id: str, level: str, text: str, place: dict[str, Any] | None
) -> dict[str, Any]:
    return {
        "ruleId": escape_controls(rule_id),
        "level": level,
        "message": _build_message(text),
        "locations": [place] if place else [],
    }


def _build_location(path: str | None, line: int | None) -> dict[str, Any] | None:
    """Return a SARIF location, or None if the path is missing or leaves the project."""
    if not path or path.startswith("/") or ".." in path.split("/"):
        return None
    where = {"uri": quote(replace_surrogates(path)), "uriBaseId": "%SRCROOT%"}
    return {"physicalLocation": {"artifactLocation": where, "region": {"startLine": line or 1}}}


def _build_message(text: str) -> dict[str, str]:
    # In SARIF's plain text, square brackets make a link and braces a placeholder.
    plain = re.sub(r"[\\\[\]]", r"\\\g<0>", escape_controls(text))
    return {"text": plain.replace("{", "{{").replace("}", "}}")}
