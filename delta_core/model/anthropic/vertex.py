"""The adapter for Claude on Google's Vertex AI."""

from typing import Any

import anthropic
from google.auth.exceptions import GoogleAuthError

from delta_core.model.anthropic.endpoint import Client, Endpoint
from delta_core.model.errors import BadCredentials, ErrorResponse
from delta_core.model.variables import require_variable


class Vertex(Endpoint):
    """Gets its tokens from Google's application default credentials."""

    def create_client(self, **options: Any) -> Client:
        projects = ("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")
        return anthropic.AsyncAnthropicVertex(
            project_id=require_variable(self.provider, *projects),
            region=require_variable(self.provider, "CLOUD_ML_REGION"),
            **options,
        )

    def translate_error(self, error: Exception) -> ErrorResponse | BaseException:
        if isinstance(error, GoogleAuthError):
            return BadCredentials(self.provider, str(error))
        return super().translate_error(error)
