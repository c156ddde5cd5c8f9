"""Counts what model requests use, and lets a budget stop the next one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol, Self

from delta_core.base.schema.tokens import ModelStage, Tokens
from delta_core.base.tasks import run_together
from delta_core.base.text import format_dollars
from delta_core.errors import DeltaError, UsageError
from delta_core.events import Emit, Spent, Usage
from delta_core.model.base import Model, ModelRequest, Reply, estimate_tokens
from delta_core.model.cut_prompts import CutDetector
from delta_core.model.early import EarlyRequest
from delta_core.model.prices import compute_cost, has_price
from delta_core.settings import Price

DISCARD_WAIT_SECONDS = 2.0


class OverBudget(DeltaError):
    """The next request would start at or past `--max-cost`."""

    exit_code = 3


class SpendingLimit(Protocol):
    """Decides whether another request may start."""

    @property
    def limit(self) -> float | None:
        """The budget in dollars, or None if there is none."""

    async def check(self, usage: Usage, stage: ModelStage) -> None:
        """Return if another request may start, and raise `OverBudget` if not."""


@dataclass(frozen=True)
class FixedLimit:
    """A `SpendingLimit` for commands in which nobody can be asked to raise it."""

    limit: float | None

    async def check(self, usage: Usage, stage: ModelStage) -> None:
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
        self._detectors: dict[str, CutDetector] = defaultdict(lambda: CutDetector(self._send))
        self._early: list[EarlyRequest] = []

    async def complete(self, request: ModelRequest) -> Reply:
        if early := self._find_early(request):
            self._early.remove(early)
            return await early.release(request)
        return await self._send_and_check(request)

    def send_early(self, request: ModelRequest) -> None:
        """Start a request whose reply is held until `complete` is called with an equal one."""
        limit = self._budget.limit
        # At the limit the user would be asked to pay for a request that may never be wanted.
        if (limit is None or self.usage.cost_usd < limit) and not self._find_early(request):
            self._early.append(EarlyRequest(request, self._send_and_check))

    async def discard_early(self, *, at_once: bool) -> None:
        """End the early requests that nobody wanted, so that `usage` has their cost.

        Only a whole reply gives the exact cost, so they get a moment to finish, unless `at_once`.
        """
        unwanted, self._early = self._early, []
        seconds = 0 if at_once else DISCARD_WAIT_SECONDS
        estimates = await run_together(early.discard(seconds) for early in unwanted)
        for early, tokens in zip(unwanted, estimates, strict=True):
            if tokens:
                self._count(early.request, tokens, charged=tokens)

    def _find_early(self, request: ModelRequest) -> EarlyRequest | None:
        return next((early for early in self._early if early.request == request), None)

    async def _send_and_check(self, request: ModelRequest) -> Reply:
        reply = await self._send(request)
        await self._detectors[request.model].check(request, reply)
        return reply

    async def _send(self, request: ModelRequest) -> Reply:
        require_prices([request.model], self.prices, self._budget.limit)
        await self._budget.check(self.usage, request.stage)
        reply = await self._inner.complete(request)
        charged = reply.tokens
        if self._budget.limit is not None and reply.content and charged == Tokens():
            # A server that gives no counts must still use up the budget.
            charged = Tokens(
                input_tokens=request.estimate_prompt_tokens(),
                output_tokens=estimate_tokens(str(reply.content)),
            )
        self._count(request, reply.tokens, charged)
        return reply

    def _count(self, request: ModelRequest, tokens: Tokens, charged: Tokens) -> None:
        """Report a request's `tokens`, at the cost of `charged`, which may be an estimate."""
        dollars = compute_cost(request.model, charged, self.prices)
        spent = Spent(stage=request.stage, model=request.model, tokens=tokens, cost_usd=dollars)
        self.usage.add(spent)
        self._emit(spent)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._inner.close()


def require_prices(models: Iterable[str], prices: Mapping[str, Price], limit: float | None) -> None:
    """Refuse a budget that one of these models would spend from unseen. None is no budget."""
    if limit is None:
        return
    for model in models:
        if not has_price(model, prices):
            raise UsageError(
                f"The budget of {format_dollars(limit)} cannot be enforced, because {model} has no "
                "known price.",
                "Give it one under `prices` in the settings (0 for a free model), or set no "
                "--max-cost.",
            )
