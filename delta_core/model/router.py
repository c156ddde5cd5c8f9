"""The `Model` that sends each request to the provider that its model's name selects."""

import asyncio
import pkgutil
from collections import defaultdict
from dataclasses import replace
from functools import partial

from delta_core.base.providers import Provider, split_model_name
from delta_core.base.secrets import protect_secrets
from delta_core.base.tasks import load
from delta_core.events import Emit
from delta_core.model.access import find_missing_access
from delta_core.model.base import Adapter, ModelRequest, Reply
from delta_core.model.blocks import separate_thinking
from delta_core.model.errors import Transient
from delta_core.model.retry import Retrier
from delta_core.settings import Models


class Router:
    """Completes requests through any provider's adapter, and retries what may be temporary.

    An adapter and its SDK are imported on first use, because that would delay start-up.

    `DELTA_API_KEY` goes to one provider alone, so that no service sees another's key. `models`
    decide which. Without them, it is the first that is used.
    """

    def __init__(
        self, emit: Emit, models: Models | None = None, *, patience: float | None = None
    ) -> None:
        """`patience` is how many seconds a model may go on failing. None means no such limit."""
        self._emit = emit
        self._key_owner = _choose_key_owner(models) if models else None
        self._adapters: dict[str, Adapter] = {}
        self._opening = asyncio.Lock()
        self._retriers: dict[str, Retrier] = defaultdict(partial(Retrier, emit, patience))

    async def complete(self, request: ModelRequest) -> Reply:
        adapter = await self.open_adapter(request.model)
        _, name = split_model_name(request.model)

        async def attempt() -> Reply:
            try:
                return await adapter.complete(replace(request, model=name))
            except Transient:
                if request.before_retry:
                    await request.before_retry()
                raise

        reply = await self._retriers[request.model].run(attempt, request.stage)
        return separate_thinking(reply, name)

    async def open_adapter(self, model: str) -> Adapter:
        """Return the adapter of a model's provider, creating it on first use."""
        provider, _ = split_model_name(model)
        async with self._opening:
            if provider.name not in self._adapters:
                self._adapters[provider.name] = await self._create_adapter(provider, model)
            return self._adapters[provider.name]

    async def _create_adapter(self, provider: Provider, model: str) -> Adapter:
        if provider.key_variable:
            self._key_owner = self._key_owner or provider.name
        gets_own_key = provider.name == self._key_owner
        if missing := find_missing_access(model, own_key=gets_own_key):
            raise missing
        protect_secrets(model)
        await load_adapter(provider)
        create = pkgutil.resolve_name(provider.adapter)
        if gets_own_key:
            provider = provider.with_own_key()
        adapter: Adapter = await asyncio.to_thread(create, provider, self._emit)
        return adapter

    async def close(self) -> None:
        adapters, self._adapters = self._adapters, {}
        for adapter in adapters.values():
            await adapter.close()


def _choose_key_owner(models: Models) -> str | None:
    """Name the reviewer's provider, or the next role's if that takes no key. None if none does."""
    for model in (models.reviewer, models.agent, models.fast):
        provider, _ = split_model_name(model)
        if provider.key_variable:
            return provider.name
    return None


async def load_adapter(provider: Provider) -> None:
    """Import a provider's adapter and its SDK in a thread."""
    await load(provider.adapter.partition(":")[0])
