"""Rule results and flags. Pass and fail differ in mark and word, not only in colour."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual.content import Content

from delta_tui.render.lines import BAD, FAINT, GOOD, MUTED, WARN, Lines, fit, styled, wrap

if TYPE_CHECKING:
    from delta_core.schema.report import Finding, Flag, RuleResult

_ROOMY = 36
_UNSCORED = {
    "not_applicable": ("–", "N/A", FAINT),
    "unreviewed": ("?", "unreviewed", WARN),
    "waived": ("~", "waived", WARN),
}


def look(rule: RuleResult) -> tuple[str, str, str]:
    """Its mark, its score in words, and its colour."""
    if rule.state != "scored":
        return _UNSCORED[rule.state]
    return ("✗", f"{rule.score}/5", BAD) if rule.failed else ("✓", "5/5", GOOD)


def headline(rule: RuleResult, width: int) -> Lines:
    """With the start of the rule's text: more of it where there is more room."""
    mark, score, colour = look(rule)
    start = styled((f"{rule.id} ", f"bold {colour}"), (f"{score} ", colour))
    room = 3 * width if width >= _ROOMY else width - 2
    return wrap(fit(start + styled(" ".join(rule.text.split())), room), width, (f"{mark} ", colour))


def explanation(rule: RuleResult, width: int, *, places: bool = True) -> Lines:
    lines = wrap((rule.reason, MUTED), width, "  ") if rule.reason else []
    if rule.by == "check":
        lines += wrap(("Decided by a check.", FAINT), width, "  ")
    if rule.overturned is not None:
        lines += wrap((f"The second look overturned a {rule.overturned}/5.", FAINT), width, "  ")
    for finding in rule.findings if places else ():
        lines += wrap(_place(finding), width, "  ")
    if rule.fix:
        lines += wrap(styled(("Fix: ", GOOD), rule.fix), width, "  ")
    return lines


def rule_lines(rule: RuleResult, width: int) -> Lines:
    return [*headline(rule, width), *explanation(rule, width)]


def flag_lines(flag: Flag, width: int) -> Lines:
    colour = BAD if flag.blocking else WARN
    return wrap(flag.text, width, ("✗ " if flag.blocking else "! ", f"bold {colour}"))


def _place(finding: Finding) -> Content:
    where = f"{finding.place} " if finding.place else ""
    doubt = " (quote not found)" if finding.quote and not finding.verified else ""
    return styled((where, "$secondary"), (finding.quote.strip(), MUTED), (doubt, WARN))
