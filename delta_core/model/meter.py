"""Counts what model requests use, and lets a budget stop the next one."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Self

from delta_core.errors import DeltaError
from delta_core.events import Emit, Spent, Usage
from delta_core.model.base import Model, ModelRequest, Reply
from delta_core.model.prices import compute_cost
from delta_core.settings import Price


class OverBudget(DeltaError):
    """The next request would start at or past `--max-cost`."""

    exit_code = 3


class Meter:
    """A `Model` that reports the cost of each reply, and runs `before` ahead of each request."""

    def __init__(
        self,
        inner: Model,
        emit: Emit,
        prices: Mapping[str, Price],
        before: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self.prices = prices
        self.usage = Usage()
        self._inner = inner
        self._emit = emit
        self._before = before

    async def complete(self, request: ModelRequest) -> Reply:
        if self._before:
            await self._before()
        reply = await self._inner.complete(request)
        dollars = compute_cost(request.model, reply.tokens, self.prices)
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
