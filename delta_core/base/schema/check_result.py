"""What a check found."""

from typing import Literal

from delta_core.base.record import Record
from delta_core.base.schema.report import Finding

Outcome = Literal["passed", "failed", "skipped", "error"]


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
