"""From rule results to a report. The only code that computes a pass."""

from collections.abc import Collection, Mapping, Sequence

from delta_core.base.git.file_names import format_names
from delta_core.base.schema.changes import Unseen
from delta_core.base.schema.report import (
    Flag,
    Report,
    ReportStatus,
    RuleResult,
    SectionResult,
    Subject,
)
from delta_core.base.schema.rulebook import Rule, Rulebook, Section
from delta_core.base.text import pluralize
from delta_core.review.untrusted_text import one_line

_HEADLINES: dict[Subject, dict[ReportStatus, str]] = {
    "work": {
        "approved": "Approved",
        "waived": "Waived",
        "deferred": "Deferred",
        "rejected": "Rejected",
        "unreviewed": "Unreviewed",
        "checks_passed": "Checks passed",
    },
    # A front end's last word is "Approved", so a plan never says it.
    "plan": {
        "approved": "Plan passed",
        "waived": "Plan passed",
        "rejected": "Plan rejected",
        "unreviewed": "Plan unreviewed",
    },
}


def build_report(
    subject: Subject,
    rulebook: Rulebook,
    results: Mapping[str, RuleResult],
    *,
    flags: Sequence[Flag] = (),
    notes: Sequence[str] = (),
    checks_only: bool = False,
    unsettled: bool = False,
    unseen: Sequence[Unseen] = (),
    may_wait: Collection[str] = (),
) -> Report:
    """Combine the rules' results into a report, and decide its status.

    Every rule of `rulebook` is in the report, and one without a result is unreviewed. `unsettled`
    says that the files kept changing during the review, so that no snapshot can be approved. Nor
    can a change with code of the agent's in an `unseen` place, or one that an unreadable file of
    rules governs. A rule that only warns never stops a pass, even if it has no verdict.

    A failed rule whose id is in `may_wait` is owed. If nothing else stops a pass, the status is
    `deferred`, which is no pass either.
    """
    notes, unseen = [*_note_web_pages(rulebook, results), *notes], list(unseen)
    for file in rulebook.unreadable:
        # A plan may be to mend the file, and the work is still held to it afterwards.
        if subject == "work" and file.level != "off":
            reason = "its rules could not be read"
            unseen.append(Unseen(path=file.path, reason=reason, blocking=file.level == "block"))
            notes.append(
                f"The rules in {file.path} govern this change, and could not be read. "
                f"{file.reason} Mend the file, or add it to `rules.exclude`."
            )
    report = Report(
        status="unreviewed",
        sections=[_score_section(section, results, checks_only) for section in rulebook.sections],
        flags=list(flags),
        notes=notes,
        checks_only=checks_only,
        unseen=unseen,
    )
    for failure in report.failures:
        failure.owed = failure.id in may_wait
    judged = {rule.id for rule in report.rules if rule.is_judged_by_model}
    report.precedents = sum(precedent.rule_id in judged for precedent in rulebook.precedents)
    conclude_report(subject, report, unsettled=unsettled)
    return report


def conclude_report(subject: Subject, report: Report, *, unsettled: bool) -> None:
    """Set a report's status and summary from its rules, flags and unseen places.

    `unsettled` forbids a pass, whatever those say.
    """
    report.owed = [rule.id for rule in report.failures if rule.owed]
    report.warned = [rule.id for rule in report.warnings]
    hides_code = any(place.blocking for place in report.unseen)
    report.status = _decide_status(report, unsettled or hides_code)
    report.summary = f"{_HEADLINES[subject][report.status]}: {describe_counts(subject, report)}"
    report.summary += _describe_unseen(report.unseen)


def build_empty_report(unseen: Sequence[Unseen] = ()) -> Report:
    """Return the report for a change that has nothing in it."""
    summary = f"Nothing to review{_describe_unseen(unseen)}"
    return Report(status="empty", summary=summary, unseen=list(unseen))


def _note_web_pages(rulebook: Rulebook, results: Mapping[str, RuleResult]) -> list[str]:
    """One note on the scored rules whose content is on the web, or none if there are none."""
    scored = {result.id for result in results.values() if result.state == "scored"}
    pointing = [rule for rule in rulebook.rules if rule.web_pages and rule.id in scored]
    if not pointing:
        return []
    first, *others = pointing
    note = f"Rule {first.id} points to {first.web_pages[0]}, which was not read."
    if others:
        note += f" Nor were the pages of {format_names((rule.id for rule in others), most=5)}."
    return [note]


def _score_section(
    section: Section, results: Mapping[str, RuleResult], checks_only: bool
) -> SectionResult:
    rules = []
    for rule in section.rules:
        result = _find_result(rule, results, checks_only)
        result.context = section.describe_context(rule)
        rules.append(result)
    return summarize_section(section.id, section.label, rules)


def summarize_section(section_id: str, title: str, rules: list[RuleResult]) -> SectionResult:
    """Return a section with the mean score of `rules`, and whether they let a change pass."""
    scores = [rule.score for rule in rules if rule.state == "scored" and rule.score]
    mean = sum(scores) / len(scores) if scores else None
    is_blocked = any(rule.failed and rule.blocks for rule in rules)
    is_unsettled = any(rule.state == "unreviewed" for rule in rules)
    passed = not (is_blocked or is_unsettled)
    return SectionResult(id=section_id, title=title, score=mean, passed=passed, rules=rules)


def _find_result(rule: Rule, results: Mapping[str, RuleResult], checks_only: bool) -> RuleResult:
    if result := results.get(rule.id):
        return result.with_rule(rule)
    reason = "No check decides this rule." if checks_only else "The reviewer gave no verdict."
    return RuleResult(id=rule.id, state="unreviewed", reason=reason).with_rule(rule)


def _decide_status(report: Report, unsettled: bool) -> ReportStatus:
    if report.due_failures or any(flag.blocking for flag in report.flags):
        return "rejected"
    if unsettled or report.unsettled:
        return "unreviewed"
    if report.owed:
        return "deferred"
    if report.checks_only:
        return "checks_passed"
    return "waived" if any(rule.state == "waived" for rule in report.rules) else "approved"


def _describe_unseen(unseen: Sequence[Unseen]) -> str:
    names = format_names((one_line(place.path) for place in unseen), most=3)
    return f"; not seen: {names}" if unseen else ""


def describe_counts(subject: Subject, report: Report) -> str:
    """Return words such as "1 rule failed; 9 scored, 3 by checks, 111 N/A"."""
    parts = [_describe_obstacles(report), _describe_results(subject, report)]
    return "; ".join(filter(None, parts))


def _describe_obstacles(report: Report) -> str:
    """What stops a pass, or "" if no rule and no flag does."""
    parts = []
    if report.due_failures:
        parts.append(f"{pluralize(len(report.due_failures), 'rule')} failed")
    if report.owed:
        parts.append(f"{pluralize(len(report.owed), 'rule')} owed")
    if blocking := sum(flag.blocking for flag in report.flags):
        parts.append(pluralize(blocking, "blocking flag"))
    if report.unsettled:
        parts.append(f"{pluralize(len(report.unsettled), 'rule')} without a verdict")
    return ", ".join(parts)


def _describe_results(subject: Subject, report: Report) -> str:
    def count(state: str, by: str | None = None) -> int:
        return sum(rule.state == state and by in (None, rule.by) for rule in report.rules)

    if not report.rules:
        return "no rule was judged" if report.unseen else "no rule governs these files"
    parts = []
    if not report.checks_only:
        parts.append(f"{count('scored', 'model')} scored")
    if subject == "work":
        parts.append(f"{count('scored', 'check')} by checks")
    if report.checks_only:
        parts.append(f"{count('unreviewed', 'model')} not judged")
    else:
        parts.append(f"{count('not_applicable')} N/A")
    if report.warned:
        parts.append(pluralize(len(report.warned), "warning"))
    if unjudged := len(report.without_verdict) - len(report.unsettled):
        parts.append(f"{pluralize(unjudged, 'warning rule')} without a verdict")
    if waived := count("waived"):
        parts.append(f"{waived} waived")
    if report.precedents:
        parts.append(pluralize(report.precedents, "precedent"))
    return ", ".join(parts)
