"""What the previous review of a change found, and which lines have changed since."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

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
        return all(
            finding.path in self.report.files
            and finding.line
            and finding.line not in self.revised.get(finding.path, ())
            for finding in findings
        )


def compare_with_last_round(
    workspace: Workspace, report: Report | None, change: ChangeSet
) -> LastRound | None:
    """Blocks. Returns None if `report` failed no work, or its files can no longer be compared."""
    if not (report and report.failures and report.snapshot):
        return None
    trees, paths = workspace.trees, {*report.files, *change.paths}
    try:
        old, new = (
            trees.build({path: trees.leaf(snapshot.tree, path) for path in paths})
            for snapshot in (report.snapshot, change.after)
        )
        files, _ = workspace.differ.between(old, new)
    except DeltaError:
        return None
    return LastRound(report, {file.path: list_touched_lines(file) for file in files})


def _format_lines(lines: Sequence[int]) -> str:
    runs = [list(run) for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0])]
    if not runs or len(runs) > _MAX_RANGES:
        return ""
    ends = ((run[0][1], run[-1][1]) for run in runs)
    return ": line " + ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in ends)
