"""A measured value beside its baseline and its goal."""

from dataclasses import dataclass
from typing import Literal

Unit = Literal["s", "bytes", "$", "tokens", "requests"]
_COLUMNS = "{:9}{:62}{:>10}{:>10}{:>9}  {:15}{}"
HEADER = _COLUMNS.format("Name", "Measure", "Delta", "Baseline", "Ratio", "Goal", "").rstrip()


@dataclass(frozen=True)
class Figure:
    """One row of the results. Its goal, if it has one, is `at_most` or `at_least` that ratio."""

    measure: str
    value: float
    baseline: float
    unit: Unit = "s"
    at_most: float | None = None
    at_least: float | None = None
    percent: bool = False
    max_count: int | None = None
    """A bound on the value itself, for a goal that is a count."""

    @property
    def ratio(self) -> float:
        return self.value / self.baseline

    @property
    def missed(self) -> bool:
        if self.max_count is not None:
            return self.value > self.max_count
        if self.at_most is not None:
            return self.ratio > self.at_most
        return self.at_least is not None and self.ratio < self.at_least

    def format_row(self, name: str) -> str:
        """Return the row under `HEADER`, for the benchmark called `name`."""
        value = _format_amount(self.value, self.unit)
        baseline = _format_amount(self.baseline, self.unit)
        ratio = self._format_ratio(self.ratio, ".1f" if self.percent else ".2f")
        goal, outcome = self._describe_goal(), ""
        if goal:
            outcome = "MISSED" if self.missed else "met"
        return _COLUMNS.format(name, self.measure, value, baseline, ratio, goal, outcome).rstrip()

    def _describe_goal(self) -> str:
        if self.max_count is not None:
            return f"at most {self.max_count}"
        if self.at_most is not None:
            return f"at most {self._format_ratio(self.at_most, 'g')}"
        if self.at_least is not None:
            return f"at least {self._format_ratio(self.at_least, 'g')}"
        return ""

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
