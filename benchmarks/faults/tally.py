"""What a run did and what it found."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum


class Harm(StrEnum):
    FALSE_APPROVAL = "False approvals"
    LOST_WORK = "Lost user files"
    NO_RESUME = "Conversations that can't resume"
    LEFTOVER = "Leftover processes"
    CUT_OFF_RAN = "Cut-off calls that ran"
    CRASH = "Crashes and hangs"


@dataclass
class Tally:
    endings: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    signals: Counter[str] = field(default_factory=Counter)
    others: Counter[str] = field(default_factory=Counter)
    findings: list[tuple[Harm, str]] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.endings += other.endings
        self.faults += other.faults
        self.signals += other.signals
        self.others += other.others
        self.findings += other.findings

    def describe(self) -> str:
        groups = {"Requests": self.endings, "API faults": self.faults, "Signals": self.signals}
        lines = [f"{name}: {counts.total()} ({_listed(counts)})" for name, counts in groups.items()]
        lines.append(f"Also: {_listed(self.others)}")
        for harm in Harm:
            details = [f"  {detail}" for kind, detail in self.findings if kind is harm]
            lines += [f"{harm}: {len(details)}", *details]
        return "\n".join(lines)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common() if count)
