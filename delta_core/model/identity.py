"""Tells models apart, so that one model's stored verdicts never count as another's."""

import os
import pkgutil
import re

from delta_core.base.providers import split_model_name

_ENDPOINT = re.compile(r"(?:ANTHROPIC|OPENAI|DELTA)_\w*(?:BASE_URL|RESOURCE)")


def identify_model(model: str) -> str:
    """Return a model's name with the addresses and settings that decide what answers to it."""
    endpoints = sorted(value for name, value in os.environ.items() if _ENDPOINT.fullmatch(name))
    provider, _ = split_model_name(model)
    choices = pkgutil.resolve_name(provider.list_settings)() if provider.list_settings else []
    return " ".join([model, *endpoints, *choices])
