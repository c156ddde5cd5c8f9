"""What a reviewer needs of whoever gives the verdicts. Scoring stays outside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from delta_core.base.schema.report import RuleResult
from delta_core.base.schema.rulebook import Rulebook
from delta_core.review.evidence.evidence import Evidence
from delta_core.review.judge.lookup import Lookup


@dataclass(frozen=True)
class Submission:
    """A plan or a change, with the rules to judge it by."""

    rulebook: Rulebook
    ids: Sequence[str]
    """The rules that need a verdict. Checks and waivers have settled the others."""
    evidence: Evidence
    lookup: Lookup
    """Reads more of the project, for a judge that can call tools."""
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
    """The rules whose results may rest on files that the judge read with `Submission.lookup`."""
    recheck: set[str] = field(default_factory=set)
    """The rules whose results must not be reused unless all the evidence is the same."""


class Judge(Protocol):
    """Takes rules and evidence, and returns verdicts."""

    async def judge(self, submission: Submission) -> Judgement: ...
