"""The one protocol that the built-in agent, an agent folder and an outside agent all follow."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from delta_core.events import Event
from delta_core.tools.base import Action, Call, Outcome

TurnStage = Literal["answer", "plan", "execute"]


@dataclass(frozen=True)
class Image:
    media_type: str
    data: str
    """Base64."""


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


@dataclass(frozen=True, kw_only=True)
class Turn:
    stage: TurnStage
    prompt: str
    instructions: str
    """How Delta works, and the rules. The same in every turn until the rules change."""
    keep: str = ""
    """What must outlive a compaction word for word: the request, the plan and open feedback."""
    plan: str = ""
    """The accepted plan's YAML."""
    earlier: str = ""
    """The requests and replies before this one, for an agent that has lost its own history."""
    images: Sequence[Image] = ()
    host: Host


class Agent(Protocol):
    @property
    def name(self) -> str: ...

    async def take_turn(self, turn: Turn) -> str:
        """Works until the agent stops, and returns its last message. Safe to cancel."""

    async def close(self) -> None: ...
