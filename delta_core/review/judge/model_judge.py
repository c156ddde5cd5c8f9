"""The model's share of a review: the first pass, then the second look."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from delta_core.base.cancellation import run_together
from delta_core.base.prompts import prompt
from delta_core.base.schema.report import RuleResult
from delta_core.model.base import Model, ModelError
from delta_core.model.prices import find_context_window
from delta_core.review.evidence.diff import SMALLEST_PART, DiffChunk
from delta_core.review.judge.instructions import write_scoped_rules, write_system_prompt
from delta_core.review.judge.judge import Judgement, Submission
from delta_core.review.judge.verdict_requests import MAX_LOOKUPS, Question, VerdictRequester
from delta_core.review.judge.verdicts import Verdict
from delta_core.review.untrusted_text import fence, mask_for_prompt

PART_CHARS = 300_000
"""Less than the largest windows hold, because a model misses more in a longer prompt."""
PARTS_AT_ONCE = 3

Answered = list[tuple[DiffChunk, dict[str, Verdict]]]


class ModelJudge:
    """A `Judge` that asks a model, and gives every doubtful rule a second look with tools."""

    def __init__(self, model: Model, model_name: str) -> None:
        self._model = model
        self._model_name = model_name

    async def judge(self, submission: Submission) -> Judgement:
        return await _Judging(self._model, self._model_name, submission).run()


class _Judging:
    """The requests for one submission."""

    def __init__(self, model: Model, model_name: str, submission: Submission) -> None:
        rulebook, evidence = submission.rulebook, submission.evidence
        system, scoped = write_system_prompt(rulebook), write_scoped_rules(rulebook)
        self._requester = VerdictRequester(
            model, model_name, system, scoped, evidence, self._take_verdicts
        )
        self._rules = {rule.id: rule for rule in rulebook.rules}
        self._evidence = evidence
        self._ids = submission.ids
        self._expects_some = evidence.subject == "work" and not submission.some_apply
        self._lookup = submission.lookup
        self._looked_up: set[str] = set()
        self._recheck: set[str] = set()
        self._progress = submission.on_progress
        # Two characters a token leaves room for dense code, lookups and the reply.
        fixed = system + scoped + evidence.body(DiffChunk([])) + evidence.brief
        room = 2 * find_context_window(model_name) - len(fixed)
        self._part_chars = max(10 * SMALLEST_PART, min(PART_CHARS, room))
        self._slots = asyncio.Semaphore(PARTS_AT_ONCE)
        self._overflow: ModelError | None = None

    async def run(self) -> Judgement:
        ids, notes = self._ids, []
        parts = self._evidence.diff.split(self._part_chars)
        first = await self._ask_all([Question(part, ids) for part in parts])
        if self._expects_some and _nothing_applies(first, ids):
            again = prompt("review/review_nothing_applies")
            first = await self._ask_all([Question(part, ids, lambda _: again) for part, _ in first])
            if _nothing_applies(first, ids):
                notes.append("Asked twice, the reviewer found that no rule applies.")
        if len(first) > 1:
            notes.append(f"The change is large, so it was reviewed in {len(first)} parts.")
        by_part = await run_together(
            self._take_second_look(part, ids, given) for part, given in first
        )
        if failure := self._failure:
            notes.append(f"The review could not be finished. {failure}")
        notes += dict.fromkeys(map(str, self._requester.bad_replies))
        results = {
            i: self._verify_quotes(_combine_parts([part[i] for part in by_part])) for i in ids
        }
        return Judgement(results, notes, self._looked_up, self._recheck)

    @property
    def _failure(self) -> ModelError | None:
        return self._overflow or self._requester.failure

    async def _take_second_look(
        self, part: DiffChunk, ids: Sequence[str], first: Mapping[str, Verdict]
    ) -> dict[str, RuleResult]:
        """The results for one part, after a second look at whatever the first pass doubts."""
        results = {i: first[i].result(i) if i in first else self._mark_unreviewed(i) for i in ids}
        if doubts := [i for i in ids if i in first and first[i].needs_second_look]:
            question = Question(
                part, doubts, lambda some: self._describe_doubts(some, first), self._lookup
            )
            second = await self._ask_all([question])
            if self._lookup.used:
                self._looked_up.update(doubts)
            for i in doubts:
                results[i] = _combine_parts(
                    [self._merge_passes(i, first[i], s.get(i)) for _, s in second]
                )
        return results

    async def _ask_all(self, questions: Sequence[Question]) -> Answered:
        async def ask_in_turn(question: Question) -> Answered:
            async with self._slots:
                return await self._ask_splitting_if_too_long(question, {})

        return [one for group in await run_together(map(ask_in_turn, questions)) for one in group]

    async def _ask_splitting_if_too_long(
        self, question: Question, known: Mapping[str, Verdict]
    ) -> Answered:
        """Asks about a part, or about smaller ones if the endpoint finds it too long."""
        if self._failure:
            return [(question.part, dict(known))]
        answers = await self._requester.ask(question)
        part, verdicts = question.part, {**known, **answers.verdicts}
        if error := answers.too_long:
            if part.size > SMALLEST_PART:
                rest = [i for i in question.ids if i not in verdicts]
                answered: Answered = []
                for half in part.split(part.size * 3 // 5):
                    answered += await self._ask_splitting_if_too_long(
                        replace(question, part=half, ids=rest), verdicts
                    )
                return answered
            self._overflow = ModelError(
                f"{error.cause} The rules, commits and commands leave no room for the diff.",
                "Choose a reviewer with a larger window (--model), or shorten the guidelines.",
            )
        return [(part, verdicts)]

    def _describe_doubts(self, ids: Sequence[str], first: Mapping[str, Verdict]) -> str:
        rules = "\n".join(f"[{i}] {mask_for_prompt(self._rules[i].text)}" for i in ids)
        concerns = "\n".join(f"[{i}] {_describe_concern(first[i])}" for i in ids)
        text = prompt(
            "review/review_second_look",
            rules=rules,
            concerns=fence("first-pass", concerns),
            lookups=MAX_LOOKUPS,
        )
        last = self._evidence.last_round
        cited = {i: [self._evidence.quotes.verify(f) for f in first[i].findings] for i in ids}
        if late := [i for i in ids if last and last.passed_unchanged(i, cited[i])]:
            text += "\n\n" + prompt("review/review_late_failure", ids=" ".join(late))
        return text

    def _merge_passes(self, rule_id: str, first: Verdict, second: Verdict | None) -> RuleResult:
        if second is None:
            result = self._mark_unreviewed(rule_id)
            result.reason += f" The first pass had a doubt, which is not settled: {first.reason}"
            return result
        if first.contradicted and first.fails and not second.fails:
            return first.result(rule_id)
        result = second.result(rule_id)
        if first.fails and not second.needs_second_look:
            result.overturned = first.score
        elif result.failed and first.fails:
            result.fix = result.fix or first.fix
            result.findings = result.findings or first.findings
        return result

    def _mark_unreviewed(self, rule_id: str) -> RuleResult:
        why = "The reviewer gave no valid verdict."
        reason = "The review could not be finished." if self._failure else why
        return RuleResult(id=rule_id, state="unreviewed", reason=reason)

    def _verify_quotes(self, result: RuleResult) -> RuleResult:
        findings = [self._evidence.quotes.verify(finding) for finding in result.findings]
        unique = {(f.path, f.line, f.quote): f for f in findings if f.path or f.quote}
        update = {"text": self._rules[result.id].text, "findings": list(unique.values())}
        return result.model_copy(update=update)

    def _take_verdicts(self, verdicts: Mapping[str, Verdict]) -> None:
        self._recheck.update(rule_id for rule_id, verdict in verdicts.items() if verdict.recheck)
        if verdicts:
            self._progress(
                [self._verify_quotes(v.result(rule_id)) for rule_id, v in verdicts.items()]
            )


def _nothing_applies(answered: Answered, ids: Sequence[str]) -> bool:
    return all(
        len(given) == len(ids)
        and all(v.score is None and not v.needs_second_look for v in given.values())
        for _, given in answered
    )


def _combine_parts(results: Sequence[RuleResult]) -> RuleResult:
    """One rule's result over all parts: it holds only if it holds in each."""
    if failed := [result for result in results if result.failed]:
        return min(failed, key=lambda result: result.score or 0).model_copy(
            update={
                "reason": " ".join(dict.fromkeys(result.reason for result in failed)),
                "fix": " ".join(dict.fromkeys(result.fix for result in failed)).strip(),
                "findings": [finding for result in failed for finding in result.findings],
                "irreversible": any(result.irreversible for result in failed),
            }
        )
    order = ["unreviewed", "scored", "not_applicable"]
    worst = min(results, key=lambda result: order.index(result.state))
    overturned = [r.overturned for r in results if r.overturned and worst.state != "unreviewed"]
    return worst.model_copy(update={"overturned": min(overturned, default=None)})


def _describe_concern(verdict: Verdict) -> str:
    if verdict.contradicted:
        stance = "Contradictory verdicts"
    else:
        stance = "Unsure" if verdict.unsure else f"Scored {verdict.score}"
    cited = (f"\n  {finding.place} {finding.quote}" for finding in verdict.findings)
    return f"{stance}: {verdict.reason}{''.join(cited)}"
