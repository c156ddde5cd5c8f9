"""The signs that revising has stopped making progress."""

from delta_core.base.record import Record
from delta_core.base.schema.report import Report
from delta_core.base.text import format_dollars

MAX_ROUNDS_ALREADY_SEEN = 3
MAX_ROUNDS_FAILING = 10


class FailedRounds(Record):
    """What one request's rejected rounds have been like. Hooks store it between rounds."""

    total: int = 0
    seen: set[str] = set()
    """Each round's files, commit and failing rules."""
    repeats: int = 0
    """How many rounds running have ended in a state that `seen` already held."""
    failing: dict[str, int] = {}
    """How many rounds running each rule has failed, by id."""
    irreversible: set[str] = set()
    """The rules whose irreversible breach has been reported already."""
    cost_at_pause: float = 0.0

    def count(self, report: Report, cost: float, pause_cost: float) -> str | None:
        """Counts a failed round. Returns why to pause, or None if revising should go on.

        `cost` is all that has been spent so far, in dollars.
        """
        failing = sorted(rule.id for rule in report.due_failures)
        snapshot = report.snapshot
        state = repr((snapshot and (snapshot.tree, snapshot.head), failing))
        self.total += 1
        self.repeats = self.repeats + 1 if state in self.seen else 0
        self.seen.add(state)
        self.failing = {rule_id: self.failing.get(rule_id, 0) + 1 for rule_id in failing}

        for rule in report.failures:
            if rule.irreversible and rule.id not in self.irreversible:
                self.irreversible.add(rule.id)
                return f"Rule {rule.id} was broken in a way that can't be undone. {rule.reason}"
        if self.repeats >= MAX_ROUNDS_ALREADY_SEEN:
            return f"The last {self.repeats} rounds changed nothing new. {report.summary}."
        for rule_id, rounds in self.failing.items():
            if rounds >= MAX_ROUNDS_FAILING:
                return f"Rule {rule_id} has failed {rounds} rounds running."
        if (spent := cost - self.cost_at_pause) >= pause_cost:
            return f"This request has cost another {format_dollars(spent)}. {report.summary}."
        return None

    def go_on(self, cost: float) -> None:
        """Counts afresh after a pause, at which `cost` had been spent."""
        self.repeats, self.failing, self.cost_at_pause = 0, {}, cost
