"""A report as Markdown and as SARIF. Outside text stays text in both."""

import re
from typing import Any
from urllib.parse import quote

from delta_core import __version__
from delta_core.review.report import Finding, Flag, Report, RuleResult
from delta_core.review.scoring import section_outcome, shown_score, shown_sections
from delta_core.rules.rulebook import Rule, Rulebook
from delta_core.text import encodable, visible

MAX_FINDINGS = 25
_SARIF_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
# Whatever can start markup inside a line, with the bare links and mentions that GitHub adds.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_MENTION = re.compile(r"(?<!\w)([@#])(?=\w)")


def markdown(report: Report) -> str:
    blocks = [f"## {escaped(report.summary)}"]
    if sections := shown_sections(report):
        rows = [
            f"| {escaped(f'{s.id} {s.title}')} | {shown_score(s.score, s.passed)} "
            f"| {section_outcome(s)} |"
            for s in sections
        ]
        blocks.append("\n".join(["| Section | Score | Result |", "|---|---|---|", *rows]))
    blocks += [block for rule in report.failures for block in _failure(rule)]
    unreviewed: dict[str, list[str]] = {}
    for rule in report.unsettled:
        unreviewed.setdefault(rule.reason, []).append(rule.id)
    lists = {
        "Unreviewed": [f"**{escaped(' '.join(i))}**: {escaped(r)}" for r, i in unreviewed.items()],
        "Waived": [_reasoned(rule) for rule in report.rules if rule.state == "waived"],
        "Overturned by the second look": [_reasoned(r) for r in report.rules if r.overturned],
        "Flags": [_flag(flag) for flag in report.flags],
        "Notes": [f"Note: {escaped(note)}" for note in report.notes],
    }
    for title, items in lists.items():
        if items:
            blocks += [f"### {title}", "\n".join(f"- {item}" for item in items)]
    return "\n\n".join(blocks) + "\n"


def _failure(rule: RuleResult) -> list[str]:
    how = "failed a check" if rule.by == "check" else f"scored {rule.score}/5"
    items = [f"**Rule:** {escaped(rule.text)}", f"**Reason:** {escaped(rule.reason)}"]
    items += [f"**Where:** {_finding(finding)}" for finding in rule.findings[:MAX_FINDINGS]]
    if len(rule.findings) > MAX_FINDINGS:
        items.append(f"**Where:** {len(rule.findings) - MAX_FINDINGS:,} more places")
    if rule.fix:
        items.append(f"**Fix:** {escaped(rule.fix)}")
    return [f"### Rule {escaped(rule.id)} {how}", "\n".join(f"- {item}" for item in items)]


def _finding(finding: Finding) -> str:
    doubt = " (quote not found in the evidence)" if finding.quote and not finding.verified else ""
    return " ".join(code(text) for text in (finding.place, finding.quote) if text.strip()) + doubt


def _reasoned(rule: RuleResult) -> str:
    return f"**{escaped(rule.id)}**: {escaped(rule.reason)}"


def _flag(flag: Flag) -> str:
    label = "**Blocking:**" if flag.blocking else "Flag:"
    return " ".join(filter(None, (label, flag.place and code(flag.place), escaped(flag.text))))


def escaped(text: str) -> str:
    """Text on one line. It must not start the line, where more characters have a meaning."""
    return _MENTION.sub("\\1\u200b", _MARKUP.sub(r"\\\g<0>", _flat(text)))


def code(text: str) -> str:
    text = _flat(text)
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _flat(text: str) -> str:
    return " ".join(visible(text).split())


def sarif(report: Report, rulebook: Rulebook) -> dict[str, Any]:
    rules = {rule.id: rule for rule in rulebook.rules}
    results = [result for rule in report.failures for result in _results(rule, rules[rule.id])]
    flagged = {f"delta/{flag.kind}": flag.kind.replace("_", " ") for flag in report.flags}
    for flag in report.flags:
        # Code scanning drops a result that has no place.
        place = _location(flag.path, flag.line) or _location(rulebook.sources[0], None)
        level = "error" if flag.blocking else "note"
        results.append(_result(f"delta/{flag.kind}", level, flag.text, place))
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
                        "id": visible(rule_id),
                        "shortDescription": {"text": _flat(text)[:200]},
                        "fullDescription": {"text": visible(text)},
                    }
                    for rule_id, text in described.items()
                ],
            }
        },
        "invocations": [
            {
                "executionSuccessful": report.status != "unreviewed" and not report.unsettled,
                "toolExecutionNotifications": [
                    {"level": level, "message": _message(text)} for level, text in notifications
                ],
            }
        ],
        "results": results,
        "properties": {"status": report.status, "summary": report.summary},
    }
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def _results(result: RuleResult, rule: Rule) -> list[dict[str, Any]]:
    text = f"{result.reason}\nFix: {result.fix}" if result.fix else result.reason or rule.text
    level = "warning" if result.score == 4 else "error"
    places: list[dict[str, Any] | None]
    places = [place for f in result.findings if (place := _location(f.path, f.line))]
    return [
        _result(rule.id, level, text, place)
        | {"properties": {"score": result.score, "by": result.by}}
        for place in places or [_location(rule.path, rule.line)]
    ]


def _result(rule_id: str, level: str, text: str, place: dict[str, Any] | None) -> dict[str, Any]:
    return {
        "ruleId": visible(rule_id),
        "level": level,
        "message": _message(text),
        "locations": [place] if place else [],
    }


def _location(path: str | None, line: int | None) -> dict[str, Any] | None:
    """None for a path that leaves the project, as one from a model may."""
    if not path or path.startswith("/") or ".." in path.split("/"):
        return None
    where = {"uri": quote(encodable(path)), "uriBaseId": "%SRCROOT%"}
    return {"physicalLocation": {"artifactLocation": where, "region": {"startLine": line or 1}}}


def _message(text: str) -> dict[str, str]:
    # In SARIF's plain text, square brackets make a link and braces a placeholder.
    plain = re.sub(r"[\\\[\]]", r"\\\g<0>", visible(text))
    return {"text": plain.replace("{", "{{").replace("}", "}}")}
