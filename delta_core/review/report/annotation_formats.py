"""Findings for tools that show them on lines: GitHub, GitLab, reviewdog and SARIF readers."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from delta_core import __version__
from delta_core.base.schema.defects import describe_failure
from delta_core.base.schema.report import Finding, Report, RuleResult
from delta_core.base.text import (
    escape_ci_commands,
    escape_controls,
    replace_surrogates,
    truncate_middle,
)
from delta_core.review.report.annotations import Annotation, FindingLocator, Location, annotate
from delta_core.review.report.display import describe_request
from delta_core.review.report.markdown import escape_markdown, format_inline_code
from delta_core.review.untrusted_text import flatten, one_line

_LONGEST_ROW = 2_000
_SARIF_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_IN_MESSAGES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTIES = _IN_MESSAGES | str.maketrans({":": "%3A", ",": "%2C"})


class _Row(NamedTuple):
    """One thing that an annotation says."""

    label: str
    text: str
    is_code: bool = False


def format_github(annotations: Sequence[Annotation]) -> str:
    """Writes one `::error` or `::warning` workflow command a line."""
    lines = []
    for annotation in annotations:
        spot, rules = annotation.spot, annotation.defect.rules
        title = ", ".join(f"rule {rule.id} {describe_failure(rule)}" for rule in rules)
        values = {"file": spot.path, "line": spot.line, "title": f"Delta: {title}"}
        properties = []
        for name, value in values.items():
            if value:
                properties.append(f"{name}={escape_controls(str(value)).translate(_IN_PROPERTIES)}")
        level = "warning" if _is_minor(annotation) else "error"
        head = f"{level} {','.join(properties)}"
        lines.append(_write_command(head, _describe(annotation, "\n")))
    return "".join(lines)


def format_github_requests(report: Report) -> str:
    """Writes a `::warning` for each waiver that a commit asks for, so that a maintainer sees it."""
    texts = [describe_request(report, request) for request in report.requested_waivers]
    head = "warning title=Delta%3A a commit asks for a waiver"
    return "".join(_write_command(head, truncate_middle(text, _LONGEST_ROW)) for text in texts)


def _write_command(head: str, text: str) -> str:
    # The runner writes the decoded message to the log, so no line of it may be a command.
    message = escape_ci_commands(escape_controls(text)).translate(_IN_MESSAGES)
    return f"::{escape_ci_commands(f'{head}::{message}')}\n"


def format_gitlab(annotations: Sequence[Annotation]) -> list[dict[str, Any]]:
    """Writes a Code Quality report. GitLab shows a description as one line of plain text."""
    return list(map(_build_gitlab_issue, annotations))


def _build_gitlab_issue(annotation: Annotation) -> dict[str, Any]:
    spot = annotation.spot
    severity = "minor" if _is_minor(annotation) else "major"
    return {
        "description": flatten(_describe(annotation, " ")),
        "check_name": _name_rules(annotation),
        "fingerprint": annotation.fingerprint,
        "severity": severity,
        "location": {"path": spot.path, "lines": {"begin": spot.line or 1}},
    }


def format_rdjson(annotations: Sequence[Annotation]) -> dict[str, Any]:
    """Writes reviewdog's format. It posts a message as a comment, so that is escaped Markdown."""
    return {"source": {"name": "Delta"}, "diagnostics": list(map(_build_diagnostic, annotations))}


def _build_diagnostic(annotation: Annotation) -> dict[str, Any]:
    spot = annotation.spot
    paragraphs = []
    for label, text, is_code in _list_rows(annotation):
        escaped = format_inline_code(text) if is_code else escape_markdown(text)
        paragraphs.append(f"**{escape_markdown(label)}:** {escaped}")
    line = {"range": {"start": {"line": spot.line}}} if spot.line else {}
    plain = f"{spot.path}:{spot.line or 1}: {_describe(annotation, ' ')}"
    return {
        "message": escape_ci_commands("\n\n".join(paragraphs)),
        "location": {"path": spot.path, **line},
        "severity": "WARNING" if _is_minor(annotation) else "ERROR",
        # reviewdog puts the code into its Markdown as it is.
        "code": {"value": escape_markdown(_name_rules(annotation))},
        # reviewdog refuses fields that it doesn't know, and has none for a fingerprint.
        "original_output": escape_ci_commands(f"{flatten(plain)} ({annotation.fingerprint})"),
    }


def _list_rows(annotation: Annotation) -> list[_Row]:
    """Each thing to say, with its label."""
    rows = [_Row(f"Rule {rule.id}", rule.statement) for rule in annotation.defect.rules]
    if not annotation.defect.blocks:
        rows.append(_Row("Level", "Warning only. It does not block the change."))
    rows += [_Row("Note", annotation.spot.remark), _Row("Quote", annotation.quote, is_code=True)]
    rows += [_Row(label, text) for label, text in annotation.defect.explain()]
    filled = [row for row in rows if row.text.strip()]
    return [row._replace(text=truncate_middle(row.text, _LONGEST_ROW)) for row in filled]


def _describe(annotation: Annotation, separator: str) -> str:
    return separator.join(f"{label}: {text.strip()}" for label, text, _ in _list_rows(annotation))


def _name_rules(annotation: Annotation) -> str:
    return one_line(", ".join(rule.id for rule in annotation.defect.rules))


def _is_minor(annotation: Annotation) -> bool:
    return all(rule.is_minor for rule in annotation.defect.rules)


def format_sarif(report: Report, locator: FindingLocator) -> dict[str, Any]:
    """Blocks. Writes SARIF 2.1.0. Every result gets a place, or GitHub would refuse the file."""
    annotations = annotate(report, locator)
    results = []
    for rule in (*report.failures, *report.warnings):
        for annotation in annotations:
            if rule in annotation.defect.rules:
                results.append(_build_rule_result(rule, annotation))
    flagged = {f"delta/{flag.kind}": flag.kind.replace("_", " ") for flag in report.flags}
    for flag in report.flags:
        place = locator.place(Finding(path=flag.path, line=flag.line))
        place = place or Location(locator.choose_any_file())
        level = "error" if flag.blocking else "note"
        results.append(_build_result(f"delta/{flag.kind}", level, flag.text, place))
    described = {rule.id: rule.statement for rule in report.rules} | flagged
    rules = []
    for rule_id, text in described.items():
        rules.append(
            {
                "id": escape_controls(rule_id),
                "shortDescription": {"text": flatten(text)[:200]},
                "fullDescription": {"text": escape_controls(text)},
            }
        )
    invocation = {
        "executionSuccessful": report.status != "unreviewed" and not report.unsettled,
        "toolExecutionNotifications": _list_notifications(report),
    }
    run = {
        "tool": {"driver": {"name": "Delta", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "results": results,
        "properties": {"status": report.status, "summary": report.summary},
    }
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def _list_notifications(report: Report) -> list[dict[str, Any]]:
    """Returns SARIF's notifications: the rules that are unreviewed or waived, and the notes."""
    messages = []
    for rule in report.without_verdict:
        level = "error" if rule.blocks else "warning"
        messages.append((level, f"Rule {rule.id} is unreviewed. {rule.reason}"))
    for rule in report.rules:
        if rule.state == "waived":
            messages.append(("note", f"Rule {rule.id} is waived. {rule.reason}"))
    messages += [("note", note) for note in report.notes]
    return [{"level": level, "message": _build_message(text)} for level, text in messages]


def _build_rule_result(rule: RuleResult, annotation: Annotation) -> dict[str, Any]:
    lines = (rule.reason or rule.statement, rule.fix and f"Fix: {rule.fix}", annotation.spot.remark)
    level = "warning" if rule.is_minor else "error"
    return _build_result(rule.id, level, "\n".join(filter(None, lines)), annotation.spot) | {
        "partialFingerprints": {"delta/v1": annotation.fingerprint},
        "properties": {"score": rule.score, "by": rule.by, "level": rule.level, "due": rule.due},
    }


def _build_result(rule_id: str, level: str, text: str, spot: Location) -> dict[str, Any]:
    file = {"uri": quote(replace_surrogates(spot.path)), "uriBaseId": "%SRCROOT%"}
    place = {"artifactLocation": file, "region": {"startLine": spot.line or 1}}
    return {
        "ruleId": escape_controls(rule_id),
        "level": level,
        "message": _build_message(text),
        "locations": [{"physicalLocation": place}],
    }


def _build_message(text: str) -> dict[str, str]:
    # In SARIF's plain text, square brackets make a link and braces a placeholder.
    plain = re.sub(r"[\\\[\]]", r"\\\g<0>", escape_controls(text))
    return {"text": plain.replace("{", "{{").replace("}", "}}")}
