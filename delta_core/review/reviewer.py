"""A whole review: waivers, checks, flags, then the judge on whatever is left."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from delta_core.base.schema.changes import ChangeSet
from delta_core.base.schema.report import Report, RuleResult, Subject
from delta_core.base.schema.rulebook import Rulebook
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.errors import DeltaError
from delta_core.events import Emit, Reviewed, ReviewStarted, SectionOutline, VerdictsArrived
from delta_core.review.checks.bound import describe_check
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.evidence.inspection import Inspection, inspect_work
from delta_core.review.evidence.last_round import list_overturned
from delta_core.review.evidence.shown_files import list_file_notes, refuse_oversized
from delta_core.review.report.scoring import build_empty_report, build_report
from delta_core.review.rules.copies import merge_copies_for_review
from delta_core.review.waivers.in_force import WaiversInForce
from delta_core.review.waivers.store import WaiverStore
from delta_core.review.work import Denials, Work

# What only a judge needs is imported late, to keep `--checks-only` quick.
if TYPE_CHECKING:
    from delta_core.review.evidence.evidence import Evidence
    from delta_core.review.judge.judge import Judge, Judgement
    from delta_core.review.judge.verdict_store import VerdictStore

_NOT_DUE = "This is not due until publishing, so a plan need not meet it."
_WAIVED_EARLIER = "The user waived this for earlier work. The work review judges what is new."


class Reviewer:
    """Turns a plan or a change into a report. `make_reviewer` builds it."""

    def __init__(
        self,
        judge: Judge | None,
        workspace: Workspace,
        rulebook: Rulebook,
        suite: CheckSuite,
        denials: Denials,
        emit: Emit,
        store: VerdictStore | None,
    ) -> None:
        """Without a judge, only the checks run. Without a store, no verdict is reused or kept."""
        self._store = store
        self._judge = judge
        self._workspace = workspace
        self._rulebook = rulebook
        self._suite = suite
        self._denials = denials
        self._emit = emit

    async def review_plan(
        self,
        request: str,
        plan_yaml: str,
        *,
        paths: Sequence[str],
        context: str,
        waivers: Mapping[str, str],
        round: int,
        may_wait: Collection[str] = (),
    ) -> Report:
        """Judges a plan by the rules that govern the working folder and `paths`.

        The rules in `may_wait` do not apply to it, since the work may leave them owed. Nor do
        those that are waived for the work that it builds on, which a plan must not have to mend.
        """
        from delta_core.review.evidence.evidence import build_plan_evidence

        rulebook = self._select_rules([*paths, self._work_dir])
        self._announce_start("plan", round, rulebook)
        reasons = dict.fromkeys(may_wait, _NOT_DUE)
        for waiver in await asyncio.to_thread(WaiverStore(self._workspace).list_for_plan, paths):
            if rule := waiver.find_rule(self._rulebook):
                reasons[rule.id] = _WAIVED_EARLIER
        skipped = {i: RuleResult(id=i, state="not_applicable", reason=reasons[i]) for i in reasons}
        known = self._announce_known("plan", rulebook, skipped | _convert_waivers(waivers))
        # No change has begun yet, and the agent may have read a file of secrets to plan.
        await self._workspace.learn_secrets()
        evidence = build_plan_evidence(
            request, plan_yaml, context, self._workspace.secret_lines.mask
        )
        topics = [request, plan_yaml]
        judged = await self._ask_judge(rulebook, known, evidence, topics, self._denials.hides)
        report = build_report("plan", rulebook, judged.results | known, notes=judged.notes)
        self._emit(Reviewed(subject="plan", round=round, report=report))
        return report

    async def review_work(
        self, work: Work, waivers: Mapping[str, str], round: int, kept: WaiverStore | None = None
    ) -> Report:
        """Judges a change by the rules that govern its files.

        `waivers` leave rules out, and join those that are `kept`. With None, no waiver lasts.
        """
        change = await work.source.change()
        if change.empty and not (work.activity.steps or work.activity.publishing):
            self._emit(ReviewStarted(subject="work", round=round, sections=[]))
            report = build_empty_report(change.unseen)
            report.snapshot = change.after
        else:
            if self._judge:
                refuse_oversized(change)
            self._announce_start("work", round, self._select_rules(change.paths))
            report = await self._review_change(work, change, waivers, kept)
        self._emit(Reviewed(subject="work", round=round, report=report))
        return report

    async def _review_change(
        self, work: Work, change: ChangeSet, given: Mapping[str, str], kept: WaiverStore | None
    ) -> Report:
        """Returns the report on a change that is not empty. `given` are this review's waivers."""
        # A check runs the change's own code, so the waivers are read before any does.
        earlier = await asyncio.to_thread(kept.load) if kept else []
        found = await inspect_work(
            work,
            change,
            self._workspace,
            self._rulebook,
            self._suite,
            self._denials,
            checks_only=not self._judge,
        )
        change, notes = found.change, found.notes
        rulebook = self._select_rules(change.paths)
        waivers = await asyncio.to_thread(
            WaiversInForce, self._workspace, self._rulebook, work, change, given, earlier
        )
        if kept:
            notes += await asyncio.to_thread(waivers.keep, kept)
        left_out = _convert_waivers(waivers.list_left_out())
        results = self._announce_known("work", rulebook, found.decided | left_out)
        if self._judge:
            judged = await self._judge_work(work, found, rulebook, results)
            results = judged.results | results
            notes += list_file_notes(found.shown) + judged.notes
        results |= await self._apply_waivers(work, found, rulebook, results, waivers)
        report = build_report(
            "work",
            rulebook,
            results,
            flags=[*found.flags, *waivers.flag_requests(results)],
            notes=[*notes, *waivers.notes],
            checks_only=self._judge is None,
            unsettled=any(check.changed_files for check in found.checks),
            unseen=found.shown.unseen,
            may_wait=work.may_wait,
        )
        report.files, report.snapshot = [file.path for file in change.files], change.after
        report.commits = [commit.id for commit in change.commits]
        report.passed_checks = sorted({c.rule_id for c in found.checks if c.outcome == "passed"})
        report.uncertain = [file.path for file in change.files if file.uncertain]
        report.held_notes = list(change.held_notes)
        report.requested_waivers = waivers.requested
        report.overturned = await asyncio.to_thread(
            list_overturned, self._workspace, work.last_report, report, change
        )
        missing_trailers = waivers.list_missing_trailers(report)
        report.notes += missing_trailers
        if report.passed:
            from delta_core.review.report.caveats import list_caveats

            activity = work.activity if work.author == "agent" else None
            checked = self._list_passed_commands(found)
            report.caveats = await asyncio.to_thread(list_caveats, report, activity, checked)
            report.caveats += missing_trailers if change.commits else []
        return report

    async def _apply_waivers(
        self,
        work: Work,
        found: Inspection,
        rulebook: Rulebook,
        results: Mapping[str, RuleResult],
        waivers: WaiversInForce,
    ) -> dict[str, RuleResult]:
        """Returns new results for the rules that are waived for a part of the change."""
        settled = {}
        for rule_id, cover in waivers.covers.items():
            if not (result := results.get(rule_id)):
                continue
            outcome = await asyncio.to_thread(waivers.settle, result, found.checks)
            if outcome is None:
                rest = replace(found, shown=cover.cut_out(found.shown))
                others = {i: one for i, one in results.items() if i != rule_id}
                judged = await self._judge_work(work, rest, rulebook, others)
                on_rest = judged.results[rule_id]
                outcome = await asyncio.to_thread(waivers.settle_by_rest, result, on_rest)
            if outcome != result:
                settled[rule_id] = outcome
        return self._announce_known("work", rulebook, settled)

    def _list_passed_commands(self, found: Inspection) -> list[str]:
        """The commands of the `run` checks that passed."""
        commands = []
        for result in found.checks:
            if result.outcome != "passed":
                continue
            for check in self._suite.list_checks(result.rule_id):
                if check.run and describe_check(check) == result.label:
                    commands.append(check.run)
        return commands

    async def _judge_work(
        self, work: Work, found: Inspection, rulebook: Rulebook, known: Mapping[str, RuleResult]
    ) -> Judgement:
        """Judges the rules that have no `known` result, with stored verdicts where they hold."""
        from delta_core.review.evidence.context.ranking import list_topics
        from delta_core.review.evidence.evidence import build_work_evidence, gather_facts
        from delta_core.review.judge.judge import Judgement
        from delta_core.review.judge.reuse import Reuse

        if not (ids := [rule.id for rule in rulebook.rules if rule.id not in known]):
            return Judgement()
        facts = await asyncio.to_thread(
            gather_facts, work, found, self._workspace, rulebook, self._denials
        )
        store = self._store
        reuse = await asyncio.to_thread(Reuse, store, rulebook, facts, ids) if store else None
        reused = await asyncio.to_thread(reuse.find) if reuse else {}
        known = {**known, **self._announce_known("work", rulebook, reused)}
        evidence = await asyncio.to_thread(build_work_evidence, facts)
        topics = list_topics(facts.change, facts.activity)
        judged = await self._ask_judge(rulebook, known, evidence, topics, facts.hides, facts.change)
        if reuse and (asked := [rule_id for rule_id in ids if rule_id not in reused]):
            try:
                await asyncio.to_thread(reuse.save, judged, asked)
            except DeltaError as error:
                judged.notes.append(f"The verdicts were not stored for reuse. {error}")
        return replace(judged, results=judged.results | reused)

    async def _ask_judge(
        self,
        rulebook: Rulebook,
        known: Mapping[str, RuleResult],
        evidence: Evidence,
        topics: Sequence[str],
        hides: Callable[[str], bool],
        change: ChangeSet | None = None,
    ) -> Judgement:
        """Asks about the rules that have no `known` result. A plan has no `change`."""
        from delta_core.review.judge.judge import Judgement, Submission
        from delta_core.review.judge.lookup import Lookup

        ids = [rule.id for rule in rulebook.rules if rule.id not in known]
        if not (self._judge and ids):
            return Judgement()

        def show(rules: list[RuleResult]) -> None:
            self._announce_known(evidence.subject, rulebook, {rule.id: rule for rule in rules})

        lookup = Lookup(self._workspace, change, hides, evidence.quotes, rulebook.documents)
        some_apply = any(rule.by == "model" and rule.state == "scored" for rule in known.values())
        submission = Submission(rulebook, ids, evidence, topics, lookup, show, some_apply)
        return await self._judge.judge(submission)

    def _announce_known(
        self, subject: Subject, rulebook: Rulebook, results: Mapping[str, RuleResult]
    ) -> dict[str, RuleResult]:
        """Shows and returns those of `results` that are about the rules in `rulebook`."""
        rules = [results[rule.id].with_rule(rule) for rule in rulebook.rules if rule.id in results]
        if rules:
            self._emit(VerdictsArrived(subject=subject, rules=rules))
        return {rule.id: rule for rule in rules}

    def _announce_start(self, subject: Subject, round: int, rulebook: Rulebook) -> None:
        sections = []
        for section in rulebook.sections:
            ids = [rule.id for rule in section.rules]
            sections.append(SectionOutline(id=section.id, title=section.label, rule_ids=ids))
        self._emit(ReviewStarted(subject=subject, round=round, sections=sections))

    def _select_rules(self, paths: Sequence[str]) -> Rulebook:
        """The rules that govern `paths`, with those linked documents that a judge may see."""
        rulebook = self._rulebook.drop_off_rules().governing(paths or [self._work_dir])
        rulebook = merge_copies_for_review(rulebook, lambda i: bool(self._suite.list_checks(i)))
        documents = {}
        for path, text in rulebook.documents.items():
            # Masking is slow, and the checks read no document.
            if self._judge and not self._denials.hides(path):
                documents[path] = self._workspace.secret_lines.mask(text)
        return rulebook.model_copy(update={"documents": documents})

    @property
    def _work_dir(self) -> str:
        return self._workspace.work_dir.relative_to(self._workspace.root).as_posix()


def _convert_waivers(waivers: Mapping[str, str]) -> dict[str, RuleResult]:
    return {i: RuleResult(id=i, state="waived", reason=reason) for i, reason in waivers.items()}
