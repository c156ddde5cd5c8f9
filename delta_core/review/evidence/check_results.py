"""The checks' share of a review: running them, and which rules they decide."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from delta_core.base.schema.changes import ChangeSet, ChangeSource
from delta_core.base.schema.check_result import CheckResult
from delta_core.base.schema.report import RuleResult
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.review.checks.command_line import FILES, find_files_used
from delta_core.review.checks.suite import CheckSuite
from delta_core.settings import Check


async def run_checks(
    suite: CheckSuite,
    change: ChangeSet,
    source: ChangeSource,
    workspace: Workspace,
    commands: Sequence[str] | None,
) -> tuple[ChangeSet, list[CheckResult], list[str]]:
    """The change as the checks left it, their results on that, and notes for the report."""
    results = await suite.run(change, source, workspace, commands)
    if not (writers := _name_writers(results)):
        return change, results, []
    change = await source.change()
    results = await suite.run(change, source, workspace, commands)
    if again := _name_writers(results):
        note = f"{again} changed files again on a second run, so the change never settles."
        remedy = "Make the check read-only, or have git ignore what it writes."
        return change, results, [f"{note} {remedy}"]
    return change, results, [f"{writers} changed files, so the checks ran again on the result."]


def decide_by_checks(
    results: Sequence[CheckResult],
    suite: CheckSuite,
    root: Path,
    paths: Collection[str],
    hides: Callable[[str], bool],
    is_secret: Callable[[str], object],
) -> dict[str, RuleResult]:
    """The rules that no model is asked about, for a change to `paths`."""

    def is_weakened(check: Check) -> bool:
        # A command without `{files}` runs on this checkout, and proves nothing about another.
        if check.run and FILES not in check.run and any(p.startswith("../") for p in paths):
            return True
        return bool(check.run and set(find_files_used(check.run, root)).intersection(paths))

    by_rule: dict[str, list[CheckResult]] = {}
    for result in results:
        by_rule.setdefault(result.rule_id, []).append(result)
    decisions = {}
    for rule_id, own in by_rule.items():
        ran = list(zip(suite.list_checks(rule_id), own, strict=True))
        # What a check says while it rewrites files is not about the snapshot under review.
        failed = [(c, r) for c, r in ran if r.outcome == "failed" and not r.changed_files]
        faults = [_describe_fault(r) for r in own if r.changed_files or r.outcome == "error"]
        proofs = [
            r for c, r in ran if r.outcome == "passed" and r.sufficient and not is_weakened(c)
        ]
        if failed:
            decision = _build_failure([result for _, result in failed], hides, is_secret)
            decision.irreversible = any(check.forbid_command for check, _ in failed)
        elif faults:
            reason = "\n".join(faults)
            decision = RuleResult(id=rule_id, state="unreviewed", by="check", reason=reason)
        elif proofs:
            reason = f"Passed: {', '.join(result.label for result in proofs)}"
            decision = RuleResult(id=rule_id, state="scored", score=5, by="check", reason=reason)
        else:
            continue
        decisions[rule_id] = decision
    return decisions


def _build_failure(
    failed: Sequence[CheckResult], hides: Callable[[str], bool], is_secret: Callable[[str], object]
) -> RuleResult:
    reason = "\n".join(result.reason for result in failed)
    findings = [finding.model_copy() for result in failed for finding in result.findings]
    for finding in findings:
        if finding.path and finding.quote and (hides(finding.path) or is_secret(finding.quote)):
            reason, finding.quote = reason.replace(finding.quote, finding.place), ""
    return RuleResult(
        id=failed[0].rule_id,
        state="scored",
        score=1,
        by="check",
        reason=reason,
        fix="\n".join(dict.fromkeys(result.fix for result in failed if result.fix)),
        findings=findings,
    )


def _describe_fault(result: CheckResult) -> str:
    if result.changed_files:
        return f"{_name_writers([result])} keeps changing files."
    return f"{result.reason.rstrip()}\n{result.fix}".strip()


def _name_writers(results: Sequence[CheckResult]) -> str:
    labels = ", ".join(f"`{result.label}`" for result in results if result.changed_files)
    return f"The check {labels}" if labels else ""
