"""The outcome of a review. Only `scoring` builds one."""

from typing import Literal

from delta_core.base.record import Record
from delta_core.base.schema.changes import Snapshot, Unseen
from delta_core.base.schema.rulebook import Due, Level, Rule

Subject = Literal["plan", "work"]
Outcome = Literal["passed", "failed", "skipped", "error"]
ReportStatus = Literal[
    "approved", "waived", "deferred", "rejected", "unreviewed", "checks_passed", "empty"
]


class Finding(Record):
    """A place in the change that a verdict points to."""

    path: str | None = None
    line: int | None = None
    quote: str = ""
    verified: bool = False
    """Delta found the quote in the evidence."""

    @property
    def place(self) -> str:
        return _place(self.path, self.line)


class CheckResult(Record):
    """The outcome of one check. With `sufficient`, a pass decides the rule without a model."""

    rule_id: str
    label: str
    outcome: Outcome
    """Skipped: nothing in the change is in its scope. Error: it gave no answer; never a pass."""
    sufficient: bool = False
    reason: str = ""
    fix: str = ""
    findings: list[Finding] = []
    changed_files: bool = False
    """Running the check altered the change."""


class RuleResult(Record):
    """What a review found for one rule."""

    id: str
    text: str = ""
    context: str = ""
    """The headings and the lead-in above the rule, without which it may read as its opposite."""
    references: list[str] = []
    """The guides that the rule links to."""
    state: Literal["scored", "not_applicable", "unreviewed", "waived"]
    score: int | None = None
    by: Literal["model", "check"] = "model"
    reason: str = ""
    fix: str = ""
    findings: list[Finding] = []
    irreversible: bool = False
    needs_user: bool = False
    """A plan fails this rule for a reason that only the user can settle."""
    reused: bool = False
    """The verdict was stored by an earlier review, so no model was asked this time."""
    overturned: int | None = None
    """The first pass's failing score, where the second look cleared the rule."""
    level: Level = "block"
    due: Due = "turn"
    owed: bool = False
    """The rule fails and stops a pass, but the agent need not mend it before publishing."""

    def with_rule(self, rule: Rule) -> "RuleResult":
        """Returns this result with the rule's words and level, so that it can be shown alone."""
        fields = ("text", "references", "level", "due")
        return self.model_copy(update={name: getattr(rule, name) for name in fields})

    @property
    def origin(self) -> str:
        """Such as "under: Style > Avoid; guide: docs/style.md", or "" if there is neither."""
        parts = [f"under: {self.context}"] if self.context else []
        if self.references:
            parts.append(f"guide: {', '.join(self.references)}")
        return "; ".join(parts)

    @property
    def statement(self) -> str:
        """The rule's text with its origin, so that it makes sense outside its file."""
        first_line, line_break, rest = self.text.partition("\n")
        if not self.origin:
            return self.text
        return f"{first_line} ({self.origin}){line_break}{rest}"

    @property
    def blocks(self) -> bool:
        """Whether the change can pass only if this rule holds."""
        return self.level == "block"

    @property
    def failed(self) -> bool:
        return self.state == "scored" and self.score != 5

    @property
    def is_judged_by_model(self) -> bool:
        """Whether a model gave the rule a valid verdict: a score, or that it does not apply."""
        return self.by == "model" and self.state in ("scored", "not_applicable")

    @property
    def is_minor(self) -> bool:
        """Whether tools that rank findings should show this failure as a warning, not an error."""
        return self.score == 4 or not self.blocks

    @property
    def noteworthy(self) -> bool:
        return self.failed or self.state in ("unreviewed", "waived")


class SectionResult(Record):
    """The results for one section of the guidelines."""

    id: str
    title: str
    score: float | None
    passed: bool
    rules: list[RuleResult]


class Flag(Record):
    """Something in a change that deserves a look whatever the rules say."""

    kind: str
    text: str
    path: str | None = None
    line: int | None = None
    blocking: bool = False
    """The change cannot pass while this holds."""

    @property
    def place(self) -> str:
        return _place(self.path, self.line)


class RequestedWaiver(Record):
    """A `Delta-Waive` trailer in a commit of the change, as it was written."""

    id: str
    reason: str
    accepted: bool = False
    """The review honoured it."""


class Report(Record):
    """The result of reviewing one plan or change."""

    status: ReportStatus
    summary: str = ""
    """One line, such as "Approved: 9 scored, 3 by checks, 111 N/A"."""
    sections: list[SectionResult] = []
    warned: list[str] = []
    """The ids of the failed rules of level `warn`, which do not stop a pass."""
    owed: list[str] = []
    """The ids of the failed rules that can wait until publishing. They still stop a pass."""
    overturned: list[str] = []
    """The ids of the rules that an earlier review failed, which then passed on the same files."""
    requested_waivers: list[RequestedWaiver] = []
    flags: list[Flag] = []
    notes: list[str] = []
    held_notes: list[str] = []
    """The notes that say where git still holds removed lines. The agent is told these too."""
    files: list[str] = []
    commits: list[str] = []
    """The ids of the commits that were reviewed."""
    passed_checks: list[str] = []
    """The ids of the rules with a check that ran and passed, even if it doesn't decide the rule."""
    uncertain: list[str] = []
    """Those of the files that the user may have edited."""
    unseen: list[Unseen] = []
    caveats: list[str] = []
    """What qualifies a pass, such as that no tests ran. Empty unless a work review passed."""
    precedents: int = 0
    """How many precedents the reviewer was given for the rules that it judged."""
    snapshot: Snapshot | None = None
    checks_only: bool = False
    """No model was asked, so the rules that no check decides are `unreviewed` by choice."""

    @property
    def passed(self) -> bool:
        return self.status in ("approved", "waived")

    @property
    def rules(self) -> list[RuleResult]:
        rules = []
        for section in self.sections:
            rules += section.rules
        return rules

    @property
    def failures(self) -> list[RuleResult]:
        """The failed rules that stop a pass, owed or not."""
        return [rule for rule in self.rules if rule.failed and rule.blocks]

    @property
    def due_failures(self) -> list[RuleResult]:
        """The failures that the agent is sent back for."""
        return [rule for rule in self.failures if not rule.owed]

    @property
    def warnings(self) -> list[RuleResult]:
        """The failed rules that only warn."""
        return [rule for rule in self.rules if rule.failed and not rule.blocks]

    @property
    def unsettled(self) -> list[RuleResult]:
        """The rules that stop a pass because they have no verdict."""
        return [rule for rule in self.without_verdict if rule.blocks]

    @property
    def without_verdict(self) -> list[RuleResult]:
        """The rules that should have got a verdict and did not, whatever their level."""
        unreviewed = [rule for rule in self.rules if rule.state == "unreviewed"]
        return [rule for rule in unreviewed if rule.by == "check" or not self.checks_only]


def _place(path: str | None, line: int | None) -> str:
    return f"{path}:{line}" if path and line else path or ""
