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
from delta_core.model.anthropic.feature_fallback import Dialect
from delta_core.model.anthropic.stream_reader import Assembly
from delta_core.model.base import ModelError, ModelRequest, Reply

OFFICIAL = "https://api.anthropic.com"
CONNECT_SECONDS = 10.0
# A model that thinks unseen sends only pings. They keep a stream alive for this many stall times.
_PINGING_STALLS = 5
_CLOSING_SECONDS = 0.25

# With no handler, the SDK's warnings would be printed over the app.
logging.getLogger("anthropic").addHandler(logging.NullHandler())


class Endpoint:
    def __init__(self, stall_seconds: float) -> None:
        """Call it in a thread: it reads certificates and profiles."""
        self._stall_seconds = stall_seconds
        try:
            self._client = anthropic.AsyncAnthropic(
                base_url=_base_url(),
                http_client=anthropic.DefaultAsyncHttpxClient(verify=_certificates()),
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
        return self._client.credentials is not None

    def body_of(self, request: ModelRequest, dialect: Dialect) -> dict[str, Any]:
        return request_body.body_of(request, dialect, enforces_schemas=self.address == OFFICIAL)

    async def send(self, request: ModelRequest, body: dict[str, Any]) -> Reply:
        assembly = Assembly(request)
        with self._translated(request.model):
            # Events stay plain dicts: the SDK's typed ones cost more than all the rest together.
            stream = await self._client.post(
                "/v1/messages",
                cast_to=object,
                content=request_body.encoded(body),
                options={"headers": {"x-delta-stage": request.stage}},
                stream=True,
                stream_cls=anthropic.AsyncStream[object],
            )
            async with stream:
                kind = stream.response.headers.get("content-type", "")
                if kind.startswith("text/html"):
                    raise errors.WebPage(self.address, stream.response.status_code)
                if kind.startswith("application/json"):
                    assembly.add(json.loads(await stream.response.aread()))
                else:
                    await self._read(stream, assembly)
        return assembly.reply()

    async def check(self, model: str) -> None:
        """Raises what a request for this model would, where possible at no cost."""
        try:
            with self._translated(model):
                await self._client.models.retrieve(model, timeout=CONNECT_SECONDS)
        except (BadCredentials, errors.Unreachable):
            raise
        except ModelError:
            # Many gateways describe no models, so only a request can tell.
            messages = [{"role": "user", "content": "Say OK."}]
            request = ModelRequest("triage", model, "", messages, max_tokens=16)
            await self.send(request, self.body_of(request, Dialect()))

    async def close(self) -> None:
        await self._client.close()

    async def _read(self, stream: anthropic.AsyncStream[object], assembly: Assembly) -> None:
        clock = asyncio.get_running_loop().time
        patience = self._stall_seconds * _PINGING_STALLS
        events = aiter(stream)
        async with asyncio.timeout(patience) as deadline:
            async for event in events:
                assembly.add(event)
                deadline.reschedule(clock() + patience)
                if isinstance(event, dict) and event.get("type") == "message_stop":
                    break
        # Reading to the end lets the connection be used again, but the reply is whole without it.
        with suppress(TimeoutError, anthropic.APIError):
            async with asyncio.timeout(_CLOSING_SECONDS):
                async for _ in events:
                    pass

    @contextmanager
    def _translated(self, model: str) -> Iterator[None]:
        """The SDK's errors hold the request and its headers, so none is kept as a cause."""
        try:
            yield
        except anthropic.APIStatusError as error:
            said = error.api_message or error.body or error.response.reason_phrase
            detail = said if isinstance(said, str) else json.dumps(said)
            # The key may come from a profile, where `redact` would not find it by itself.
            detail = redact(detail, {"the key": self._key})
            headers = error.response.headers
            if headers.get("content-type", "").startswith("text/html"):
                raise errors.from_page(self.address, error.status_code, detail, headers) from None
            raise errors.from_response(
                error.status_code, error.type, detail, headers, model
            ) from None
        except (anthropic.APIConnectionError, httpx2.RequestError, TimeoutError) as error:
            ours = isinstance(error, anthropic.APIConnectionError)
            raise self._connection_fault(error.__cause__ if ours else error) from None
        except (json.JSONDecodeError, UnicodeDecodeError):
            raise Transient("The reply was garbled") from None
        except anthropic.AnthropicError as error:
            raise BadCredentials(str(error)) from None

    def _connection_fault(self, cause: BaseException | None) -> ModelError:
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return errors.Unreachable(self.address, str(cause) or "no answer")
        if isinstance(cause, httpx2.TimeoutException | TimeoutError):
            return Transient(
                "The reply stalled", "Try again. For a slow server, raise DELTA_STALL_SECONDS."
            )
        return Transient("The connection dropped", "Check your network, then try again.")


@cache
def _certificates() -> ssl.SSLContext:
    """Reading them is most of the cost of a client, so conversations share them."""
    return httpx2.create_ssl_context()


def _base_url() -> str | None:
    given = os.environ.get("ANTHROPIC_BASE_URL")
    if given is None:
        return None
    parts = urlsplit(url := given.strip() or OFFICIAL)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise UsageError(
            "ANTHROPIC_BASE_URL is not a web address.", "Write it like https://gateway.example.com."
        )
    return url
