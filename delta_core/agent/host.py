"""What Delta offers an agent during a turn, and how a turn or a request ends."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from delta_core.base.schema.tool_calls import Action, Call, Outcome
from delta_core.events import Event, Result, Status
from delta_core.model.meter import OverBudget

TurnStage = Literal["answer", "plan", "execute"]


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


@dataclass(frozen=True)
class Refusal:
    """Why a call was not run."""

    reason: str
    kind: Literal["stage", "rule", "user", "nobody_to_ask", "review", "budget"]
    advice: str = ""
    """What the agent should do now. It means nothing to the user."""

    @property
    def text(self) -> str:
        """What the agent is told."""
        return f"{self.reason}\n{self.advice}" if self.advice else self.reason


@dataclass(frozen=True)
class TurnResult:
    """How one turn of an agent ended."""

    reply: str
    stop_reason: Literal["finished", "wants_to_edit"] | Stop
    """`wants_to_edit` cuts an answer short, since edits need a plan. A `Stop` ends the request."""
    unanswered: list[Action]
    """The calls that were refused only because there was nobody to ask."""


class Host(Protocol):
    """Delta's side of a turn. Every action of an agent passes through it."""

    @property
    def halted(self) -> bool:
        """The turn should end now: an answer turned into an edit, or the user is needed."""

    def halt(self, stop: Stop) -> None:
        """Ends the turn, and the request with it."""

    def emit(self, event: Event) -> None:
        """Records an event, and sends it to the front end."""

    def take_notes(self) -> list[str]:
        """What the agent should hear at its next step: typed messages, nested rules, an undo."""

    def list_reminders(self) -> list[str]:
        """The notes that an agent must hear again when it starts a fresh history."""

    async def perform(self, call_id: str, call: Call) -> Outcome:
        """Shows, permits, runs and records a call. A refusal is a failed outcome."""

    async def admit(self, call_id: str, action: Action) -> Refusal | None:
        """Decides on a call of an agent that runs its own tools. None means that it may run."""

    def record_outside_call(self, action: Action, outcome: Outcome, *, asked: bool) -> None:
        """Records a call that an outside agent ran by itself. `asked` says that it was admitted."""

    def watch_turn(self, has_jobs: Callable[[], bool]) -> AbstractAsyncContextManager[None]:
        """Whatever changes inside this block is reviewed. In `execute`, it is the agent's doing.

        `has_jobs` tells, later too, whether the agent has left a job running.
        """
