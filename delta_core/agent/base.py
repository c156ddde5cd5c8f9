"""The one protocol that the built-in agent, an agent folder and an outside agent all follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from delta_core.agent.host import Host, TurnStage
from delta_core.base.schema.tool_calls import Image


@dataclass(frozen=True, kw_only=True)
class Turn:
    """What an agent is given for one turn."""

    stage: TurnStage
    prompt: str
    instructions: str
    """How Delta works, and the rules. The same in every turn until the rules change."""
    preserve: str = ""
    """What must outlive a compaction word for word: the request, the plan and open feedback."""
    plan: str = ""
    """The accepted plan's YAML."""
    earlier: str = ""
    """The requests and replies before this one, for an agent that has lost its own history."""
    images: Sequence[Image] = ()
    host: Host


class Agent(Protocol):
    """Something that works on a prompt through a `Host` until it has a reply."""

    @property
    def name(self) -> str:
        """What the user knows the agent as."""

    async def take_turn(self, turn: Turn) -> str:
        """Works until the agent stops, and returns its last message. Safe to cancel."""

    async def close(self) -> None:
        """Ends the programs and connections that the agent has started."""
