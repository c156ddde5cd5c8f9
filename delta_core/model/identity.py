"""Tells models apart, so that one model's stored verdicts never count as another's."""

import os
import re

from delta_core.base.providers import split_model_name
from delta_core.model.codex.lockdown import list_model_settings

_ENDPOINT = re.compile(r"(?:ANTHROPIC|OPENAI)_\w*(?:BASE_URL|RESOURCE)")


def identify_model(model: str) -> str:
    """Return a model's name with the addresses and settings that decide what answers to it."""
    endpoints = sorted(value for name, value in os.environ.items() if _ENDPOINT.fullmatch(name))
    choices = list_model_settings() if split_model_name(model)[0].name == "codex" else []
    return " ".join([model, *endpoints, *choices])
