"""Stops before the next model request once `max_cost` is spent."""

import asyncio
import math
from collections.abc import Callable

from delta_core.base.text import format_dollars, parse_dollars
from delta_core.errors import UsageError
from delta_core.events import Choice, QuestionAsked, Usage
from delta_core.journal.event_log import EventLog
from delta_core.model.meter import OverBudget


class Budget:
    def __init__(self, channel: EventLog, set_limit: Callable[[float], None]) -> None:
        self.limit: float | None = None
        self._channel = channel
        self._set_limit = set_limit
        self._warned = False
        self._refused = False
        # Parallel review requests reach the limit together, and should ask only once.
        self._asking = asyncio.Lock()

    async def check(self, usage: Usage) -> None:
        if self.limit is not None and usage.unpriced_models and not self._warned:
            self._warned = True
            self._channel.warn(
                f"{', '.join(usage.unpriced_models)} has no known price, so the budget does not "
                "count it. Add it under `prices` in the settings."
            )
        async with self._asking:
            while self.limit is not None and usage.cost_usd >= self.limit:
                limit, cost = format_dollars(self.limit), format_dollars(usage.cost_usd)
                spent = f"The budget of {limit} is used up ({cost} spent)."
                if self._refused or not await self._raise(spent, usage.cost_usd):
                    self._refused = True
                    raise OverBudget(spent, "Raise it with --max-cost or /budget, then go on.")

    def reset(self) -> None:
        self._refused = False

    async def _raise(self, spent: str, cost: float) -> bool:
        higher = f"{max(1, math.ceil(cost * 2))}"
        choices = [
            Choice(id="raise", label="Raise it", prompt="New budget in dollars", initial=higher),
            Choice(id="stop", label="Stop"),
        ]
        answer = await self._channel.ask(QuestionAsked(kind="budget", text=spent, choices=choices))
        if answer is None or answer.choice != "raise":
            return False
        try:
            self._set_limit(parse_dollars(answer.text or higher))
        except UsageError as error:
            self._channel.warn(str(error))
        return True
