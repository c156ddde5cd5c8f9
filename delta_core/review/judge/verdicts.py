"""What a reviewer answers, and the strict reading of it."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import Field

from delta_core.base.record import Record
from delta_core.base.schema.report import Finding, RuleResult
from delta_core.base.text import replace_surrogates
from delta_core.model.base import Reply
from delta_core.model.structured import BadReply, read_json
from delta_core.review.untrusted_text import mask_for_prompt, one_line

_MARKS = ("unsure", "irreversible", "needs_user", "recheck")
EARLY_STOPS = {
    "max_tokens": "The reply was cut off at the model's limit on output (max_tokens).",
    "schema_enforcement_failed": "The model could not keep to the reply's schema "
    "(schema_enforcement_failed).",
    "repetition": "The reply was ended because it kept saying the same (repetition).",
}


# The docstrings and field descriptions of the next four classes are sent to the reviewer model.
class Citation(Record):
    """One place that breaks a rule."""

    # All are required, because a model may skip an optional field that precedes a required one.
    path: str = Field(description='The file, as the evidence names it, or "" if it is in no file.')
    line: int = Field(description="The line number in the new file, or 0 if there is none.")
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
    recheck: bool = False


class Look(Record):
    """One file to read, or one search."""

    read: str = ""
    start: int = 0
    end: int = 0
    search: str = ""
    files: str = ""


class VerdictList(Record):
    """Your verdicts. Each rule id that you were asked about is covered by exactly one of them."""

    verdicts: list[RawVerdict]
    look: list[Look] = []


class _UnvalidatedList(Record):
    """A reply whose entries are validated one by one, so that a broken one voids no others."""

    verdicts: list[Any] = []
    look: Any = None


class Verdict(Record):
    """The reviewer's validated answer on one rule. A score of None means N/A."""

    score: int | None
    reason: str
    fix: str = ""
    findings: list[Finding] = []
    unsure: bool = False
    irreversible: bool = False
    needs_user: bool = False
    recheck: bool = False
    """The verdict must not be reused unless all the evidence is the same."""
    contradicted: bool = False
    """The same reply said something else about the rule as well."""

    @property
    def fails(self) -> bool:
        """Whether the score is below 5."""
        return self.score not in (5, None)

    @property
    def needs_second_look(self) -> bool:
        """Whether the verdict is anything but a clear pass or N/A, and so needs a second look."""
        return self.fails or self.unsure or self.contradicted

    @property
    def awaits_lookup(self) -> bool:
        """Whether a lookup may replace this verdict. A contradiction needs the second look."""
        return self.unsure and not self.contradicted

    def describe(self) -> str:
        """Says what the reviewer found and where, to remind it in a later request."""
        if self.contradicted:
            stance = "Contradictory verdicts"
        else:
            stance = "Unsure" if self.unsure else f"Scored {self.score}"
        cited = [f"  {finding.place} {finding.quote}" for finding in self.findings]
        return "\n".join([f"{stance}: {self.reason}", *cited])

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


def read_verdicts(reply: Reply, asked: Sequence[str]) -> dict[str, Verdict]:
    """Return the valid verdicts in a reply, by rule id, for the rules in `asked`.

    A rule with a missing or malformed verdict is left out, so that it can never pass by accident.
    """
    try:
        entries = read_json(reply, _UnvalidatedList).verdicts
    except BadReply:
        return {}
    named: dict[str, list[Verdict | None]] = {}
    ranged: dict[str, list[Verdict | None]] = {}
    has_stray_doubt = False
    for written, verdict in _list_entries(entries):
        if _is_unknown(written, asked):
            has_stray_doubt |= verdict is None or verdict.needs_second_look
        if str(written) in asked:
            if not isinstance(written, str):
                # The number 2.1 may stand for rule 2.10, so it counts as a broken entry.
                verdict = None
            named.setdefault(str(written), []).append(verdict)
            continue
        for rule_id in _expand_range(written, asked):
            if verdict and verdict.score is None:
                ranged.setdefault(rule_id, []).append(verdict)
            else:
                named.setdefault(rule_id, []).append(None)
    # A verdict that names its rule is an exception to a range that happens to cover it. So when a
    # failure's id is misspelt, any range may hide its rule, and none is trusted.
    given = named if has_stray_doubt else ranged | named
    verdicts = {}
    for rule_id, on_rule in given.items():
        if merged := _merge_verdicts(on_rule):
            verdicts[rule_id] = merged
    return verdicts


def read_looks(reply: Reply) -> list[object]:
    """Return the entries of a reply's `look` as they were written, valid or not."""
    try:
        look = read_json(reply, _UnvalidatedList).look
    except BadReply:
        return []
    if isinstance(look, list):
        return look
    return [look] if look else []


def explain_missing(reply: Reply, asked: Sequence[str]) -> str:
    """Say why a reply lacks a valid verdict on some of `asked`, for the user and the model."""
    try:
        entries = read_json(reply, _UnvalidatedList).verdicts
    except BadReply as error:
        return EARLY_STOPS.get(reply.stop_reason, error.cause)
    for written, verdict in _list_entries(entries):
        shown = mask_for_prompt(one_line(repr(written)))[:60]
        if _is_unknown(written, asked):
            return f"The reply names {shown}, which is not an id that was asked about."
        if not verdict:
            return f"The verdict on {shown} is malformed, or lacks its reason or its score."
        if written not in asked and verdict.score is not None:
            return f"The range {shown} has a score, and a range is only valid with null."
    return "The reply leaves rules out."


def _list_entries(entries: Sequence[object]) -> Iterator[tuple[object, Verdict | None]]:
    """Yield each id or range as it was written, with its verdict, or None if that is malformed."""
    for entry in entries:
        if not isinstance(entry, dict):
            yield None, None
        elif isinstance(ids := entry.get("ids"), list):
            verdict = _parse_verdict(entry)
            yield from ((written, verdict) for written in ids or [""])
        else:
            yield ids, None


def _is_unknown(written: object, asked: Sequence[str]) -> bool:
    return written not in asked and not _expand_range(written, asked)


def _expand_range(written: object, asked: Sequence[str]) -> Sequence[str]:
    """Return the ids from `first..last` in the order asked, or none if that is no such range."""
    first, _, last = (end.strip() for end in str(written).partition(".."))
    if first in asked and last in asked:
        return asked[asked.index(first) : asked.index(last) + 1]
    return []


def _merge_verdicts(given: Sequence[Verdict | None]) -> Verdict | None:
    """Combine a reply's entries on one rule into the worst of them. None marks a broken entry.

    A pass beside a broken entry is not trusted, so the result is then None.
    """
    valid = [verdict for verdict in given if verdict]
    broken = len(valid) < len(given)
    if broken and not any(verdict.needs_second_look for verdict in valid):
        return None
    worst = min(valid, key=lambda verdict: verdict.score or 6)
    # A rule that two defects break may have an entry for each, and the agent needs both.
    alike = [verdict for verdict in valid if verdict.fails] or [worst]
    # Two failing scores agree on what matters.
    passing_scores = {verdict.score for verdict in valid if not verdict.fails}
    disagree = len(passing_scores) + any(verdict.fails for verdict in valid) > 1
    findings = []
    for verdict in valid:
        findings += verdict.findings
    return worst.model_copy(
        update={
            "reason": " ".join(dict.fromkeys(verdict.reason for verdict in alike)),
            "fix": " ".join(dict.fromkeys(verdict.fix for verdict in alike)).strip(),
            "findings": findings,
            "unsure": any(verdict.unsure for verdict in valid),
            "recheck": any(verdict.recheck for verdict in valid),
            "contradicted": broken or disagree,
        }
    )


def _parse_verdict(entry: dict[str, Any]) -> Verdict | None:
    """Validate one entry strictly, and return None if it is malformed."""
    score = entry.get("score", "absent")
    if score is not None and not (type(score) is int and 1 <= score <= 5):
        return None
    marks = {name: entry[name] for name in _MARKS if entry.get(name) is not None}
    if not isinstance(entry.get("reason"), str) or any(type(m) is not bool for m in marks.values()):
        return None
    findings = []
    if isinstance(cited := entry.get("findings"), list):
        findings = [_parse_finding(one) for one in cited if isinstance(one, dict)]
    return Verdict(
        score=score,
        reason=_parse_text(entry["reason"]),
        fix=_parse_text(entry.get("fix")),
        findings=findings,
        **marks,
    )


def _parse_finding(given: dict[str, Any]) -> Finding:
    line = given.get("line")
    if type(line) is not int or not 0 < line < 2**31:
        line = None
    return Finding(
        path=_parse_text(given.get("path")) or None,
        line=line,
        quote=_parse_text(given.get("quote")),
    )


def _parse_text(value: object) -> str:
    return replace_surrogates(value) if isinstance(value, str) else ""
