"""A whole review: waivers, checks, flags, then the model on whatever is left."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from delta_core.base.secrets import is_secret_file
from delta_core.checks.suite import CheckSuite
from delta_core.events import Emit, Reviewed, ReviewStarted, SectionOutline, VerdictsArrived
from delta_core.model.base import Model
from delta_core.review.check_results import decide_by_checks, run_checks
from delta_core.review.diff import file_notes, refuse_oversized, withhold
from delta_core.review.flags import copied_secrets, raise_flags
from delta_core.review.scoring import build_report, empty_report
from delta_core.schema.activity import AgentActivity
from delta_core.schema.changes import ChangeSet, ChangeSource, Snapshot
from delta_core.schema.report import Report, RuleResult, Subject
from delta_core.schema.rulebook import Rulebook
from delta_core.workspace.workspace import Workspace

if TYPE_CHECKING:
    from delta_core.review.evidence import Evidence


def _never(path: str) -> bool:
    return False


class Reviewer:
    def __init__(
        self,
        model: Model | None,
        model_name: str,
        workspace: Workspace,
        rulebook: Rulebook,
        suite: CheckSuite,
        emit: Emit,
        *,
        denies_edit: Callable[[str], bool] = _never,
        denies_read: Callable[[str], bool] = _never,
    ) -> None:
        """Without a model, only the checks run."""
        self._model = model
        self._model_name = model_name
        self._workspace = workspace
        self._rulebook = rulebook
        self._suite = suite
        self._emit = emit
        self._denies_edit = denies_edit
        self._denies_read = denies_read

    async def review_plan(
        self,
        request: str,
        plan_yaml: str,
        *,
        paths: Sequence[str],
        context: str,
        waivers: Mapping[str, str],
        round: int,
    ) -> Report:
        from delta_core.review.evidence import plan_evidence

        rulebook = self._rulebook.governing([*paths, self._here()])
        self._started("plan", round, rulebook)
        results = self._without_model("plan", rulebook, _waived(waivers))
        evidence = plan_evidence(request, plan_yaml, context)
        judged, notes = await self._judged(rulebook, results, evidence)
        report = build_report("plan", rulebook, judged | results, notes=notes)
        self._emit(Reviewed(subject="plan", round=round, report=report))
        return report

    async def review_work(
        self,
        source: ChangeSource,
        activity: AgentActivity | None,
        *,
        waivers: Mapping[str, str],
        round: int,
    ) -> Report:
        if activity and activity.publishing:
            from delta_core.changes.outgoing import Outgoing  # loads the shell's grammar

            source = Outgoing(self._workspace, source, activity.publishing)
        change = await source.change()
        if change.empty and not (activity and (activity.steps or activity.publishing)):
            self._emit(ReviewStarted(subject="work", round=round, sections=[]))
            report = empty_report()
            report.snapshot = change.after
        else:
            if self._model:
                refuse_oversized(change)
            if self._model and not activity:
                await self._workspace.learn_secrets()
            self._started("work", round, self._governing(change))
            report = await self._work_report(change, source, activity, waivers)
        if report.passed:
            self._workspace.unreviewed_commits.remove(commit.id for commit in change.commits)
        self._emit(Reviewed(subject="work", round=round, report=report))
        return report

    async def _work_report(
        self,
        change: ChangeSet,
        source: ChangeSource,
        activity: AgentActivity | None,
        waivers: Mapping[str, str],
    ) -> Report:
        steps = activity.steps if activity else []
        commands = [step.command for step in steps if step.command] if activity else None
        change, checks, notes = await run_checks(
            self._suite, change, source, self._workspace, commands
        )
        rulebook = self._governing(change)
        root, secrets = self._workspace.root, self._workspace.secret_lines
        by_checks = decide_by_checks(
            checks, self._suite, root, change.paths, self._hidden, secrets.origin
        )
        results = self._without_model("work", rulebook, by_checks | _waived(waivers))
        shown = await asyncio.to_thread(withhold, change, self._hidden, secrets)
        flags = await asyncio.to_thread(
            raise_flags,
            shown,
            steps,
            guidelines=self._rulebook.sources,
            scripts=set(self._suite.scripts()),
            denies_edit=self._denies_edit,
        )
        flags += await asyncio.to_thread(list, copied_secrets(change, secrets))
        notes += change.notes
        if self._model:
            from delta_core.review.evidence import work_evidence

            evidence = await asyncio.to_thread(
                work_evidence, shown, activity, checks, flags, self._hidden, secrets.masked
            )
            # A file that was hidden under its old name stays so.
            withheld = [file.path for file in shown.files if file.content == "secret"]
            judged, more = await self._judged(rulebook, results, evidence, change.after, withheld)
            results = judged | results
            notes += file_notes(shown) + more
        report = build_report(
            "work",
            rulebook,
            results,
            flags=flags,
            notes=notes,
            checks_only=self._model is None,
            unsettled=any(check.changed_files for check in checks),
        )
        report.files, report.snapshot = [file.path for file in change.files], change.after
        report.uncertain = [file.path for file in change.files if file.uncertain]
        return report

    async def _judged(
        self,
        rulebook: Rulebook,
        known: Mapping[str, RuleResult],
        evidence: Evidence,
        snapshot: Snapshot | None = None,
        withheld: Sequence[str] = (),
    ) -> tuple[dict[str, RuleResult], list[str]]:
        # Imported late, to keep `--checks-only` quick.
        from delta_core.review.judge import Judge
        from delta_core.review.lookup import Lookup

        ids = [rule.id for rule in rulebook.rules if rule.id not in known]
        if not (self._model and ids):
            return {}, []
        judge = Judge(
            self._model,
            self._model_name,
            rulebook,
            evidence,
            Lookup(
                self._workspace,
                snapshot,
                lambda p: p in withheld or self._hidden(p),
                evidence.quotes,
            ),
            lambda rules: self._emit(VerdictsArrived(subject=evidence.subject, rules=rules)),
        )
        return await judge.results(ids), judge.notes

    def _without_model(
        self, subject: Subject, rulebook: Rulebook, results: Mapping[str, RuleResult]
    ) -> dict[str, RuleResult]:
        """Those of `results` that are about governing rules, announced at once."""
        rules = [
            results[rule.id].model_copy(update={"text": rule.text})
            for rule in rulebook.rules
            if rule.id in results
        ]
        if rules:
            self._emit(VerdictsArrived(subject=subject, rules=rules))
        return {rule.id: rule for rule in rules}

    def _started(self, subject: Subject, round: int, rulebook: Rulebook) -> None:
        sections = [
            SectionOutline(id=s.id, title=s.title, rule_ids=[rule.id for rule in s.rules])
            for s in rulebook.sections
        ]
        self._emit(ReviewStarted(subject=subject, round=round, sections=sections))

    def _governing(self, change: ChangeSet) -> Rulebook:
        return self._rulebook.governing(change.paths or [self._here()])

    def _here(self) -> str:
        return self._workspace.work_dir.relative_to(self._workspace.root).as_posix()

    def _hidden(self, path: str) -> bool:
        return is_secret_file(path) or self._denies_read(path)


def _waived(waivers: Mapping[str, str]) -> dict[str, RuleResult]:
    return {i: RuleResult(id=i, state="waived", reason=reason) for i, reason in waivers.items()}
