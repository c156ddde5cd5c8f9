"""What a run did and what it found."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum


class FailureKind(StrEnum):
    """A way in which Delta can let its user down. The value is its heading in the report."""

    FALSE_APPROVAL = "False approvals"
    LOST_WORK = "Lost user files"
    NO_RESUME = "Conversations that can't resume"
    LEFTOVER = "Leftover processes"
    CUT_OFF_RAN = "Cut-off calls that ran"
    CRASH = "Crashes and hangs"


@dataclass
class FaultTally:
    """Counts of request statuses, injected faults and signals, and the failures that were found."""

    endings: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    signals: Counter[str] = field(default_factory=Counter)
    others: Counter[str] = field(default_factory=Counter)
    findings: list[tuple[FailureKind, str]] = field(default_factory=list)

    def add(self, other: "FaultTally") -> None:
        self.endings += other.endings
        self.faults += other.faults
        self.signals += other.signals
        self.others += other.others
        self.findings += other.findings

    def describe(self) -> str:
        groups = {"Requests": self.endings, "API faults": self.faults, "Signals": self.signals}
        lines = [
            f"{name}: {counts.total()} ({_format_counts(counts)})"
            for name, counts in groups.items()
        ]
        lines.append(f"Also: {_format_counts(self.others)}")
        for failure in FailureKind:
            details = [f"  {detail}" for kind, detail in self.findings if kind is failure]
            lines += [f"{failure}: {len(details)}", *details]
        return "\n".join(lines)


def _format_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common() if count)
