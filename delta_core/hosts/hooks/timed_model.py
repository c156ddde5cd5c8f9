"""A model that must answer before the agent gives up on the hook."""

import asyncio
import time

from delta_core.conversation.journal.event_log import EventLog
from delta_core.errors import DeltaError
from delta_core.hosts.hooks.claude_mod import MOD_IS_OFF, MOD_MODEL, current_mod
from delta_core.model.access import NoAccess
from delta_core.model.base import Model, ModelError, ModelRequest, Reply
from delta_core.model.router import Router

PATIENCE_SECONDS = 45.0
"""How long an endpoint may fail. It is short, because no hook can show that it is retrying."""


class TimedModel:
    """Fails like an endpoint that is down when time or credentials are lacking.

    The reviewer then still reports what the checks found.
    """

    def __init__(self, log: EventLog, deadline: float) -> None:
        self._router = Router(log.emit, patience=PATIENCE_SECONDS)
        self._deadline = deadline

    async def complete(self, request: ModelRequest) -> Reply:
        try:
            async with asyncio.timeout(self._deadline - time.time()):
                return await self._choose_model(request).complete(request)
        except TimeoutError:
            raise ModelError("The model had not answered when the hook's time ran out.") from None
        except ModelError:
            raise
        except DeltaError as error:
            # The other remedies are flags, which a hook does not take.
            remedy = error.remedy.partition("\n")[0]
            if isinstance(error, NoAccess):
                remedy += " `delta hooks status` shows the other ways to get a reviewer."
            raise ModelError(error.cause, remedy) from error

    async def close(self) -> None:
        await self._router.close()

    def _choose_model(self, request: ModelRequest) -> Model:
        if request.model != MOD_MODEL:
            return self._router
        if mod := current_mod.get():
            return mod
        raise ModelError(*MOD_IS_OFF)
