"""The model's share of a review: the first pass, then the second look. Scoring stays outside it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from delta_core.base.prompts import prompt
from delta_core.base.schema.report import RuleResult
from delta_core.base.schema.rulebook import Rulebook
from delta_core.base.tasks import run_together
from delta_core.model.base import Model, ModelError
from delta_core.model.prices import find_context_window
from delta_core.review.evidence.context.documents import BUDGETS, write_documents
from delta_core.review.evidence.evidence import Evidence
from delta_core.review.judge.exchange import LARGER_WINDOW, Channel, Exchange, Overflow
from delta_core.review.judge.lookup import Lookup
from delta_core.review.judge.questions import FIRST_PASS_SHARE, Question, divide_review, write_rules
from delta_core.review.judge.verdicts import Verdict
from delta_core.settings import Effort

EXCHANGES_AT_ONCE = 3
_UNFINISHED = "The review could not be finished."
_SHRINK = 0.7
"""After an overflow, a prompt is at most this much of the one that was too long."""


@dataclass(frozen=True)
class Submission:
    """A plan or a change, with the rules to judge it by."""

    rulebook: Rulebook
    ids: Sequence[str]
    """The rules that need a verdict. Checks and waivers have settled the others."""
    evidence: Evidence
    topics: Sequence[str]
    """Texts that say what the plan or change is about, to pick the parts of documents to show."""
    lookup: Lookup
    on_progress: Callable[[list[RuleResult]], None]
    """Takes provisional results, for a front end to show."""
    some_apply: bool = False
    """A reused verdict shows that some rule applies, so it is no surprise if none of `ids` does."""


@dataclass(frozen=True)
class Judgement:
    """A result for each rule that was asked about. A missing one counts as unreviewed."""

    results: dict[str, RuleResult] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    looked_up: set[str] = field(default_factory=set)
    """The rules whose results may rest on files that the reviewer looked up."""
    recheck: set[str] = field(default_factory=set)
    """The rules whose results must not be reused unless all the evidence is the same."""


@dataclass(frozen=True)
class Judge:
    """Asks a model for verdicts, and gives every doubtful rule a second look."""

    model: Model
    model_name: str
    effort: Effort | None = None
    """None leaves it to the model."""
    window: int | None = None
    """How many tokens the model reads. None means as many as it is listed with."""

    async def judge(self, submission: Submission) -> Judgement:
        """Returns a result for each rule. If a prompt overflows, all is asked again, smaller.

        No verdict from before an overflow is kept, since its own prompt may have been cut too.
        """
        window = self.window or await asyncio.to_thread(find_context_window, self.model_name)
        cause = f"The reviewer's window is {window:,} tokens (see `context_window`)."
        remedy = LARGER_WINDOW
        while questions := await asyncio.to_thread(_divide, submission, window):
            try:
                return await _Judging(self, submission, window).run(questions)
            except Overflow as overflow:
                shrunk = int(overflow.tokens * _SHRINK / FIRST_PASS_SHARE)
                window = min(shrunk, overflow.error.window or shrunk)
                cause, remedy = overflow.error.cause, overflow.error.remedy or LARGER_WINDOW
        cause += " The instructions, rules, commits and commands leave no room for the diff."
        results = {i: _mark_unfinished(i) for i in submission.ids}
        return Judgement(results, [f"{_UNFINISHED} {ModelError(cause, remedy)}"])


def _divide(submission: Submission, window: int) -> list[Question]:
    """Blocks. Returns the questions for a window of this size, or none if it is too small."""
    # In characters, this is about a sixth of a small window.
    budget = min(BUDGETS[submission.evidence.subject], window // 2)

    def write_linked_documents(rulebook: Rulebook) -> str:
        return write_documents(rulebook, submission.topics, budget)

    return divide_review(
        submission.rulebook, submission.ids, submission.evidence, write_linked_documents, window
    )


class _Judging:
    """The requests for one submission, as it was divided for one size of window."""

    def __init__(self, judge: Judge, submission: Submission, window: int) -> None:
        self._submission = submission
        self._evidence = submission.evidence
        self._rules = {rule.id: rule for rule in submission.rulebook.rules}
        self._channel = Channel(
            judge.model,
            judge.model_name,
            judge.effort,
            window,
            self._evidence.subject,
            submission.lookup,
            self._take_verdicts,
        )
        self._recheck: set[str] = set()
        self._slots = asyncio.Semaphore(EXCHANGES_AT_ONCE)

    async def run(self, questions: Sequence[Question]) -> Judgement:
        """Asks every question, takes the second looks, and combines the parts' results."""
        exchanges, notes = [Exchange(self._channel, question) for question in questions], []
        first = await run_together(self._ask(one, one.question.ids) for one in exchanges)
        expects_some = self._evidence.subject == "work" and not self._submission.some_apply
        if expects_some and _nothing_applies(questions, first):
            again = prompt("review/review_nothing_applies")
            first = await run_together(self._ask(one, one.question.ids, again) for one in exchanges)
            if _nothing_applies(questions, first):
                notes.append("Asked twice, the reviewer found that no rule applies.")
        by_question = await run_together(map(self._take_second_look, exchanges, first))
        if parts := questions[-1].part:
            notes.append(f"The change is large, so it was reviewed in {parts + 1} parts.")
        if self._channel.failure:
            notes.append(f"{_UNFINISHED} {self._channel.failure}")
        notes += dict.fromkeys(map(str, self._channel.bad_replies))
        results = {}
        for rule_id in self._submission.ids:
            in_parts = [answered[rule_id] for answered in by_question if rule_id in answered]
            results[rule_id] = self._verify_quotes(_combine_parts(in_parts))
        looked_up = set[str]().union(*(exchange.looked_up for exchange in exchanges))
        return Judgement(results, notes, looked_up, self._recheck)

    async def _ask(
        self, exchange: Exchange, ids: Sequence[str], note: str = ""
    ) -> dict[str, Verdict]:
        async with self._slots:
            return await exchange.ask(ids, note)

    async def _take_second_look(
        self, exchange: Exchange, first: Mapping[str, Verdict]
    ) -> dict[str, RuleResult]:
        """The results for one question, after a second look at whatever the first pass doubts."""
        results, doubts = {}, {}
        for rule_id in exchange.question.ids:
            if rule_id not in first:
                results[rule_id] = self._mark_unreviewed(rule_id)
            elif first[rule_id].needs_second_look:
                doubts[rule_id] = first[rule_id]
            else:
                results[rule_id] = first[rule_id].result(rule_id)
        if doubts:
            note = self._describe_doubts(exchange, doubts)
            second = await self._ask(exchange, list(doubts), note)
            for rule_id, verdict in doubts.items():
                results[rule_id] = self._merge_passes(rule_id, verdict, second.get(rule_id))
        return results

    def _describe_doubts(self, exchange: Exchange, doubts: dict[str, Verdict]) -> str:
        paragraphs = [prompt("review/review_second_look", concerns=exchange.quote_notes(doubts))]
        # The rules stand far above by now, so they are repeated if there is room.
        rules = write_rules(self._submission.rulebook.where(lambda rule: rule.id in doubts))
        if len(rules) <= exchange.spare_characters // 2:
            paragraphs.append(f"These are the rules again:\n\n{rules}")
        last_round, late = self._evidence.last_round, []
        for rule_id, verdict in doubts.items():
            cited = [self._evidence.quotes.verify(finding) for finding in verdict.findings]
            if last_round and last_round.passed_unchanged(rule_id, cited):
                late.append(rule_id)
        if late:
            paragraphs.append(prompt("review/review_late_failure", ids=" ".join(late)))
        return "\n\n".join(paragraphs)

    def _merge_passes(self, rule_id: str, first: Verdict, second: Verdict | None) -> RuleResult:
        """Returns a doubted rule's result. `second` is None if the second look gave no verdict."""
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
        if self._channel.failure:
            return _mark_unfinished(rule_id)
        reason = "The reviewer gave no valid verdict."
        return RuleResult(id=rule_id, state="unreviewed", reason=reason)

    def _verify_quotes(self, result: RuleResult) -> RuleResult:
        findings = [self._evidence.quotes.verify(finding) for finding in result.findings]
        unique = {(f.path, f.line, f.quote): f for f in findings if f.path or f.quote}
        update = {"text": self._rules[result.id].text, "findings": list(unique.values())}
        return result.model_copy(update=update)

    def _take_verdicts(self, verdicts: Mapping[str, Verdict]) -> None:
        self._recheck.update(rule_id for rule_id, verdict in verdicts.items() if verdict.recheck)
        if verdicts:
            results = [self._verify_quotes(v.result(rule_id)) for rule_id, v in verdicts.items()]
            self._submission.on_progress(results)


def _mark_unfinished(rule_id: str) -> RuleResult:
    return RuleResult(id=rule_id, state="unreviewed", reason=_UNFINISHED)


def _nothing_applies(
    questions: Sequence[Question], answers: Sequence[Mapping[str, Verdict]]
) -> bool:
    for question, verdicts in zip(questions, answers, strict=True):
        if len(verdicts) < len(question.ids):
            return False
        if any(one.score is not None or one.needs_second_look for one in verdicts.values()):
            return False
    return True


def _combine_parts(results: Sequence[RuleResult]) -> RuleResult:
    """One rule's result over all parts: it holds only if it holds in each."""
    if failed := [result for result in results if result.failed]:
        findings = []
        for result in failed:
            findings += result.findings
        return min(failed, key=lambda result: result.score or 0).model_copy(
            update={
                "reason": " ".join(dict.fromkeys(result.reason for result in failed)),
                "fix": " ".join(dict.fromkeys(result.fix for result in failed)).strip(),
                "findings": findings,
                "irreversible": any(result.irreversible for result in failed),
            }
        )
    order = ["unreviewed", "scored", "not_applicable"]
    worst = min(results, key=lambda result: order.index(result.state))
    overturned = [r.overturned for r in results if r.overturned and worst.state != "unreviewed"]
    return worst.model_copy(update={"overturned": min(overturned, default=None)})
