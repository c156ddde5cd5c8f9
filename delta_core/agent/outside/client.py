"""The ACP methods that an outside agent may call. It has its own file and terminal tools."""

import asyncio
import time
from typing import Any

from acp import schema

from delta_core.agent.outside.relay import Relay


class Client:
    """Receives an agent's updates and permission requests for the current `Relay`."""

    def __init__(self) -> None:
        self.relay: Relay | None = None
        """Set while a prompt runs. At other times every request is turned down."""
        self.session_id = ""
        self.last_activity = time.monotonic()
        self.compacted = False
        self.failure: BaseException | None = None
        """What Delta's side raised while it answered the agent, such as a spent budget."""
        self.requests: set[asyncio.Task[str | None]] = set()
        self.stopping = False
        self._context = 0

    def begin(self, relay: Relay) -> None:
        """Start a prompt: send what arrives to `relay`, and forget the last prompt's state."""
        self.relay, self.failure = relay, None
        self.stopping = self.compacted = False

    def stop(self) -> None:
        """Cancel the open permission requests, and turn down any new ones."""
        self.stopping = True
        for request in self.requests:
            request.cancel()

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        """Note that the agent is still active, and pass its update to the relay."""
        # Never await here: each update has its own task, so a later one would overtake it.
        self.last_activity = time.monotonic()
        if isinstance(update, schema.UsageUpdate) and session_id == self.session_id:
            # A context that shrinks by half is the only sign of a compaction that all agents give.
            self.compacted |= update.used < self._context / 2
            self._context = update.used
        is_call = isinstance(update, schema.ToolCallStart | schema.ToolCallProgress)
        try:
            if self.relay and (is_call or session_id == self.session_id):
                self.relay.update(update)
        except Exception as error:
            self.failure = error

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Answer with the relay's decision. Without one, the request is answered as cancelled."""
        option = None
        if self.relay and not self.stopping:
            request = asyncio.create_task(self.relay.permit(tool_call, options))
            self.requests.add(request)
            try:
                await asyncio.wait([request])
            finally:
                request.cancel()
                self.requests.discard(request)
                self.last_activity = time.monotonic()
            if not request.cancelled():
                self.failure = self.failure or request.exception()
                option = None if self.failure else request.result()
        if option is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome())
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=option))
