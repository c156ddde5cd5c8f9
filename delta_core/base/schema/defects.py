"""A report's failures as defects, so that one fault which breaks three rules is shown once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

# The app imports this module before its first frame, which must not wait for pydantic.
if TYPE_CHECKING:
    from delta_core.base.schema.report import Finding, Report, RuleResult


@dataclass(frozen=True)
class Defect:
    """One thing that is wrong, with every rule that it breaks."""

    rules: list[RuleResult]
    findings: list[Finding]
    """The places that break exactly these rules."""

    @property
    def blocks(self) -> bool:
        """False if all its rules only warn."""
        return any(rule.blocks for rule in self.rules)

    @property
    def owed(self) -> bool:
        """Whether it can wait until publishing."""
        return all(rule.owed for rule in self.rules)

    @property
    def reason(self) -> str:
        """Every distinct reason that its rules give, in one text."""
        return " ".join(dict.fromkeys(rule.reason or rule.text for rule in self.rules))

    def explain(self, fields: tuple[str, ...] = ("reason", "fix")) -> list[tuple[str, str]]:
        """Returns each distinct reason and fix with its label, such as "Fix" or "Fix for 1.2"."""
        rows = []
        for field in fields:
            label = field.capitalize()
            ids_by_text: dict[str, list[str]] = {}
            for rule in self.rules:
                ids_by_text.setdefault(getattr(rule, field), []).append(rule.id)
            for text, ids in ids_by_text.items():
                if text and len(ids_by_text) == 1:
                    rows.append((label, text))
                elif text:
                    rows.append((f"{label} for {', '.join(ids)}", text))
        return rows


def group_failures(report: Report) -> list[Defect]:
    """Returns a report's failures with one item for each defect: due, then owed, then warnings.

    Rules share a defect if they cite the same line, or the same quote where there is no line.
    Rules that cite neither share one only if they give the same reason and fix.
    """
    owed = [rule for rule in report.failures if rule.owed]
    return [*group_rules(report.due_failures), *group_rules(owed), *group_rules(report.warnings)]


def group_rules(failed: list[RuleResult]) -> list[Defect]:
    """Returns one item for each defect that these failed rules cite."""
    rules_at: dict[object, dict[str, RuleResult]] = {}
    findings_at: dict[object, dict[str, Finding]] = {}
    for rule in failed:
        words = (rule.reason, rule.fix)
        if not rule.findings:
            rules_at.setdefault((None, words), {})[rule.id] = rule
        for finding in rule.findings:
            quote = " ".join(finding.quote.split())
            key = (finding.path, (finding.path and finding.line) or quote or words)
            rules_at.setdefault(key, {})[rule.id] = rule
            findings_at.setdefault(key, {}).setdefault(quote, finding)
    defects: dict[tuple[str, ...], Defect] = {}
    for place, rules in rules_at.items():
        defect = defects.setdefault(tuple(rules), Defect(list(rules.values()), []))
        defect.findings.extend(findings_at.get(place, {}).values())
    return list(defects.values())


def describe_failure(rule: RuleResult) -> str:
    """Returns "failed a check", or words such as "scored 2/5 (warning only)"."""
    how = "failed a check" if rule.by == "check" else f"scored {rule.score}/5"
    if rule.owed:
        return f"{how} (owed)"
    return how if rule.blocks else f"{how} (warning only)"
