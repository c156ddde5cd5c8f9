"""Rule results and flags. Pass and fail differ in mark and word, not only in colour."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual.content import Content

from delta_tui.render.lines import BAD, FAINT, GOOD, MUTED, OWED, WARN, Lines, assemble, fit, wrap

if TYPE_CHECKING:
    from delta_core.base.schema.defects import Defect
    from delta_core.base.schema.report import Finding, Flag, RuleResult

_ROOMY = 36
"""From this width, a rule's text may take three lines and not one."""
_UNSCORED = {
    "not_applicable": ("–", "N/A", FAINT),
    "unreviewed": ("?", "unreviewed", WARN),
    "waived": ("~", "waived", WARN),
}


def describe_score(rule: RuleResult) -> tuple[str, str, str]:
    """Return a rule's mark, its score in words, and its colour."""
    if rule.state != "scored":
        return _UNSCORED[rule.state]
    if rule.owed:
        return "»", f"{rule.score}/5 owed", OWED
    if rule.failed and not rule.blocks:
        return "!", f"{rule.score}/5 warning", WARN
    return ("✗", f"{rule.score}/5", BAD) if rule.failed else ("✓", "5/5", GOOD)


def draw_headline(rule: RuleResult, width: int) -> Lines:
    """Draw a rule's id and score, with as much of its text as there is room for."""
    mark, score, colour = describe_score(rule)
    start = assemble((f"{rule.id} ", f"bold {colour}"), (f"{score} ", colour))
    room = 3 * width if width >= _ROOMY else width - 2
    headline = fit(start + assemble(" ".join(rule.text.split())), room)
    return wrap(headline, width, (f"{mark} ", colour))


def draw_explanation(rule: RuleResult, width: int, *, places: bool = True) -> Lines:
    """Draw a verdict's reason and fix, and with `places` where each finding is.

    A failure starts with the headings above its rule, without which the rule may make no sense.
    """
    lines: Lines = []
    if rule.failed and rule.origin:
        lines += wrap((f"({rule.origin})", FAINT), width, "  ")
    if rule.reason:
        lines += wrap((rule.reason, MUTED), width, "  ")
    if rule.by == "check":
        lines += wrap(("Decided by a check.", FAINT), width, "  ")
    if rule.reused:
        lines += wrap(("Reused from an earlier review.", FAINT), width, "  ")
    if rule.overturned is not None:
        lines += wrap((f"The second look overturned a {rule.overturned}/5.", FAINT), width, "  ")
    for finding in rule.findings if places else ():
        lines += wrap(_draw_finding(finding), width, "  ")
    if rule.fix:
        lines += wrap(assemble(("Fix: ", GOOD), rule.fix), width, "  ")
    return lines


def draw_rule(rule: RuleResult, width: int) -> Lines:
    """Draw one rule's headline, and then its verdict in full."""
    return [*draw_headline(rule, width), *draw_explanation(rule, width)]


def draw_defect(defect: Defect, width: int) -> Lines:
    """Draw every rule that a defect breaks, and then its reasons, places and fixes once."""
    lines: Lines = []
    for rule in defect.rules:
        lines += draw_headline(rule, width)
    for origin in dict.fromkeys(rule.origin for rule in defect.rules if rule.origin):
        lines += wrap((f"({origin})", FAINT), width, "  ")
    for _, text in defect.explain(("reason",)):
        lines += wrap((text, MUTED), width, "  ")
    if all(rule.by == "check" for rule in defect.rules):
        lines += wrap(("Decided by a check.", FAINT), width, "  ")
    for finding in defect.findings:
        lines += wrap(_draw_finding(finding), width, "  ")
    for label, text in defect.explain(("fix",)):
        lines += wrap(assemble((f"{label}: ", GOOD), text), width, "  ")
    return lines


def draw_flag(flag: Flag, width: int) -> Lines:
    """Draw something that Delta noticed in a change, marked by whether it stops a pass."""
    mark, colour = ("✗ ", BAD) if flag.blocking else ("! ", WARN)
    return wrap(flag.text, width, (mark, f"bold {colour}"))


def _draw_finding(finding: Finding) -> Content:
    where = f"{finding.place} " if finding.place else ""
    doubt = " (quote not found)" if finding.quote and not finding.verified else ""
    return assemble((where, "$secondary"), (finding.quote.strip(), MUTED), (doubt, WARN))
