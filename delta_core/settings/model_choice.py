"""Decides each role's model from the `provider` and `models` that the settings and flags give."""

from collections.abc import Iterable, Mapping
from typing import Any

from delta_core.base.providers import PROVIDERS, name_default_model, split_model_name
from delta_core.errors import UsageError
from delta_core.settings import Models


def choose_models(layers: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Return the model of each role. A later layer wins, and in one layer `models` wins.

    `provider` moves each role that it can fill to its default model, unless the role already has
    a model of that provider.
    """
    chosen: dict[str, str] = Models().model_dump()
    for layer in layers:
        if name := layer.get("provider"):
            if not (provider := PROVIDERS.get(name)):
                raise UsageError(
                    f"{name!r} is no provider.", f"Use one of: {', '.join(PROVIDERS)}."
                )
            for role in provider.models:
                if split_model_name(chosen[role])[0] is not provider:
                    chosen[role] = name_default_model(provider, role)
        chosen |= layer.get("models", {})
    return {role: _complete_name(role, model) for role, model in chosen.items()}


def find_moved_roles(before: Models, after: Models) -> dict[str, str]:
    """Return the roles whose provider differs in `after`, each with its new model."""
    return {
        role: model
        for role, model in after
        if split_model_name(model)[0] is not split_model_name(getattr(before, role))[0]
    }


def _complete_name(role: str, model: str) -> str:
    """Check that a model's provider can fill the role. A bare prefix means its default model."""
    provider, name = split_model_name(model)
    if role not in provider.models:
        roles = " or ".join(provider.models)
        raise UsageError(f"{model} cannot be the {role}.", f"Use it only as the {roles} model.")
    return model if name else name_default_model(provider, role)
