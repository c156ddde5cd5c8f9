"""The adapter for Claude on Amazon Bedrock."""

from typing import Any

import anthropic
import boto3
from botocore.eventstream import ParserError
from botocore.exceptions import BotoCoreError, ClientError

from delta_core.base.environment import find_variable, read_variable
from delta_core.model.anthropic.endpoint import Client, Endpoint
from delta_core.model.errors import BadCredentials, ErrorResponse, Transient
from delta_core.model.variables import read_key, require_variable


class Bedrock(Endpoint):
    """Signs requests with the credentials that the AWS SDK finds, or sends a Bedrock API key."""

    def create_client(self, **options: Any) -> Client:
        try:
            return anthropic.AsyncAnthropicBedrock(
                api_key=read_key(self.provider),
                aws_region=self._find_region(),
                **options,
            )
        except BotoCoreError as error:
            raise BadCredentials(self.provider, str(error)) from None

    def translate_error(self, error: Exception) -> ErrorResponse | BaseException:
        if isinstance(error, ParserError):
            return Transient("The reply was garbled")
        # The SDK raises a plain RuntimeError when it finds no credentials.
        if isinstance(error, BotoCoreError | ClientError) or type(error) is RuntimeError:
            return BadCredentials(self.provider, str(error))
        return super().translate_error(error)

    def _find_region(self) -> str:
        if name := find_variable("AWS_REGION", "AWS_DEFAULT_REGION"):
            return read_variable(name)
        return boto3.Session().region_name or require_variable(self.provider, "AWS_REGION")
