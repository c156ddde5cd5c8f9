"""A report as SARIF 2.1.0, for code scanning."""

import re
from typing import Any
from urllib.parse import quote

from delta_core import __version__
from delta_core.base.schema.report import Finding, Report, RuleResult
from delta_core.base.text import escape_controls, replace_surrogates
from delta_core.review.report.annotations import Annotation, FindingLocator, Location, annotate
from delta_core.review.untrusted_text import flatten

_SARIF_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def format_sarif(report: Report, locator: FindingLocator) -> dict[str, Any]:
    """Blocks. Every result gets a place, because GitHub refuses a file in which one has none."""
    annotations = annotate(report, locator)
    results = [
        _build_rule_result(rule, annotation)
        for rule in (*report.failures, *report.warnings)
        for annotation in annotations
        if rule in annotation.defect.rules
    ]
    flagged = {f"delta/{flag.kind}": flag.kind.replace("_", " ") for flag in report.flags}
    for flag in report.flags:
        place = locator.place(Finding(path=flag.path, line=flag.line))
        place = place or Location(locator.choose_any_file())
        level = "error" if flag.blocking else "note"
        results.append(_build_result(f"delta/{flag.kind}", level, flag.text, place))
    described = {rule.id: rule.statement for rule in report.rules} | flagged
    notifications = [
        *(
            ("error" if r.blocks else "warning", f"Rule {r.id} is unreviewed. {r.reason}")
            for r in report.without_verdict
        ),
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
                        "shortDescription": {"text": flatten(text)[:200]},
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
