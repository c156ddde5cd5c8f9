"""The adapter for OpenAI, Azure and servers like them. Importing this imports the SDK."""

import asyncio
import json
from typing import Any

import httpx2
import openai

from delta_core.base.secrets import redact
from delta_core.model.base import ModelRequest, Reply
from delta_core.model.errors import ErrorResponse
from delta_core.model.feature_fallback import EndpointLimits, Features
from delta_core.model.http_adapter import Body, HttpAdapter, find_network_fault, report_data
from delta_core.model.openai import chat_request, responses
from delta_core.model.openai.chat_reply import ChatReply
from delta_core.model.variables import read_base_url, read_key

_OFFICIAL = "https://api.openai.com"
_RESPONSES_DOMAINS = (
    "api.openai.com", "openai.azure.com", "services.ai.azure.com", "cognitiveservices.azure.com",
    "openai.azure.us",
)  # fmt: skip


class Endpoint(HttpAdapter):
    """Calls the Responses API of OpenAI or Azure, or another server's Chat Completions API.

    A model moves to the other API when the endpoint turns it away from the first.
    """

    def connect(self) -> httpx2.URL:
        self._client = openai.AsyncOpenAI(
            # The SDK insists on a key, though a local server needs none.
            api_key=read_key(self.provider) or "none",
            base_url=read_base_url(self.provider) or f"{_OFFICIAL}/v1",
            http_client=openai.DefaultAsyncHttpxClient(**self.describe_http_client()),
            max_retries=0,
        )
        host = f".{self._client.base_url.host}"
        self._prefers_responses = any(host.endswith(f".{name}") for name in _RESPONSES_DOMAINS)
        self._load_api(self._prefers_responses)
        return self._client.base_url

    def build_body(self, request: ModelRequest, limits: EndpointLimits) -> tuple[Body, Features]:
        official = self.address == _OFFICIAL
        wants_responses = self._prefers_responses or "Chat Completions" in limits.without
        if wants_responses and "Responses" not in limits.without:
            body = responses.build_body(request, limits, enforces_schemas=official)
            return body, responses.list_features(body)
        body = chat_request.build_body(request, limits, enforces_schemas=official)
        return body, chat_request.list_features(body)

    async def send(self, request: ModelRequest, body: Body) -> Reply:
        uses_responses = "input" in body
        builder = responses.ResponsesReply(request) if uses_responses else ChatReply(request)
        api = await asyncio.to_thread(self._load_api, uses_responses)
        headers = {"x-delta-stage": request.stage}
        stream = await api.create(**body, stream=True, extra_headers=headers, timeout=self.timeout)
        async with stream:
            report_data(stream.response, request)
            if (whole := await self.read_whole_reply(stream.response)) is not None:
                builder.add(whole)
            else:
                async for event in self.watch_for_stall(stream):
                    if isinstance(event, openai.BaseModel):
                        builder.add(event.to_dict(warnings=False))
                    if builder.stop_if_looping():
                        break
        return builder.build()

    def translate_error(self, error: Exception) -> ErrorResponse | BaseException:
        if isinstance(error, openai.APIConnectionError):
            return find_network_fault(error)
        if not isinstance(error, openai.APIError | responses.ResponseFailed):
            return error
        match error.body:
            # Gemini wraps its error in a list.
            case [{"error": dict(fields)}, *_] | dict(fields):
                message = _join_message(fields)
            case other:
                fields, message = {}, str(other or error)
        text = redact(message, {"the key": self._client.api_key})
        kind, code = str(fields.get("type") or ""), str(fields.get("code") or "")
        if isinstance(error, openai.APIStatusError):
            return ErrorResponse(error.status_code, text, kind, code, error.response.headers)
        # In mid-stream, gateways and local servers give the status as the code.
        status = int(code) if code.isdecimal() else 200
        return ErrorResponse(status, text, kind, code)

    async def close(self) -> None:
        await self._client.close()

    def _load_api(self, uses_responses: bool) -> Any:
        """Return the SDK's part for one API. Blocks the first time, while the SDK imports it."""
        return self._client.responses if uses_responses else self._client.chat.completions


def _join_message(error: dict[str, Any]) -> str:
    """Return an error's message, with the parameter that it blames and the cause behind it."""
    message = str(error.get("message") or json.dumps(error))
    if (parameter := error.get("param")) and str(parameter) not in message:
        message = f"{parameter}: {message}"
    match error:
        # OpenRouter's own message says only that its provider failed.
        case {"message": str(), "metadata": {"raw": cause}} if cause:
            if not isinstance(cause, str):
                cause = json.dumps(cause)
            return f"{message}: {cause}"
    return message
