"""Makes one report of those that several repositories gave on their parts of a change."""

import re
from collections.abc import Callable, Sequence

from delta_core.base.schema.changes import ChangeSet, Unseen
from delta_core.base.schema.report import Report
from delta_core.review.report.scoring import conclude_report


def name_rule(folder: str, rule_id: str) -> str:
    """The id by which a combined report knows a rule of the repository in `folder`."""
    return re.sub(r"\s", "_", f"{folder}:{rule_id}")


def drop_folder(name: str) -> str:
    """The id that a rule has in its own repository."""
    return name.rpartition(":")[2]


def relocate_report(report: Report, folder: str, move: Callable[[str], str]) -> Report:
    """Returns another repository's report with ids that name its folder, and with moved paths."""
    report = report.model_copy(deep=True)
    for section in report.sections:
        section.id, section.title = name_rule(folder, section.id), f"{section.title} ({folder})"
    for rule in report.rules:
        rule.id = name_rule(folder, rule.id)
        for finding in rule.findings:
            finding.path = finding.path and move(finding.path)
    for flag in report.flags:
        flag.path = flag.path and move(flag.path)
    for place in report.unseen:
        place.path = move(place.path)
    report.passed_checks = [name_rule(folder, rule_id) for rule_id in report.passed_checks]
    return report


def combine_reports(
    parts: Sequence[Report], whole: ChangeSet, unjudged: Sequence[Unseen]
) -> Report:
    """Returns the report on `whole`. `unjudged` are the repositories that gave none."""
    report = Report(status="unreviewed", snapshot=whole.after)
    report.files = [file.path for file in whole.files]
    report.uncertain = [file.path for file in whole.files if file.uncertain]
    report.held_notes = list(whole.held_notes)
    unseen = {place.path: place for place in whole.unseen if not place.blocking}
    for part in parts:
        report.sections += part.sections
        report.flags += part.flags
        report.notes += part.notes
        report.commits += part.commits
        report.passed_checks += part.passed_checks
        report.requested_waivers += part.requested_waivers
        report.caveats += part.caveats
        report.precedents += part.precedents
        unseen |= {place.path: place for place in part.unseen}
    report.unseen = [*unjudged, *unseen.values()]
    report.notes += [f"No pass for the repository {p.path}: {p.reason}." for p in unjudged]
    report.notes = list(dict.fromkeys(report.notes))
    conclude_report("work", report, unsettled=any(part.status == "unreviewed" for part in parts))
    report.caveats = list(dict.fromkeys(report.caveats)) if report.passed else []
    return report
