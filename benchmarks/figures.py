"""A measured value beside its baseline and its goal."""

from dataclasses import dataclass
from typing import Literal

Unit = Literal["s", "bytes", "$", "tokens", "requests"]
_COLUMNS = "{:9}{:62}{:>10}{:>10}{:>9}  {:15}{}"
HEADER = _COLUMNS.format("Name", "Measure", "Delta", "Baseline", "Ratio", "Goal", "").rstrip()


@dataclass(frozen=True)
class Figure:
    """One row of the results. `at_most` and `at_least` bound the ratio, and None sets no goal."""

    measure: str
    value: float
    baseline: float
    unit: Unit = "s"
    at_most: float | None = None
    at_least: float | None = None
    percent: bool = False
    most: int | None = None
    """A bound on the value itself, for a goal that is a count."""

    @property
    def ratio(self) -> float:
        return self.value / self.baseline

    @property
    def missed(self) -> bool:
        too_high = self.at_most is not None and self.ratio > self.at_most
        too_high = too_high or (self.most is not None and self.value > self.most)
        return too_high or (self.at_least is not None and self.ratio < self.at_least)

    def format_row(self, name: str) -> str:
        bounds = (("at most", self.at_most), ("at least", self.at_least))
        goal = ", ".join(
            f"{word} {self._format_ratio(limit, 'g')}" for word, limit in bounds if limit
        )
        goal = f"at most {self.most}" if self.most else goal
        outcome = "MISSED" if self.missed else "met" if goal else ""
        amounts = (_format_amount(number, self.unit) for number in (self.value, self.baseline))
        ratio = self._format_ratio(self.ratio, ".1f" if self.percent else ".2f")
        return _COLUMNS.format(name, self.measure, *amounts, ratio, goal, outcome).rstrip()

    def _format_ratio(self, ratio: float, form: str) -> str:
        return f"{ratio * 100:{form}}%" if self.percent else f"{ratio:{form}}x"


def _format_amount(number: float, unit: Unit) -> str:
    match unit:
        case "s":
            return f"{number:.2f} s" if number >= 0.9995 else f"{number * 1000:.3g} ms"
        case "bytes":
            return f"{number / 1e6:.1f} MB"
        case "$":
            return f"${number:.4f}"
        case "tokens" | "requests":
            return f"{number:,.0f}"
