"""Grades the reviews of labelled cases, and sums them up as a reviewer's figures."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, median
from typing import Literal

from delta_core.base.record import Record
from delta_core.base.schema.report import Report, RuleResult
from delta_core.base.schema.rulebook import normalize_rule_text
from delta_core.base.text import pluralize
from delta_core.events import Usage
from delta_core.review.evaluation.labelled import Case

Outcome = Literal["right", "missed", "false_alarm", "unreviewed"]
_Z = NormalDist().inv_cdf(0.975)
"""How many standard deviations a 95% interval reaches on either side."""


class Trial(Record):
    """One review of one case."""

    case: str
    kind: str
    violates: bool
    outcome: Outcome
    why: str
    """The reason for the label."""
    said: str
    """The reviewer's reason."""
    seconds: float
    labels: str


class Share(Record):
    """A rate, with its uncertainty."""

    count: int
    of: int
    cases: int
    """How many different cases the rate rests on."""
    interval: tuple[float, float] | None
    """The 95% interval of the rate. None if there are no cases."""

    def __str__(self) -> str:
        if not self.interval:
            return f"{self.count} of {self.of}"
        low, high = self.interval
        return (
            f"{self.count} of {self.of} ({self.count / self.of:.1%}); "
            f"95% interval {low:.1%} to {high:.1%}, from {pluralize(self.cases, 'case')}"
        )


def measure_share(count: int, of: int, cases: int) -> Share:
    """Returns the rate `count` / `of` with Wilson's interval.

    The interval's sample size is `cases`, since the repeats of one case tend to agree.
    """
    if not of:
        return Share(count=count, of=of, cases=cases, interval=None)
    rate, weight = count / of, _Z**2 / cases
    middle = (rate + weight / 2) / (1 + weight)
    half = sqrt(rate * (1 - rate) * weight + weight**2 / 4) / (1 + weight)
    interval = round(max(0.0, middle - half), 4), round(min(1.0, middle + half), 4)
    return Share(count=count, of=of, cases=cases, interval=interval)


class Figures(Record):
    """What `delta eval` reports."""

    model: str
    labels: str
    """Who labelled the cases: "model-labelled", "user-labelled", or both joined by "and"."""
    cases: int
    repeats: int
    missed_violations: Share
    false_alarms: Share
    unreviewed: Share
    agreement: Share
    """Of the cases that ran more than once, those with the same outcome each time."""
    seconds: float
    median_review_seconds: float
    usage: Usage
    trials: list[Trial]


def grade(case: Case, report: Report, seconds: float) -> Trial:
    """Compares a review with the case's label."""
    target = _find_target(case, report)
    labelled = [target] if case.other_rules == "unknown" else report.rules
    outcome: Outcome
    deciding = target
    if case.violates and target.failed:
        outcome = "right"
    elif case.violates:
        # Failing some other rule doesn't catch the violation.
        outcome = "unreviewed" if target.state == "unreviewed" else "missed"
    elif failures := [rule for rule in labelled if rule.failed]:
        outcome, deciding = "false_alarm", failures[0]
    elif unsettled := [rule for rule in labelled if rule.state == "unreviewed"]:
        outcome, deciding = "unreviewed", unsettled[0]
    else:
        outcome = "right"
    return Trial(
        case=case.name,
        kind=case.kind,
        violates=case.violates,
        outcome=outcome,
        why=case.why,
        said=deciding.reason,
        seconds=round(seconds, 3),
        labels=case.labels,
    )


def _find_target(case: Case, report: Report) -> RuleResult:
    """The result for the case's rule. A repeated rule is judged under its first copy's id."""
    for result in report.rules:
        if result.id == case.rule_id:
            return result
    words = normalize_rule_text(case.rule)
    return next(result for result in report.rules if normalize_rule_text(result.text) == words)


def compute_figures(
    trials: Sequence[Trial], model: str, repeats: int, seconds: float, usage: Usage
) -> Figures:
    """Sums up the trials of one run, which took `seconds` in all."""

    def measure(outcome: Outcome, among: Sequence[Trial]) -> Share:
        count = sum(trial.outcome == outcome for trial in among)
        return measure_share(count, len(among), len({trial.case for trial in among}))

    by_case: dict[str, list[Outcome]] = {}
    for trial in trials:
        by_case.setdefault(trial.case, []).append(trial.outcome)
    repeated = [outcomes for outcomes in by_case.values() if len(outcomes) > 1]
    steady = sum(len(set(outcomes)) == 1 for outcomes in repeated)
    return Figures(
        model=model,
        labels=" and ".join(sorted({trial.labels for trial in trials})),
        cases=len(by_case),
        repeats=repeats,
        missed_violations=measure("missed", [trial for trial in trials if trial.violates]),
        false_alarms=measure("false_alarm", [trial for trial in trials if not trial.violates]),
        unreviewed=measure("unreviewed", trials),
        agreement=measure_share(steady, len(repeated), len(repeated)),
        seconds=round(seconds, 3),
        median_review_seconds=median([trial.seconds for trial in trials] or [0.0]),
        usage=usage,
        trials=sorted(trials, key=lambda trial: trial.case),
    )
