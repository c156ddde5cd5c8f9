"""The `Model` for Anthropic's Messages API. It retries until it has one whole reply."""

from __future__ import annotations

import asyncio
import math
import os
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from delta_core.base.loading import load
from delta_core.errors import DeltaError, UsageError
from delta_core.events import Emit, Notice, Retrying
from delta_core.model.anthropic.credentials import MissingCredentials, has_credentials
from delta_core.model.anthropic.errors import BadCredentials, NoRoomToReply, Transient, assign_blame
from delta_core.model.anthropic.feature_fallback import EndpointLimits
from delta_core.model.base import ModelRequest, Reply, RequestRejected

if TYPE_CHECKING:
    from delta_core.model.anthropic.endpoint import Endpoint

STALL_SECONDS = 120.0
_USEFUL_REPLY_TOKENS = 4000


class ApiModel:
    """Completes requests through the API, with retries and a fallback for unsupported features.

    It reports each wait and each dropped feature through `emit`. The SDK is imported on first use,
    because that takes long enough to delay start-up.
    """

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._endpoint: Endpoint | None = None
        self._opening = asyncio.Lock()
        self._limits_by_model: dict[str, EndpointLimits] = {}
        self._warned_topics: set[str] = set()

    async def preload(self) -> None:
        """Import the SDK and set up the client now. The first request reports any set-up error."""
        with suppress(DeltaError):
            await self.endpoint()

    async def endpoint(self) -> Endpoint:
        """Return the shared endpoint, creating it on first use. Raises `MissingCredentials`."""
        async with self._opening:
            if self._endpoint is None:
                if not has_credentials():
                    raise MissingCredentials
                await load("delta_core.model.anthropic.endpoint")
                from delta_core.model.anthropic.endpoint import Endpoint

                self._endpoint = await asyncio.to_thread(Endpoint, _read_stall_seconds())
            return self._endpoint

    async def complete(self, request: ModelRequest) -> Reply:
        """Send a request and return its reply, retrying errors that may be temporary."""
        endpoint = await self.endpoint()
        retry = 0
        while True:
            try:
                return await self._send_with_fallback(endpoint, request)
            except BadCredentials:
                # The SDK has dropped an expired token, and fetches a new one for the next attempt.
                if retry or not endpoint.renews_tokens:
                    raise
                retry += 1
            except Transient as error:
                if retry >= error.retries:
                    raise
                retry += 1
                await self._wait_to_retry(request, error, retry)

    async def close(self) -> None:
        endpoint, self._endpoint = self._endpoint, None
        if endpoint:
            await endpoint.close()

    async def _send_with_fallback(self, endpoint: Endpoint, request: ModelRequest) -> Reply:
        """Send the request, dropping what the endpoint rejects until it is accepted.

        The limits are remembered only after a success, so a wrong guess does not outlast the
        request.
        """
        limits = self._limits_by_model.get(request.model, EndpointLimits())
        while True:
            body = endpoint.build_body(request, limits)
            try:
                reply = await endpoint.send(request, body)
            except RequestRejected as rejection:
                if (stricter := limits.tighten(rejection.detail, body)) is None:
                    raise assign_blame(rejection, request) from None
                limits = stricter
            except NoRoomToReply:
                if (shorter := body["max_tokens"] // 2) < _USEFUL_REPLY_TOKENS:
                    raise
                request = replace(request, max_tokens=shorter)
            else:
                self._remember_limits(request.model, limits)
                return reply

    def _remember_limits(self, model: str, limits: EndpointLimits) -> None:
        self._limits_by_model[model] = limits.merge(self._limits_by_model.get(model, limits))
        for topic, text in limits.notices(model).items():
            if topic not in self._warned_topics:
                self._warned_topics.add(topic)
                self._emit(Notice(text=text, level="warning"))

    async def _wait_to_retry(self, request: ModelRequest, error: Transient, retry: int) -> None:
        seconds = error.wait(retry)
        self._emit(
            Retrying(
                stage=request.stage,
                reason=error.reason,
                wait_seconds=seconds,
                attempt=retry,
                limit=error.retries,
            )
        )
        await asyncio.sleep(seconds)


def _read_stall_seconds() -> float:
    with suppress(ValueError):
        seconds = float(os.environ.get("DELTA_STALL_SECONDS") or STALL_SECONDS)
        if 0 < seconds < math.inf:
            return seconds
    raise UsageError("DELTA_STALL_SECONDS is not a time.", "Set it to seconds, such as 300.")
