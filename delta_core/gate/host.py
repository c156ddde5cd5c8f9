"""What Delta offers an agent during a turn."""

from contextlib import AbstractAsyncContextManager
from typing import Literal, Protocol

from delta_core.events import Event
from delta_core.schema.tool_calls import Action, Call, Outcome

TurnStage = Literal["answer", "plan", "execute"]


class Host(Protocol):
    """Delta's side of a turn. Every action of an agent passes through it."""

    @property
    def halted(self) -> bool:
        """The turn should end now: an answer turned into an edit, or the user is needed."""

    def emit(self, event: Event) -> None: ...

    def take_notes(self) -> list[str]:
        """What the agent should hear at its next step: typed messages, nested rules, an undo."""

    def reminders(self) -> list[str]:
        """The notes that an agent must hear again when it starts a fresh history."""

    async def perform(self, call_id: str, call: Call) -> Outcome:
        """Shows, permits, runs and records a call. A refusal is a failed outcome."""

    async def admit(self, call_id: str, action: Action) -> str | None:
        """For an agent that runs its own tools: None if it may go ahead, or else why not."""

    def observed(self, action: Action, outcome: Outcome, *, asked: bool) -> None:
        """Records a call that such an agent ran."""

    def watching(self) -> AbstractAsyncContextManager[None]:
        """Whatever changes inside this block is the agent's doing."""
