"""Ends a request before the flow has run its course."""

from collections.abc import Sequence

from delta_core.events import Result, Status
from delta_core.model.meter import OverBudget


class Stop(Exception):
    """Raised by a stage to end the request with this result."""

    def __init__(
        self, status: Status, summary: str, *, text: str = "", questions: Sequence[str] = ()
    ) -> None:
        super().__init__(summary)
        self.result = Result(status=status, summary=summary, text=text, questions=list(questions))


def needs_user(*questions: str, text: str = "") -> Stop:
    """Returns the ending of a request that cannot go on until the user answers."""
    return Stop("needs_input", "Needs your input", text=text, questions=questions)


def over_budget(error: OverBudget) -> Stop:
    """Returns the ending of a request that has spent its budget."""
    return Stop("needs_input", "Over budget", questions=[str(error)])
