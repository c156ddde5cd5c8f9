"""The one place where models are opened. Importing this imports no SDK."""

from collections.abc import Awaitable, Callable

from delta_core.base.loading import load
from delta_core.base.text import format_dollars
from delta_core.events import Emit, Usage
from delta_core.model.anthropic.api import ApiModel
from delta_core.model.anthropic.credentials import MissingCredentials, find_credential_source
from delta_core.model.base import Model
from delta_core.model.meter import Meter, OverBudget
from delta_core.settings import Settings


def has_credentials() -> bool:
    return find_credential_source() is not None


def require_credentials() -> None:
    """Raises an error that says how to get credentials, if there are none."""
    if not has_credentials():
        raise MissingCredentials


async def preload() -> None:
    """Imports the SDK in a thread, so that the first request does not wait for it."""
    await load("delta_core.model.anthropic.endpoint")


def connect(emit: Emit) -> ApiModel:
    """Returns the provider's adapter, with no count of what it spends."""
    return ApiModel(emit)


def open_model(
    settings: Settings,
    emit: Emit,
    *,
    model: Model | None = None,
    check_budget: Callable[[Usage], Awaitable[None]] | None = None,
) -> Meter:
    """Returns a model that reports its cost and keeps to the budget. The caller closes it.

    `model` stands in for the provider, as the demo's script does. `check_budget` runs before each
    request; without it, the first request past `max_cost` raises `OverBudget`.
    """

    async def stop_at_limit(usage: Usage) -> None:
        if settings.max_cost is not None and usage.cost_usd >= settings.max_cost:
            limit = format_dollars(settings.max_cost)
            raise OverBudget(f"Stopped at the budget of {limit}.", "Raise --max-cost.")

    check = check_budget or stop_at_limit
    meter: Meter = Meter(model or connect(emit), emit, settings.prices, lambda: check(meter.usage))
    return meter
