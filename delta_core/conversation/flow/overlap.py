"""Overlaps two stages, by sending the later one's first request while the earlier one runs.

The later stage is rehearsed up to that request, which shows and changes nothing. The reply is held
for the real stage, which gets it only by making the very same request. So if the earlier stage says
no, or a message, a waiver or an edit comes in between, the reply is never used.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn, TypeVar

from delta_core.base.tasks import run_together
from delta_core.conversation.runtime import Runtime
from delta_core.model.base import Model, ModelRequest
from delta_core.model.meter import Meter

T = TypeVar("T")
Rehearsal = Callable[[Model], Awaitable[object]]
"""Runs a stage with a model that never replies. Until it calls the model, it has no effect."""


async def overlap(runtime: Runtime, stage: Awaitable[T], *, next_stage: Rehearsal) -> T:
    """Returns the outcome of `stage`, beside which the first request of `next_stage` is sent."""
    if not runtime.project.settings.overlap:
        return await stage
    running = asyncio.ensure_future(stage)
    await run_together([running, _rehearse(next_stage, runtime.model)])
    return running.result()


async def _rehearse(stage: Rehearsal, meter: Meter) -> None:
    # Any other error will come up again in the real stage, which reports it.
    with suppress(Exception):
        await stage(_EarlySender(meter))


class _Sent(Exception):
    """Ends a rehearsal, which has done its job."""


class _EarlySender:
    """The model of a rehearsal."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter

    async def complete(self, request: ModelRequest) -> NoReturn:
        self._meter.send_early(request)
        raise _Sent

    async def close(self) -> None:
        """The conversation closes the real model."""
