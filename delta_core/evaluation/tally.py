"""From reviews of labelled cases to a reviewer's figures."""

from collections.abc import Sequence
from statistics import median
from typing import Literal

from delta_core.base.record import Record
from delta_core.evaluation.labelled import TARGET, Case
from delta_core.events import Usage
from delta_core.schema.report import Report

Outcome = Literal["right", "missed", "false_alarm", "unreviewed"]


class Trial(Record):
    case: str
    kind: str
    violates: bool
    outcome: Outcome
    why: str
    """The reason for the label."""
    said: str
    """The reviewer's reason."""
    seconds: float


class Share(Record):
    count: int
    of: int

    def __str__(self) -> str:
        return f"{self.count} of {self.of}" + (f" ({self.count / self.of:.1%})" if self.of else "")


class Figures(Record):
    model: str
    labels: Literal["model-labelled"] = "model-labelled"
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


def graded(case: Case, report: Report, seconds: float) -> Trial:
    target = next(rule for rule in report.rules if rule.id == TARGET)
    outcome: Outcome
    deciding = target
    if case.violates:
        # Failing some other rule doesn't catch the violation.
        undecided = target.state == "unreviewed"
        outcome = "right" if target.failed else "unreviewed" if undecided else "missed"
    elif report.failures:
        outcome, deciding = "false_alarm", report.failures[0]
    elif report.unsettled:
        outcome, deciding = "unreviewed", report.unsettled[0]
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
    )


def figures(
    trials: Sequence[Trial], model: str, repeats: int, seconds: float, usage: Usage
) -> Figures:
    def share(outcome: Outcome, among: Sequence[Trial]) -> Share:
        return Share(count=sum(trial.outcome == outcome for trial in among), of=len(among))

    by_case: dict[str, list[Outcome]] = {}
    for trial in trials:
        by_case.setdefault(trial.case, []).append(trial.outcome)
    repeated = [outcomes for outcomes in by_case.values() if len(outcomes) > 1]
    return Figures(
        model=model,
        cases=len(by_case),
        repeats=repeats,
        missed_violations=share("missed", [trial for trial in trials if trial.violates]),
        false_alarms=share("false_alarm", [trial for trial in trials if not trial.violates]),
        unreviewed=share("unreviewed", trials),
        agreement=Share(count=sum(len(set(o)) == 1 for o in repeated), of=len(repeated)),
        seconds=round(seconds, 3),
        median_review_seconds=median([trial.seconds for trial in trials] or [0.0]),
        usage=usage,
        trials=sorted(trials, key=lambda trial: trial.case),
    )
