"""What a reviewer answers, and the strict reading of it."""

from collections.abc import Collection, Sequence
from typing import Any

from pydantic import Field

from delta_core.base.record import Record
from delta_core.base.text import replace_surrogates
from delta_core.model.base import Reply
from delta_core.model.structured import BadReply, read_json
from delta_core.schema.report import Finding, RuleResult


# The docstrings and field descriptions of the next three classes are sent to the reviewer model.
class Citation(Record):
    """One place that breaks a rule."""

    path: str = Field("", description="The file, as the evidence names it.")
    line: int = Field(0, description="The line number in the new file.")
    quote: str = Field(description="The offending text, copied exactly.")


class RawVerdict(Record):
    """Your verdict on one rule, or on several rules that share the same reason and score."""

    # A model writes fields in this order, so the reason leads to the score.
    ids: list[str]
    reason: str
    score: int | None = Field(description="1 to 5, or null if the rules do not apply.")
    fix: str = ""
    findings: list[Citation] = []
    unsure: bool = False
    irreversible: bool = False
    needs_user: bool = False


class VerdictList(Record):
    """Your verdicts. Each rule id that you were asked about appears in exactly one of them."""

    verdicts: list[RawVerdict]


class _UnvalidatedList(Record):
    """A reply whose entries are validated one by one, so that a broken one voids no others."""

    verdicts: list[Any]


class Verdict(Record):
    """The reviewer's validated answer on one rule. A score of None means N/A."""

    score: int | None
    reason: str
    fix: str = ""
    findings: list[Finding] = []
    unsure: bool = False
    irreversible: bool = False
    needs_user: bool = False
    contradicted: bool = False
    """The same reply said something else about the rule as well."""

    @property
    def fails(self) -> bool:
        return self.score not in (5, None)

    @property
    def needs_second_look(self) -> bool:
        """Whether the verdict is anything but a clear pass or N/A, and so needs a second look."""
        return self.fails or self.unsure or self.contradicted

    def result(self, rule_id: str) -> RuleResult:
        """Convert to a rule's result. An unsure or contradicted verdict leaves it unreviewed."""
        if self.unsure or self.contradicted:
            doubt = "contradicted itself" if self.contradicted else "is unsure"
            reason = f"The reviewer {doubt}. {self.reason}".strip()
            return RuleResult(id=rule_id, state="unreviewed", reason=reason)
        if self.score is None:
            return RuleResult(id=rule_id, state="not_applicable", reason=self.reason)
        result = RuleResult(id=rule_id, state="scored", score=self.score, reason=self.reason)
        if self.fails:
            result.fix, result.findings = self.fix, self.findings
            result.irreversible, result.needs_user = self.irreversible, self.needs_user
        return result


def read_verdicts(reply: Reply, asked: Collection[str]) -> dict[str, Verdict]:
    """Return the valid verdicts in a reply, by rule id, for the rules in `asked`.

    A rule with a missing or malformed verdict is left out, so that it can never pass by accident.
    """
    try:
        entries = read_json(reply, _UnvalidatedList).verdicts
    except BadReply:
        return {}
    wanted = set(asked)
    given: dict[str, list[Verdict | None]] = {}
    for entry in entries:
        if not isinstance(entry, dict):
            continue
        ids, verdict = entry.get("ids"), _parse_verdict(entry)
        if not isinstance(ids, list):
            ids, verdict = [ids], None
        for rule_id in ids:
            # An id written as a number names no rule for sure (2.10), but spoils the one it may.
            if str(rule_id) in wanted:
                given.setdefault(str(rule_id), []).append(verdict if rule_id in wanted else None)
    return {
        rule_id: one for rule_id, all_given in given.items() if (one := _merge_verdicts(all_given))
    }


def _merge_verdicts(given: Sequence[Verdict | None]) -> Verdict | None:
    """Combine a reply's entries on one rule into the worst of them. None marks a broken entry.

    A pass beside a broken entry is not trusted, so the result is then None.
    """
    valid = [verdict for verdict in given if verdict]
    broken = len(valid) < len(given)
    if broken and not any(verdict.needs_second_look for verdict in valid):
        return None
    worst = min(valid, key=lambda verdict: verdict.score or 6)
    # Two failing scores agree on what matters.
    kinds = {"fails" if verdict.fails else verdict.score for verdict in valid}
    return worst.model_copy(
        update={
            "findings": [finding for verdict in valid for finding in verdict.findings],
            "unsure": any(verdict.unsure for verdict in valid),
            "contradicted": broken or len(kinds) > 1,
        }
    )


def _parse_verdict(entry: dict[str, Any]) -> Verdict | None:
    """Validate one entry strictly, and return None if it is malformed."""
    score = entry.get("score", "absent")
    if score is not None and not (type(score) is int and 1 <= score <= 5):
        return None
    marks = [entry.get("unsure"), entry.get("irreversible"), entry.get("needs_user")]
    if not isinstance(entry.get("reason"), str) or not all(
        mark is None or isinstance(mark, bool) for mark in marks
    ):
        return None
    findings = entry.get("findings")
    return Verdict(
        score=score,
        reason=_parse_text(entry["reason"]),
        fix=_parse_text(entry.get("fix")),
        findings=[_parse_finding(f) for f in findings if isinstance(f, dict)]
        if isinstance(findings, list)
        else [],
        unsure=bool(marks[0]),
        irreversible=bool(marks[1]),
        needs_user=bool(marks[2]),
    )


def _parse_finding(given: dict[str, Any]) -> Finding:
    line = given.get("line")
    return Finding(
        path=_parse_text(given.get("path")) or None,
        line=line if type(line) is int and 0 < line < 2**31 else None,
        quote=_parse_text(given.get("quote")),
    )


def _parse_text(value: object) -> str:
    return replace_surrogates(value) if isinstance(value, str) else ""
