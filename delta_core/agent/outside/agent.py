"""Decides what an outside agent is told, and when it is started afresh."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from delta_core.agent.base import Turn
from delta_core.agent.presets import make_servers_ask
from delta_core.base.prompts import prompt
from delta_core.base.schema.plan import parse_plan
from delta_core.base.tasks import load
from delta_core.settings import AgentCommand, McpServer

if TYPE_CHECKING:
    from delta_core.agent.outside.connection import AcpConnection
    from delta_core.shell.sessions.session import FindVariables

MAX_FOLLOW_UPS = 3
"""Further prompts in one turn, to pass on a refusal's reason or a message from the user."""


class OutsideAgent:
    """An `Agent` that forwards each turn to another program over ACP.

    The program is started on the first turn, and again on the next turn after it has ended.
    """

    def __init__(
        self,
        name: str,
        command: AgentCommand,
        work_dir: Path,
        mcp: Mapping[str, McpServer],
        find_variables: FindVariables | None = None,
    ) -> None:
        self.name = name
        self._command = command
        self._work_dir = work_dir
        self._mcp = mcp
        self._find_variables = find_variables
        self._connection: AcpConnection | None = None
        self._instructions = ""
        self._refusals: list[str] = []

    async def take_turn(self, turn: Turn) -> str:
        """Run one turn while the host watches the workspace, and return the agent's last reply."""
        # The SDK takes over a second to import.
        await load("delta_core.agent.outside.connection")
        async with turn.host.watch_turn(self._has_jobs):
            connection = await self._ensure_connected(turn)
            return await self._send_prompts(connection, turn)

    def _has_jobs(self) -> bool:
        return self._connection is not None and self._connection.has_jobs()

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    async def _ensure_connected(self, turn: Turn) -> AcpConnection:
        from delta_core.agent.outside.connection import AcpConnection

        if self._connection is None or not self._connection.alive:
            await self.close()
            variables = await self._find_variables() if self._find_variables else {}
            variables = variables | make_servers_ask(self._command, self._mcp)
            self._connection = await AcpConnection.open(
                self.name, self._command, self._work_dir, self._mcp, turn.host.emit, variables
            )
        return self._connection

    async def _send_prompts(self, connection: AcpConnection, turn: Turn) -> str:
        """Send the turn's prompt, and follow up while there are notes or refusals to pass on."""
        from delta_core.agent.outside.relay import Relay

        notes = turn.host.take_notes()
        text, images, reply = turn.prompt, turn.images, ""
        for follow_ups_left in range(MAX_FOLLOW_UPS, -1, -1):
            parts = [
                *self._build_preamble(connection, turn, notes),
                *self._explain_refusals(),
                *notes,
                text,
            ]
            relay = Relay(turn, self._work_dir, _list_step_titles(turn))
            try:
                await connection.prompt("\n\n".join(parts), images, relay)
            finally:
                relay.finish()
                self._refusals = relay.refusals
            reply = relay.reply or reply
            if turn.host.halted or not follow_ups_left:
                break
            # A follow-up would displace a finished plan, and another prompt comes after it anyway.
            notes = [] if turn.stage == "plan" else turn.host.take_notes()
            if not notes and not relay.stopped_at_refusal:
                break
            text, images = prompt("agent/outside_continue"), ()
        return reply

    def _build_preamble(self, connection: AcpConnection, turn: Turn, notes: list[str]) -> list[str]:
        """Return the instructions and earlier context that the agent lacks.

        ACP has no system prompt, so these go in a message whenever the agent may have lost them.
        """
        parts, fresh = [], connection.lacks_history
        if fresh or turn.instructions != self._instructions:
            parts.append(prompt("agent/outside", instructions=turn.instructions))
        if fresh:
            parts += [note for note in turn.host.list_reminders() if note not in notes]
        if fresh and (keep := f"{turn.earlier}\n\n{turn.preserve}".strip()):
            parts.append(prompt("agent/outside_keep", keep=keep))
        self._instructions = turn.instructions
        return parts

    def _explain_refusals(self) -> list[str]:
        """Return a note on why calls were refused, which a permission answer cannot say."""
        listed = "\n".join(f"- {refusal}" for refusal in self._refusals)
        return [prompt("agent/outside_refused", refusals=listed)] if listed else []


def _list_step_titles(turn: Turn) -> list[str]:
    """Return the step titles of the accepted plan, which the user may have edited."""
    return [step.title for step in parse_plan(turn.plan)[0].steps] if turn.plan else []
