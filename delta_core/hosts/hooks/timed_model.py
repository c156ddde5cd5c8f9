"""A model that must answer before the agent gives up on the hook."""

import asyncio
import time

from delta_core.conversation.journal.event_log import EventLog
from delta_core.errors import DeltaError
from delta_core.model.base import ModelError, ModelRequest, Reply
from delta_core.model.router import Router


class TimedModel:
    """Fails like an endpoint that is down when time or credentials are lacking.

    The reviewer then still reports what the checks found.
    """

    def __init__(self, log: EventLog, deadline: float) -> None:
        self._router = Router(log.emit)
        self._deadline = deadline

    async def complete(self, request: ModelRequest) -> Reply:
        try:
            async with asyncio.timeout(self._deadline - time.time()):
                return await self._router.complete(request)
        except TimeoutError:
            raise ModelError("The model had not answered when the hook's time ran out.") from None
        except ModelError:
            raise
        except DeltaError as error:
            # The other remedies are flags, which a hook does not take.
            raise ModelError(error.cause, error.remedy.partition("\n")[0]) from error

    async def close(self) -> None:
        await self._router.close()
