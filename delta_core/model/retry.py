"""Sends a failed request again. Every provider's requests are retried here, and nowhere else."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from delta_core.base.environment import read_variable
from delta_core.base.schema.tokens import ModelStage
from delta_core.errors import UsageError
from delta_core.events import Emit, Retrying
from delta_core.model.base import ModelError, Reply
from delta_core.model.errors import Busy, Transient

BUDGET_SECONDS = 300.0
FIRST_WAIT_SECONDS = 0.25
LONGEST_BACKOFF_SECONDS = 30.0
# Every wait uses up this much of the budget at least, so that `retry-after: 0` can't loop for ever.
_LEAST_CHARGE_SECONDS = 1.0


class Retrier:
    """Retries the requests for one model.

    When the model is busy, all of its requests share one pause and leave it one at a time.
    Otherwise they would come back together, and all but one would be turned away again.
    """

    def __init__(self, emit: Emit, patience: float | None = None) -> None:
        """`patience` is how many seconds the model may go on failing, over all its requests."""
        self._emit = emit
        self._budget = read_seconds("DELTA_RETRY_SECONDS", BUDGET_SECONDS)
        self._patience = read_seconds("DELTA_RETRY_SECONDS", patience) if patience else math.inf
        self._failing_since: float | None = None
        self._queue = asyncio.Lock()
        self._paused_until = 0.0
        self._pause_reason = ""

    async def run(self, attempt: Callable[[], Awaitable[Reply]], stage: ModelStage) -> Reply:
        """Call `attempt` until it gives a reply, or its retries or the time budget run out."""
        seconds_left, retry, counted_retries = self._budget, 0, 0
        if self._queue.locked():
            seconds_left -= await self._wait_for_turn(self._limit_wait(seconds_left))
        while True:
            try:
                reply = await attempt()
                self._failing_since = None
                return reply
            except Busy as error:
                retry += 1
                seconds_left = self._limit_wait(seconds_left)
                wait = _choose_wait(error, retry, seconds_left)
                self._paused_until = max(self._paused_until, time.monotonic() + wait)
                self._pause_reason = error.reason
                tries_left = int(seconds_left / max(wait, _LEAST_CHARGE_SECONDS))
                self._announce(stage, error, wait, retry, retry + max(0, tries_left - 1))
                waited = await self._wait_for_turn(seconds_left)
            except Transient as error:
                retry, counted_retries = retry + 1, counted_retries + 1
                if counted_retries > error.retries:
                    raise
                seconds_left = self._limit_wait(seconds_left)
                waited = _choose_wait(error, counted_retries, seconds_left)
                self._announce(stage, error, waited, counted_retries, error.retries)
                await asyncio.sleep(waited)
            seconds_left -= max(waited, _LEAST_CHARGE_SECONDS)

    def _limit_wait(self, seconds_left: float) -> float:
        """Note that the model is failing, and return how long a request may still wait for it."""
        self._failing_since = self._failing_since or time.monotonic()
        return min(seconds_left, self._failing_since + self._patience - time.monotonic())

    async def _wait_for_turn(self, seconds_left: float) -> float:
        """Wait out the shared pause behind the earlier requests, and return how long that took."""
        started = time.monotonic()
        try:
            async with asyncio.timeout(seconds_left), self._queue:
                # This gives the request ahead the time to be turned away, and to extend the pause.
                await asyncio.sleep(random.uniform(0, FIRST_WAIT_SECONDS))
                while (pause := self._paused_until - time.monotonic()) > 0:  # noqa: ASYNC110
                    await asyncio.sleep(pause)
        except TimeoutError:
            raise _give_up(self._pause_reason) from None
        return time.monotonic() - started

    def _announce(
        self, stage: ModelStage, error: Transient, wait: float, retry: int, limit: int
    ) -> None:
        self._emit(
            Retrying(
                stage=stage, reason=error.reason, wait_seconds=wait, attempt=retry, limit=limit
            )
        )


def read_seconds(variable: str, default: float) -> float:
    """Return the time that an environment variable gives, or `default` if it is not set."""
    with suppress(ValueError):
        seconds = float(read_variable(variable) or default)
        if 0 < seconds < math.inf:
            return seconds
    raise UsageError(f"{variable} is not a time.", "Set it to a number of seconds, such as 300.")


def _choose_wait(error: Transient, retry: int, seconds_left: float) -> float:
    """Return the seconds to wait before retry number `retry`. Raises if they exceed the budget."""
    wanted = error.retry_after
    if wanted is None:
        wanted = min(FIRST_WAIT_SECONDS * 2 ** min(retry - 1, 16), LONGEST_BACKOFF_SECONDS)
    if wanted >= seconds_left:
        asked = f", and it asks for a wait of {wanted:.0f} s" if error.retry_after else ""
        raise _give_up(error.reason + asked)
    # The jitter keeps separate processes from coming back together.
    return round(wanted + random.uniform(0, min(wanted / 4, seconds_left - wanted)), 2)


def _give_up(reason: str) -> ModelError:
    return ModelError(f"{reason}.", "Try again later. To wait longer, raise DELTA_RETRY_SECONDS.")
