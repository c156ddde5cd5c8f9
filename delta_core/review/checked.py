"""The checks' share of a review: running them, and which rules they decide."""

from collections.abc import Callable, Sequence

from delta_core.checks.result import CheckResult
from delta_core.checks.suite import CheckSuite
from delta_core.review.report import RuleResult
from delta_core.workspace.changes import ChangeSet, ChangeSource
from delta_core.workspace.workspace import Workspace


async def run_checks(
    suite: CheckSuite,
    change: ChangeSet,
    source: ChangeSource,
    workspace: Workspace,
    commands: Sequence[str] | None,
) -> tuple[ChangeSet, list[CheckResult], list[str]]:
    """The change as the checks left it, their results on that, and notes for the report."""
    results = await suite.run(change, source, workspace, commands)
    if not (writers := _writers(results)):
        return change, results, []
    change = await source.change()
    results = await suite.run(change, source, workspace, commands)
    if again := _writers(results):
        note = f"{again} changed files again on a second run, so the change never settles."
        remedy = "Make the check read-only, or have git ignore what it writes."
        return change, results, [f"{note} {remedy}"]
    return change, results, [f"{writers} changed files, so the checks ran again on the result."]


def decided(
    results: Sequence[CheckResult],
    suite: CheckSuite,
    *,
    scripts_edited: bool,
    hidden: Callable[[str], bool],
) -> dict[str, RuleResult]:
    """The rules that no model is asked about."""
    by_rule: dict[str, list[CheckResult]] = {}
    for result in results:
        by_rule.setdefault(result.rule_id, []).append(result)
    decisions = {}
    for rule_id, own in by_rule.items():
        softened = scripts_edited and any(check.run for check in suite.checks_for(rule_id))
        if decision := _decision(rule_id, own, softened, hidden):
            decisions[rule_id] = decision
    return decisions


def _decision(
    rule_id: str, results: Sequence[CheckResult], softened: bool, hidden: Callable[[str], bool]
) -> RuleResult | None:
    # What a check says while it rewrites files is not about the snapshot under review.
    if failed := [r for r in results if r.outcome == "failed" and not r.changed_files]:
        return RuleResult(
            id=rule_id,
            state="scored",
            score=1,
            by="check",
            reason="\n".join(result.reason for result in failed),
            fix="\n".join(dict.fromkeys(result.fix for result in failed if result.fix)),
            findings=[
                f.model_copy(update={"quote": ""}) if f.path and hidden(f.path) else f
                for result in failed
                for f in result.findings
            ],
        )
    faults = [
        f"{_writers([result])} keeps changing files." if result.changed_files else result.reason
        for result in results
        if result.changed_files or result.outcome == "error"
    ]
    if faults:
        return RuleResult(id=rule_id, state="unreviewed", by="check", reason="\n".join(faults))
    proofs = [r.label for r in results if r.outcome == "passed" and r.sufficient]
    if proofs and not softened:
        reason = f"Passed: {', '.join(proofs)}"
        return RuleResult(id=rule_id, state="scored", score=5, by="check", reason=reason)
    return None


def _writers(results: Sequence[CheckResult]) -> str:
    labels = ", ".join(f"`{result.label}`" for result in results if result.changed_files)
    return f"The check {labels}" if labels else ""
