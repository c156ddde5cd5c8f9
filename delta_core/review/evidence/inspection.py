"""What Delta finds out about a change with no model: the checks' results, and the flags."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from delta_core.base.schema.changes import ChangeSet, ChangeSource
from delta_core.base.schema.report import CheckResult, Flag, RuleResult
from delta_core.base.schema.rulebook import Rulebook
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.review.checks.command_line import FILES, find_files_used
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.evidence import shown_files
from delta_core.review.evidence.flags import find_flags, flag_copied_secrets
from delta_core.review.evidence.setting_flags import flag_added_precedents, flag_weakened_hooks
from delta_core.review.work import Denials, Work
from delta_core.settings import Check


@dataclass(frozen=True)
class Inspection:
    """What the checks and flags found in a change."""

    change: ChangeSet
    """The change as the checks left it."""
    shown: ChangeSet
    """What the review reads of it. Its `unseen` names all that is missing, and decides the pass."""
    checks: list[CheckResult]
    decided: dict[str, RuleResult]
    """The rules that the checks settle, by id."""
    flags: list[Flag]
    notes: list[str]


async def inspect_work(
    work: Work,
    change: ChangeSet,
    workspace: Workspace,
    rulebook: Rulebook,
    suite: CheckSuite,
    denials: Denials,
    *,
    checks_only: bool,
) -> Inspection:
    """Runs the checks on `change`, which is the work as it stands, and raises its flags."""
    steps, secrets, by_agent = work.activity.steps, workspace.secret_lines, work.author == "agent"
    commands = [step.command for step in steps if step.command] if by_agent else None
    if by_agent:
        # The agent may have written a file of secrets since its change began.
        await workspace.learn_secrets()
    await asyncio.to_thread(shown_files.learn_changed_secrets, change, secrets)
    change, checks, notes = await _run_checks(suite, change, work.source, workspace, commands)
    decided = _decide_by_checks(
        checks, suite, workspace.root, change.paths, denials.hides, secrets.mask
    )
    readable = await asyncio.to_thread(shown_files.withhold_files, change, workspace, denials.read)
    flags = await flag_weakened_hooks(change, workspace, by_agent)
    flags += await asyncio.to_thread(
        find_flags,
        readable,
        steps,
        guidelines=rulebook.select_rule_files(change.paths),
        scripts=set(suite.list_scripts()),
        denies_edit=lambda path: by_agent and denials.edit(path),
        mask=secrets.mask,
    )
    flags += await asyncio.to_thread(list, flag_copied_secrets(change, secrets))
    if by_agent:
        flags += await flag_added_precedents(change, workspace)

    # The checks read every file that a snapshot holds, so only a model is kept from any.
    shown = change
    if not checks_only:
        shown = await asyncio.to_thread(shown_files.prepare_for_reviewer, readable, workspace)

    def is_judged(path: str) -> bool:
        return any(rule.level == "block" for rule in rulebook.governing([path]).rules)

    unseen = await asyncio.to_thread(shown_files.list_unseen, change, shown, workspace, is_judged)
    if rulebook.only_warns:
        unseen = [place.model_copy(update={"blocking": False}) for place in unseen]
    shown = shown.model_copy(update={"unseen": unseen})
    notes += [*change.notes, *shown_files.list_unseen_notes(unseen), *rulebook.precedent_warnings]
    return Inspection(change, shown, checks, decided, flags, notes)


async def _run_checks(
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


def _decide_by_checks(
    results: Sequence[CheckResult],
    suite: CheckSuite,
    root: Path,
    paths: Collection[str],
    hides: Callable[[str], bool],
    mask: Callable[[str], str],
) -> dict[str, RuleResult]:
    """Returns a result for each rule that its checks settle, for a change to `paths`."""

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
        failed, faults, proofs, is_irreversible = [], [], [], False
        for check, result in zip(suite.list_checks(rule_id), own, strict=True):
            # What a check says while it rewrites files is not about the snapshot under review.
            if result.changed_files or result.outcome == "error":
                faults.append(_describe_fault(result))
            elif result.outcome == "failed":
                failed.append(result)
                is_irreversible |= bool(check.forbid_command)
            elif result.outcome == "passed" and result.sufficient and not is_weakened(check):
                proofs.append(result)
        if failed:
            decision = _build_failure(failed, hides, mask)
            decision.irreversible = is_irreversible
        elif faults:
            reason = mask("\n".join(faults))
            decision = RuleResult(id=rule_id, state="unreviewed", by="check", reason=reason)
        elif proofs:
            reason = f"Passed: {', '.join(result.label for result in proofs)}"
            decision = RuleResult(id=rule_id, state="scored", score=5, by="check", reason=reason)
        else:
            continue
        decisions[rule_id] = decision
    return decisions


def _build_failure(
    failed: Sequence[CheckResult], hides: Callable[[str], bool], mask: Callable[[str], str]
) -> RuleResult:
    reason = "\n".join(result.reason for result in failed)
    findings = []
    for result in failed:
        findings += [finding.model_copy() for finding in result.findings]
    for finding in findings:
        if finding.path and finding.quote and hides(finding.path):
            reason, finding.quote = reason.replace(finding.quote, finding.place), ""
        finding.quote = mask(finding.quote)
    return RuleResult(
        id=failed[0].rule_id,
        state="scored",
        score=1,
        by="check",
        reason=mask(reason),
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
