"""The adapter for the Chat Completions API. Importing this imports the SDK."""

import json

import httpx2
import openai

from delta_core.base.secrets import redact
from delta_core.model.base import ModelRequest, Reply
from delta_core.model.connection import load_certificates, read_base_url, read_key
from delta_core.model.errors import ErrorResponse
from delta_core.model.feature_fallback import EndpointLimits, Features
from delta_core.model.http_adapter import CONNECT_SECONDS, Body, HttpAdapter, find_network_fault
from delta_core.model.openai import request_body
from delta_core.model.openai.reply import ReplyBuilder

_OFFICIAL = "https://api.openai.com"


class Endpoint(HttpAdapter):
    """Calls OpenAI, or the server like it that `OPENAI_BASE_URL` names."""

    def connect(self, timeout: httpx2.Timeout) -> httpx2.URL:
        hooks = {"request": [self.keep_keys_from_other_hosts]}
        self._client = openai.AsyncOpenAI(
            # The SDK insists on a key, though a local server needs none.
            api_key=read_key(self.provider, "OPENAI_API_KEY") or "none",
            base_url=read_base_url(self.provider) or f"{_OFFICIAL}/v1",
            http_client=openai.DefaultAsyncHttpxClient(
                verify=load_certificates(), event_hooks=hooks
            ),
            max_retries=0,
            timeout=timeout,
        )
        # The SDK imports this on first use, which should not happen on the event loop.
        self._completions = self._client.chat.completions
        return self._client.base_url

    def build_body(self, request: ModelRequest, limits: EndpointLimits) -> tuple[Body, Features]:
        body = request_body.build_body(request, limits, enforces_schemas=self.address == _OFFICIAL)
        return body, request_body.list_features(body)

    async def send(self, request: ModelRequest, body: Body) -> Reply:
        builder = ReplyBuilder(request)
        headers = {"x-delta-stage": request.stage}
        stream = await self._completions.create(**body, stream=True, extra_headers=headers)
        async with stream:
            if (completion := await self.read_whole_reply(stream.response)) is not None:
                builder.add(completion)
            else:
                async for chunk in self.watch_for_stall(stream):
                    if isinstance(chunk, openai.BaseModel):
                        builder.add(chunk.to_dict(warnings=False))
                    if builder.stop_if_looping():
                        break
        return builder.build()

    async def look_up(self, model: str) -> bool:
        await self._client.models.retrieve(model, timeout=CONNECT_SECONDS)
        return True

    def translate_error(self, error: Exception) -> ErrorResponse | BaseException:
        if isinstance(error, openai.APIConnectionError):
            return find_network_fault(error)
        if not isinstance(error, openai.APIError):
            return error
        match error.body:
            # Gemini wraps its error in a list.
            case [{"error": dict(fields)}, *_] | dict(fields):
                message = fields.get("message") or json.dumps(fields)
            case other:
                fields, message = {}, other or error.message
        if (param := fields.get("param")) and str(param) not in str(message):
            message = f"{param}: {message}"
        text = redact(str(message), {"the key": self._client.api_key})
        kind, code = str(fields.get("type") or ""), str(fields.get("code") or "")
        if isinstance(error, openai.APIStatusError):
            return ErrorResponse(error.status_code, text, kind, code, error.response.headers)
        # In mid-stream, gateways and local servers give the status as the code.
        return ErrorResponse(int(code) if code.isdecimal() else 200, text, kind, code)

    async def close(self) -> None:
        await self._client.close()
