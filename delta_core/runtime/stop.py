"""Ways in which a stage cuts the flow short."""

from collections.abc import Sequence

from delta_core.events import Result, Status


class WantsToEdit(Exception):
    """The agent tried to edit while answering, so the request needs a plan after all."""


class Stop(Exception):
    """Ends the request here."""

    def __init__(
        self, status: Status, summary: str, *, text: str = "", questions: Sequence[str] = ()
    ) -> None:
        super().__init__(summary)
        self.result = Result(status=status, summary=summary, text=text, questions=list(questions))


def needs_user(*questions: str, text: str = "") -> Stop:
    return Stop("needs_input", "Needs your input", text=text, questions=questions)
