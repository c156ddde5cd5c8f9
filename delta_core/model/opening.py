"""Opens the models that the settings name. Importing this imports no SDK."""

from collections.abc import Iterable

from delta_core.base.providers import split_model_name
from delta_core.base.secrets import protect_secrets
from delta_core.events import Emit
from delta_core.model.base import Model
from delta_core.model.meter import FixedLimit, Meter, SpendingLimit
from delta_core.model.router import Router, load_adapter
from delta_core.settings import Settings


async def preload(models: Iterable[str]) -> None:
    """Import the SDKs of these models in a thread, so that the first request does not wait."""
    for model in models:
        await load_adapter(split_model_name(model)[0])


def open_model(
    settings: Settings,
    emit: Emit,
    *,
    model: Model | None = None,
    budget: SpendingLimit | None = None,
) -> Meter:
    """Return a model that reports its cost and keeps to the budget. The caller closes it.

    `model` stands in for the providers, as the demo's script does. Without `budget`, the first
    request past `max_cost` raises `OverBudget`.
    """
    # Some callers have settings but no project, whose opening would have done this.
    protect_secrets(*dict(settings.models).values())
    limit = budget or FixedLimit(settings.max_cost)
    return Meter(model or Router(emit, settings.models), emit, settings.prices, limit)
