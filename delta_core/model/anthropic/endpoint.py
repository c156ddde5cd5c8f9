"""One attempt at a request, through the SDK. Importing this imports the SDK."""

import asyncio
import json
import logging
import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import anthropic
import anyio
import httpx2

from delta_core.base.secrets import redact
from delta_core.errors import UsageError
from delta_core.model.anthropic import errors, request_body
from delta_core.model.anthropic.errors import BadCredentials, Transient
from delta_core.model.anthropic.feature_fallback import EndpointLimits
from delta_core.model.anthropic.stream_reader import StreamReader
from delta_core.model.base import ModelError, ModelRequest, Reply

OFFICIAL = "https://api.anthropic.com"
CONNECT_SECONDS = 10.0
# A model that thinks unseen sends only pings. They keep a stream alive for this many stall times.
_PINGING_STALLS = 5
_CLOSING_SECONDS = 0.25

# With no handler, the SDK's warnings would be printed over the app.
logging.getLogger("anthropic").addHandler(logging.NullHandler())


class Endpoint:
    """An SDK client that makes single attempts, and raises Delta's errors in place of the SDK's."""

    def __init__(self, stall_seconds: float) -> None:
        """Create the client. Call this in a thread, because it reads certificates and profiles."""
        self._stall_seconds = stall_seconds
        try:
            self._client = anthropic.AsyncAnthropic(
                base_url=_read_base_url(),
                http_client=anthropic.DefaultAsyncHttpxClient(verify=_load_certificates()),
                max_retries=0,
                timeout=anthropic.Timeout(stall_seconds, connect=CONNECT_SECONDS),
            )
        except anthropic.AnthropicError as error:
            raise BadCredentials(str(error)) from None
        except (ValueError, OSError, ImportError, httpx2.InvalidURL) as error:
            raise UsageError(
                f"Cannot set up the connection to the API ({type(error).__name__}).",
                "Check ANTHROPIC_BASE_URL, the proxy variables and SSL_CERT_FILE.",
            ) from None
        self._key = (self._client.api_key or self._client.auth_token or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise BadCredentials("it holds a line break or a character that no key has")
        # Otherwise the first request would import the HTTP client's async backend on the loop.
        anyio.run(anyio.sleep, 0)
        url = self._client.base_url
        self.address = f"{url.scheme}://{url.netloc.decode()}"
        """Without the password or path, either of which may be secret."""

    @property
    def renews_tokens(self) -> bool:
        """Whether the SDK fetches its own tokens, so that a refused one is worth a retry."""
        return self._client.credentials is not None

    def build_body(self, request: ModelRequest, limits: EndpointLimits) -> dict[str, Any]:
        return request_body.build_body(request, limits, enforces_schemas=self.address == OFFICIAL)

    async def send(self, request: ModelRequest, body: dict[str, Any]) -> Reply:
        """Post `body` once, and read the streamed reply."""
        reader = StreamReader(request)
        with self._translate_errors(request.model):
            # Events stay plain dicts: the SDK's typed ones cost more than all the rest together.
            stream = await self._client.post(
                "/v1/messages",
                cast_to=object,
                content=request_body.encode_body(body),
                options={"headers": {"x-delta-stage": request.stage}},
                stream=True,
                stream_cls=anthropic.AsyncStream[object],
            )
            async with stream:
                kind = stream.response.headers.get("content-type", "")
                if kind.startswith("text/html"):
                    raise errors.WebPage(self.address, stream.response.status_code)
                if kind.startswith("application/json"):
                    reader.add(json.loads(await stream.response.aread()))
                else:
                    await self._read_stream(stream, reader)
        return reader.reply()

    async def check(self, model: str) -> None:
        """Raise the error that a request for `model` would raise, at no cost where possible."""
        try:
            with self._translate_errors(model):
                await self._client.models.retrieve(model, timeout=CONNECT_SECONDS)
        except (BadCredentials, errors.Unreachable):
            raise
        except ModelError:
            # Many gateways describe no models, so only a request can tell.
            messages = [{"role": "user", "content": "Say OK."}]
            request = ModelRequest("triage", model, "", messages, max_tokens=16)
            await self.send(request, self.build_body(request, EndpointLimits()))

    async def close(self) -> None:
        await self._client.close()

    async def _read_stream(
        self, stream: anthropic.AsyncStream[object], reader: StreamReader
    ) -> None:
        clock = asyncio.get_running_loop().time
        idle_limit = self._stall_seconds * _PINGING_STALLS
        events = aiter(stream)
        async with asyncio.timeout(idle_limit) as deadline:
            async for event in events:
                reader.add(event)
                deadline.reschedule(clock() + idle_limit)
                if isinstance(event, dict) and event.get("type") == "message_stop":
                    break
        # Reading to the end lets the connection be used again, but the reply is whole without it.
        with suppress(TimeoutError, anthropic.APIError):
            async with asyncio.timeout(_CLOSING_SECONDS):
                async for _ in events:
                    pass

    @contextmanager
    def _translate_errors(self, model: str) -> Iterator[None]:
        """Raise Delta's errors in place of the SDK's, which hold the request's secret headers."""
        try:
            yield
        except anthropic.APIStatusError as error:
            message = error.api_message or error.body or error.response.reason_phrase
            detail = message if isinstance(message, str) else json.dumps(message)
            # The key may come from a profile, where `redact` would not find it by itself.
            detail = redact(detail, {"the key": self._key})
            headers = error.response.headers
            if headers.get("content-type", "").startswith("text/html"):
                raise errors.classify_page(
                    self.address, error.status_code, detail, headers
                ) from None
            raise errors.classify_response(
                error.status_code, error.type, detail, headers, model
            ) from None
        except (anthropic.APIConnectionError, httpx2.RequestError, TimeoutError) as error:
            wrapped = isinstance(error, anthropic.APIConnectionError)
            raise self._classify_connection_error(error.__cause__ if wrapped else error) from None
        except (json.JSONDecodeError, UnicodeDecodeError):
            raise Transient("The reply was garbled") from None
        except anthropic.AnthropicError as error:
            raise BadCredentials(str(error)) from None

    def _classify_connection_error(self, cause: BaseException | None) -> ModelError:
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return errors.Unreachable(self.address, str(cause) or "no answer")
        if isinstance(cause, httpx2.TimeoutException | TimeoutError):
            return Transient(
                "The reply stalled", "Try again. For a slow server, raise DELTA_STALL_SECONDS."
            )
        return Transient("The connection dropped", "Check your network, then try again.")


@cache
def _load_certificates() -> ssl.SSLContext:
    """Load the trusted certificates once. Reading them is most of the cost of a client."""
    return httpx2.create_ssl_context()


def _read_base_url() -> str | None:
    """Return `ANTHROPIC_BASE_URL` after checking it. None leaves the choice to the SDK."""
    given = os.environ.get("ANTHROPIC_BASE_URL")
    if given is None:
        return None
    parts = urlsplit(url := given.strip() or OFFICIAL)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise UsageError(
            "ANTHROPIC_BASE_URL is not a web address.", "Write it like https://gateway.example.com."
        )
    return url
