"""Counts what model requests use, and lets a budget stop the next one."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol, Self

from delta_core.base.text import format_dollars
from delta_core.errors import DeltaError
from delta_core.events import Emit, Notice, Spent, Usage
from delta_core.model.base import Model, ModelRequest, Reply
from delta_core.model.cut_prompts import CutDetector
from delta_core.model.prices import compute_cost
from delta_core.settings import Price


class OverBudget(DeltaError):
    """The next request would start at or past `--max-cost`."""

    exit_code = 3


class SpendingLimit(Protocol):
    """Decides whether another request may start."""

    @property
    def limit(self) -> float | None:
        """The budget in dollars, or None if there is none."""

    async def check(self, usage: Usage) -> None:
        """Return if another request may start, and raise `OverBudget` if not."""


@dataclass(frozen=True)
class FixedLimit:
    """A `SpendingLimit` for commands in which nobody can be asked to raise it."""

    limit: float | None

    async def check(self, usage: Usage) -> None:
        if self.limit is not None and usage.cost_usd >= self.limit:
            limit = format_dollars(self.limit)
            raise OverBudget(f"Stopped at the budget of {limit}.", "Raise --max-cost.")


class Meter:
    """A `Model` that checks the budget before each request, and the tokens of each reply.

    It reports what they cost, and raises `PromptTooLong` if they show that the prompt was cut.
    """

    def __init__(
        self, inner: Model, emit: Emit, prices: Mapping[str, Price], budget: SpendingLimit
    ) -> None:
        self.prices = prices
        self.usage = Usage()
        self._inner = inner
        self._emit = emit
        self._budget = budget
        self._warned_models: set[str] = set()
        self._detectors: dict[str, CutDetector] = defaultdict(lambda: CutDetector(self._send))

    async def complete(self, request: ModelRequest) -> Reply:
        reply = await self._send(request)
        await self._detectors[request.model].check(request, reply)
        return reply

    async def _send(self, request: ModelRequest) -> Reply:
        await self._budget.check(self.usage)
        reply = await self._inner.complete(request)
        dollars = compute_cost(request.model, reply.tokens, self.prices)
        if dollars is None and self._budget.limit is not None:
            self._warn_of_missing_price(request.model)
        spent = Spent(
            stage=request.stage, model=request.model, tokens=reply.tokens, cost_usd=dollars
        )
        self.usage.add(spent)
        self._emit(spent)
        return reply

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._inner.close()

    def _warn_of_missing_price(self, model: str) -> None:
        if model not in self._warned_models:
            self._warned_models.add(model)
            text = (
                f"{model} has no known price, so the budget does not count it. "
                "Add it under `prices` in the settings."
            )
            self._emit(Notice(text=text, level="warning"))
