"""The adapter for Claude on Microsoft Foundry."""

from typing import Any

import anthropic

from delta_core.model.anthropic.endpoint import Client, Endpoint
from delta_core.model.connection import read_key, require_variable


class Foundry(Endpoint):
    """Sends a Foundry resource's API key. A model's name is the name of its deployment."""

    def create_client(self, **options: Any) -> Client:
        if options["base_url"] is None:
            options["resource"] = require_variable(self.provider, "ANTHROPIC_FOUNDRY_RESOURCE")
        key = read_key(self.provider, "ANTHROPIC_FOUNDRY_API_KEY")
        return anthropic.AsyncAnthropicFoundry(api_key=key, **options)
