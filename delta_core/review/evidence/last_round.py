"""Compares a review with the one before: which lines were revised, and which verdicts turned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from delta_core.base.prompts import prompt
from delta_core.base.schema.changes import ChangeSet
from delta_core.base.schema.report import Finding, Report
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.errors import DeltaError
from delta_core.review.evidence.diff import list_touched_lines
from delta_core.review.untrusted_text import fence, one_line

_MAX_FINDINGS = 10
_MAX_RANGES = 20


@dataclass(frozen=True)
class LastRound:
    """The review that sent the agent back to revise."""

    report: Report
    revised: Mapping[str, Sequence[int]]
    """For each file that has changed since, the lines that are new or stand next to a removal."""

    def describe(self) -> str:
        """Returns the last round's failures and the revised lines, for a prompt."""
        rows = []
        for rule in self.report.failures:
            rows.append(f"[{rule.id}] Scored {rule.score}: {rule.reason}")
            rows += [f"  {f.place} {f.quote}" for f in rule.findings[:_MAX_FINDINGS]]
        files = [f"{one_line(path)}{_format_lines(lines)}" for path, lines in self.revised.items()]
        return prompt(
            "review/review_last_round",
            failures=fence("last-round", "\n".join(rows)),
            revised=fence("revised", "\n".join(files) or "No file has changed."),
        )

    def passed_unchanged(self, rule_id: str, findings: Sequence[Finding]) -> bool:
        """Whether the rule passed last round, and `findings` cite only lines that it passed."""
        rule = next((rule for rule in self.report.rules if rule.id == rule_id), None)
        if not (findings and rule) or rule.failed or rule.state in ("unreviewed", "waived"):
            return False
        for finding in findings:
            was_reviewed = finding.path in self.report.files and finding.line
            if not was_reviewed or finding.line in self.revised.get(finding.path or "", ()):
                return False
        return True


def compare_with_last_round(
    workspace: Workspace, report: Report | None, change: ChangeSet
) -> LastRound | None:
    """Blocks. Returns None if `report` failed no work, or its files can no longer be compared."""
    if not (report and report.failures and report.snapshot):
        return None
    trees, paths = workspace.trees, {*report.files, *change.paths}
    try:
        old = trees.build({path: trees.leaf(report.snapshot.tree, path) for path in paths})
        new = trees.build({path: trees.leaf(change.after.tree, path) for path in paths})
        files, _ = workspace.differ.between(old, new)
    except DeltaError:
        return None
    return LastRound(report, {file.path: list_touched_lines(file) for file in files})


def _format_lines(lines: Sequence[int]) -> str:
    """Returns line numbers as ranges to follow a path, or "" if there are none or too many."""
    runs: list[list[int]] = []
    for number in lines:
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    if not runs or len(runs) > _MAX_RANGES:
        return ""
    ranges = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return f": line {', '.join(ranges)}"


def list_overturned(
    workspace: Workspace, last: Report | None, report: Report, change: ChangeSet
) -> list[str]:
    """Blocks. Returns the rules that `report` passes and that an earlier round failed unrevised.

    `last` is the previous review of the change, or None if there was none.
    """
    if last is None:
        return []
    passing = [rule.id for rule in report.rules if rule.is_judged_by_model and not rule.failed]
    failed = {rule.id for rule in last.rules if rule.failed and rule.by == "model"}
    # With a new precedent, it was the user who settled the matter.
    is_same_question = last.commits == report.commits and last.precedents >= report.precedents
    overturned = set(last.overturned)
    if is_same_question and failed.intersection(passing):
        compared = compare_with_last_round(workspace, last, change)
        if compared and not compared.revised:
            overturned |= failed
    return [rule_id for rule_id in passing if rule_id in overturned]
