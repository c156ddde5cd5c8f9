"""What the adapters of every web API share: the connection, time limits, errors and fallbacks."""

import asyncio
import json
import logging
import ssl
from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

import anyio
import httpx2
from socksio import SOCKSError

from delta_core.base.environment import read_headers
from delta_core.base.providers import Provider
from delta_core.base.schema.tokens import Tokens
from delta_core.base.secrets import redact
from delta_core.base.text import replace_surrogates
from delta_core.events import Emit, Notice
from delta_core.model import errors
from delta_core.model.base import ModelRequest, Reply, RequestRejected
from delta_core.model.errors import Transient
from delta_core.model.feature_fallback import EndpointLimits, Features
from delta_core.model.retry import read_seconds
from delta_core.model.variables import explain_setup_error

T = TypeVar("T")
Body = dict[str, Any]
CONNECT_SECONDS = 10.0
STALL_SECONDS = 120.0
_LONGEST_STALL_SECONDS = 600.0
# A model that thinks unseen sends only pings. They keep a stream alive for this many stall times.
_PINGING_STALLS = 5
_USEFUL_REPLY_TOKENS = 4000

# With no handler, the SDKs' warnings would be printed over the app.
for _library in ("anthropic", "openai"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class HttpAdapter(ABC):
    """An `Adapter` around an SDK's client. It learns which features the endpoint does not take."""

    def __init__(self, provider: Provider, emit: Emit) -> None:
        self.provider = provider
        self._emit = emit
        self._limits_by_model: dict[str, EndpointLimits] = {}
        self._warned_topics: set[str] = set()
        self._stall_seconds = read_seconds("DELTA_STALL_SECONDS", STALL_SECONDS)
        self._pinging_seconds = self._stall_seconds * _PINGING_STALLS
        try:
            url = self.connect()
        except (ValueError, OSError, httpx2.InvalidURL) as error:
            raise explain_setup_error(provider, error) from None
        # The password and the path are left out, because either may be secret.
        self.address = f"{url.scheme}://{url.netloc.decode()}"
        self._host = url.netloc
        # Otherwise the first request would import the HTTP client's async backend on the loop.
        anyio.run(anyio.sleep, 0)

    @property
    def timeout(self) -> httpx2.Timeout:
        """The time limits for the next request."""
        return httpx2.Timeout(self._stall_seconds, connect=CONNECT_SECONDS)

    def describe_http_client(self) -> dict[str, Any]:
        """Return the arguments for the HTTP client that an SDK is given."""
        hooks = {"request": [self._keep_keys_from_other_hosts]}
        return {"verify": load_certificates(), "event_hooks": hooks}

    async def _keep_keys_from_other_hosts(self, request: httpx2.Request) -> None:
        """Remove the headers that may hold a key from a request that was redirected elsewhere.

        The HTTP client itself removes only `Authorization`.
        """
        if request.url.netloc != self._host:
            custom = read_headers(self.provider.headers_variable)
            for name in ("x-api-key", "api-key", *custom):
                request.headers.pop(name, None)

    @abstractmethod
    def connect(self) -> httpx2.URL:
        """Create the SDK's client, with its retries turned off, and return its base URL."""

    @abstractmethod
    def build_body(self, request: ModelRequest, limits: EndpointLimits) -> tuple[Body, Features]:
        """Return the request's body, without what `limits` rules out, and the features it uses."""

    @abstractmethod
    async def send(self, request: ModelRequest, body: Body) -> Reply:
        """Post `body` once, and read the streamed reply."""

    @abstractmethod
    def translate_error(self, error: Exception) -> errors.ErrorResponse | BaseException:
        """Return the response or the cause that an SDK's error holds, or else `error` itself."""

    @abstractmethod
    async def close(self) -> None:
        """Close the SDK's client."""

    async def complete(self, request: ModelRequest) -> Reply:
        """Send the request, dropping what the endpoint rejects until it is accepted.

        The limits are remembered only after a success, so a wrong guess does not outlast the
        request.
        """
        limits = self._limits_by_model.get(request.model, EndpointLimits())
        while True:
            body, features = self.build_body(request, limits)
            try:
                with self._raise_own_errors(request):
                    reply = await self.send(request, _mask_secrets(body))
            except errors.PromptRefused as refusal:
                return Reply([], "refusal", Tokens(), refusal.cause)
            except (errors.NoSuchAddress, errors.WebPage):
                if "Responses" not in features.names:
                    raise
                limits = limits.drop("Responses")
            except RequestRejected as rejection:
                if (stricter := limits.tighten(rejection, features)) is None:
                    raise
                limits = stricter
            except errors.NoRoomToReply:
                if (shorter := features.max_tokens // 2) < _USEFUL_REPLY_TOKENS:
                    raise
                request = replace(request, max_tokens=shorter)
            else:
                self._remember_limits(request.model, limits)
                rejected = bool(limits.stale_thoughts) and not features.thoughts
                return replace(reply, thoughts_rejected=rejected)

    async def read_whole_reply(self, response: httpx2.Response) -> Any:
        """Return the JSON of a gateway that sent no stream, or None if the response is a stream."""
        kind = response.headers.get("content-type", "")
        if kind.startswith("text/html"):
            raise errors.WebPage(self.provider, self.address, response.status_code)
        return json.loads(await response.aread()) if kind.startswith("application/json") else None

    async def watch_for_stall(self, events: AsyncIterable[T]) -> AsyncIterator[T]:
        """Yield a stream's events, and raise `TimeoutError` if only pings come for too long."""
        iterator = aiter(events)
        while True:
            try:
                async with asyncio.timeout(max(self._pinging_seconds, self._stall_seconds)):
                    event = await anext(iterator)
            except StopAsyncIteration:
                return
            yield event

    def _remember_limits(self, model: str, limits: EndpointLimits) -> None:
        self._limits_by_model[model] = limits.merge(self._limits_by_model.get(model, limits))
        for topic, text in limits.list_warnings(model).items():
            if topic not in self._warned_topics:
                self._warned_topics.add(topic)
                self._emit(Notice(text=text, level="warning"))

    @contextmanager
    def _raise_own_errors(self, request: ModelRequest) -> Iterator[None]:
        """Raise Delta's errors in place of the SDK's, which hold the request's secret headers."""
        stall_seconds = self._stall_seconds
        try:
            yield
        except Exception as error:
            raise self._classify(self.translate_error(error), request, stall_seconds) from None

    def _classify(
        self,
        fault: errors.ErrorResponse | BaseException,
        request: ModelRequest,
        stall_seconds: float,
    ) -> BaseException:
        match fault:
            case errors.ErrorResponse():
                return errors.classify_response(fault, request, self.provider, self.address)
            case (
                httpx2.ConnectError() | httpx2.ConnectTimeout() | httpx2.ProxyError() | SOCKSError()
            ):
                return errors.Unreachable(self.provider, self.address, str(fault) or "no answer")
            case httpx2.TimeoutException() | TimeoutError():
                return self._report_stall(stall_seconds)
            case httpx2.RequestError() | ConnectionError() | ssl.SSLError():
                return Transient("The connection dropped", "Check your network, then try again.")
            case json.JSONDecodeError() | UnicodeDecodeError():
                return Transient("The reply was garbled")
        return fault

    def _report_stall(self, seconds: float) -> Transient:
        """Allow twice as long from now on: a server that was only slow would stall again."""
        self._stall_seconds = max(self._stall_seconds, min(2 * seconds, _LONGEST_STALL_SECONDS))
        retries = errors.RETRIES if seconds < _LONGEST_STALL_SECONDS else 1
        remedy = "Try again. For a slow server, raise DELTA_STALL_SECONDS."
        return Transient("The reply stalled", remedy, retries=retries)


class _ReportingStream(httpx2.AsyncByteStream):
    """A response's body that calls `on_data` for each piece as it arrives."""

    def __init__(self, body: httpx2.AsyncByteStream, on_data: Callable[[], None]) -> None:
        self._body = body
        self._on_data = on_data

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for piece in self._body:
            self._on_data()
            yield piece

    async def aclose(self) -> None:
        await self._body.aclose()


def report_data(response: httpx2.Response, request: ModelRequest) -> None:
    """Have `request.on_data` called as the response is read. The SDKs hide a stream's pings."""
    if isinstance(response.stream, httpx2.AsyncByteStream):
        response.stream = _ReportingStream(response.stream, request.on_data)


def find_network_fault(error: Exception) -> BaseException:
    """Return the cause of an SDK's connection error, in a form that the adapter can classify."""
    cause = error.__cause__
    known = isinstance(cause, httpx2.RequestError | SOCKSError | TimeoutError)
    return cause if cause and known else ConnectionError()


def _mask_secrets(body: Body) -> Body:
    """Return the body with the model's credentials masked, and with no text that UTF-8 lacks."""
    text = json.dumps(body, ensure_ascii=False)
    masked: Body = json.loads(replace_surrogates(redact(text)))
    return masked


@cache
def load_certificates() -> ssl.SSLContext:
    """Load the trusted certificates once. Reading them is most of the cost of a client."""
    return httpx2.create_ssl_context()
