"""The adapter for Anthropic's API, and for gateways like it. Importing this imports the SDK."""

import asyncio
import json
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any

import anthropic
import httpx2
from anthropic.lib.streaming import AsyncMessageStream, ParsedMessageStreamEvent

from delta_core.base.environment import read_headers, read_variable
from delta_core.base.providers import uses_anthropic_gateway
from delta_core.base.schema.tokens import Tokens
from delta_core.base.secrets import redact
from delta_core.base.text import replace_surrogates
from delta_core.model.anthropic import request_body
from delta_core.model.base import Block, ModelError, ModelRequest, Reply
from delta_core.model.blocks import build_tool_call, mend_text
from delta_core.model.errors import BadCredentials, ErrorResponse, Transient, shorten
from delta_core.model.feature_fallback import EndpointLimits, Features
from delta_core.model.http_adapter import Body, HttpAdapter, find_network_fault, report_data
from delta_core.model.variables import read_base_url, read_key, require_variable

Client = anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex
_OFFICIAL = "https://api.anthropic.com"
_CLOSING_SECONDS = 0.25
_WORKSPACE_REMEDY = (
    "Set ANTHROPIC_WORKSPACE_ID to a workspace's id from the Claude Console, or use a key that is "
    "scoped to one workspace."
)


class Endpoint(HttpAdapter):
    """Calls the Messages API. Each cloud's adapter is a subclass that creates another client."""

    def create_client(self, **options: Any) -> Client:
        """Return the SDK's client. `options` are the arguments that all its clients take."""
        options["base_url"] = options["base_url"] or _OFFICIAL
        headers = options["default_headers"] = {}
        if workspace := read_variable("ANTHROPIC_WORKSPACE_ID"):
            headers["anthropic-workspace-id"] = workspace
        source = self.provider.find_credentials()
        if source == "ANTHROPIC_AUTH_TOKEN":
            options["auth_token"] = read_key(self.provider, source)
        elif source == self.provider.key_variable:
            options["api_key"] = key = read_key(self.provider)
            # The SDK sends only `Authorization`, which older gateways do not read.
            custom = read_headers(self.provider.headers_variable)
            if key and uses_anthropic_gateway() and "x-api-key" not in custom:
                headers["X-Api-Key"] = key
        return anthropic.AsyncAnthropic(**options)

    def connect(self) -> httpx2.URL:
        try:
            self._client = self.create_client(
                base_url=read_base_url(self.provider),
                http_client=anthropic.DefaultAsyncHttpxClient(**self.describe_http_client()),
                max_retries=0,
            )
        except anthropic.AnthropicError as error:
            raise BadCredentials(self.provider, str(error)) from None
        return self._client.base_url

    def build_body(self, request: ModelRequest, limits: EndpointLimits) -> tuple[Body, Features]:
        body = request_body.build_body(request, limits, enforces_schemas=self.address == _OFFICIAL)
        return body, request_body.list_features(body)

    async def complete(self, request: ModelRequest) -> Reply:
        """Send the request, and once more if a token that the SDK can renew was refused."""
        try:
            return await super().complete(request)
        except BadCredentials:
            client = self._client
            can_renew = isinstance(client, anthropic.AsyncAnthropic) and client.credentials
            if not can_renew:
                raise
        # The SDK has dropped an expired token, and fetches a new one for the next attempt.
        return await super().complete(request)

    async def send(self, request: ModelRequest, body: Body) -> Reply:
        headers = {"x-delta-stage": request.stage}
        opening = self._client.messages.stream(**body, extra_headers=headers, timeout=self.timeout)
        async with opening as stream:
            report_data(stream.response, request)
            if (message := await self.read_whole_reply(stream.response)) is None:
                return await self._read_stream(stream, request)
        return build_reply(message, {})

    def translate_error(self, error: Exception) -> ErrorResponse | BaseException:
        if isinstance(error, anthropic.APIStatusError):
            message = _find_message(error)
            headers = error.response.headers
            # Bedrock puts the code in a header.
            code = error.error_code or headers.get("x-amzn-errortype", "").partition(":")[0]
            # The key may come from a profile, where `redact` would not find it by itself.
            key = error.request.headers.get("authorization", "").removeprefix("Bearer ")
            text = redact(message, {"the key": key or error.request.headers.get("x-api-key", "")})
            if error.status_code == 400 and "anthropic-workspace-id" in text:
                return ModelError(
                    f"The API rejected the request: {shorten(text)}.", _WORKSPACE_REMEDY
                )
            return ErrorResponse(error.status_code, text, str(error.type or ""), code, headers)
        if isinstance(error, anthropic.APIConnectionError):
            return find_network_fault(error)
        if isinstance(error, anthropic.AnthropicError):
            return BadCredentials(self.provider, str(error))
        return error

    async def close(self) -> None:
        await self._client.close()

    async def _read_stream(self, stream: AsyncMessageStream[Any], request: ModelRequest) -> Reply:
        """Pass the text on as it comes, while the SDK puts the message together."""
        # The SDK completes a tool's input that is cut short, so Delta parses the text itself.
        arguments: dict[int, str] = defaultdict(str)
        events = self.watch_for_stall(_read_events(stream))
        started = False
        async for event in events:
            if event.type == "message_start":
                started = True
            elif event.type == "text":
                request.on_text(replace_surrogates(event.text))
            elif event.type == "thinking":
                request.on_thought(replace_surrogates(event.thinking))
            elif event.type == "content_block_delta" and event.delta.type == "input_json_delta":
                arguments[event.index] += event.delta.partial_json
            elif event.type == "message_stop":
                break
        # Reading to the end lets the connection be used again, but the reply is whole without it.
        with suppress(TimeoutError, anthropic.APIError):
            async with asyncio.timeout(_CLOSING_SECONDS):
                async for _ in events:
                    pass
        message = stream.current_message_snapshot.to_dict(warnings=False) if started else None
        return build_reply(message, arguments)


class Foundry(Endpoint):
    """Sends a Microsoft Foundry resource's API key. A model's name is that of its deployment."""

    def create_client(self, **options: Any) -> Client:
        if options["base_url"] is None:
            options["resource"] = require_variable(self.provider, "ANTHROPIC_FOUNDRY_RESOURCE")
        return anthropic.AsyncAnthropicFoundry(api_key=read_key(self.provider), **options)


async def _read_events(
    stream: AsyncMessageStream[Any],
) -> AsyncIterator[ParsedMessageStreamEvent]:
    """Yield the stream's events. Raises `Transient` if they don't fit together."""
    blocks = 0
    try:
        async for event in stream:
            if event.type == "content_block_start":
                if event.index != blocks:
                    raise Transient("Part of the reply was lost")
                blocks += 1
            yield event
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Transient("The reply was garbled") from None


def _find_message(error: anthropic.APIStatusError) -> str:
    """Return an error's message from where Anthropic, Vertex or Bedrock puts it."""
    match error.body:
        case {"error": {"message": str(text)}} | [{"error": {"message": str(text)}}, *_]:
            return text
        case {"message": str(text)} | str(text) if text:
            return text
    return json.dumps(error.body) if error.body else error.response.reason_phrase


def build_reply(message: Any, arguments: Mapping[int, str]) -> Reply:
    """Return the reply in a message's JSON. Raises `Transient` if the message is not whole.

    `arguments` holds the streamed text of each tool call's input, by the index of its block.
    """
    match message:
        case {"content": list(content), "stop_reason": str(stop_reason)}:
            blocks = []
            for index, given in enumerate(content):
                block = _clean_block(given, arguments.get(index, ""), stop_reason)
                # The API sends blank text blocks at times, but doesn't take them back.
                if block["type"] != "text" or block["text"].strip():
                    blocks.append(block)
        case _:
            raise Transient("The reply ended early")
    usage, details = message.get("usage") or {}, message.get("stop_details") or {}
    tokens = Tokens(
        input_tokens=usage.get("input_tokens") or 0,
        output_tokens=usage.get("output_tokens") or 0,
        cache_read_tokens=usage.get("cache_read_input_tokens") or 0,
        cache_write_tokens=usage.get("cache_creation_input_tokens") or 0,
    )
    refusal = ": ".join(filter(None, (details.get("category"), details.get("explanation"))))
    return Reply(blocks, stop_reason, tokens, refusal)


def _clean_block(block: Any, arguments: str, stop_reason: str) -> Block:
    """Keep only the fields that every endpoint takes back."""
    match block:
        case {"type": "text"}:
            return {"type": "text", "text": mend_text(block.get("text") or "")}
        case {"type": "thinking"}:
            thought, signature = block.get("thinking") or "", block.get("signature") or ""
            return {"type": "thinking", "thinking": mend_text(thought), "signature": signature}
        case {"type": "tool_use"}:
            given = arguments.strip() or block.get("input") or {}
            return build_tool_call(block.get("id"), block.get("name"), given, stop_reason)
        case {"type": str()}:
            return dict(block)
    raise Transient("The reply was garbled")
