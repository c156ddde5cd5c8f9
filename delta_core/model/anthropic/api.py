"""The model behind the Messages API: one whole reply, however many attempts it takes."""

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
from delta_core.model.anthropic.errors import BadCredentials, NoRoomToReply, Rejected, Transient
from delta_core.model.anthropic.feature_fallback import Dialect
from delta_core.model.base import ModelRequest, Reply

if TYPE_CHECKING:
    from delta_core.model.anthropic.endpoint import Endpoint

STALL_SECONDS = 120.0
_USEFUL_REPLY_TOKENS = 4000


class ApiModel:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._endpoint: Endpoint | None = None
        self._opening = asyncio.Lock()
        self._dialects: dict[str, Dialect] = {}
        self._told: set[str] = set()

    async def warm(self) -> None:
        """Imports the SDK now. A fault in the set-up is left for the first request to report."""
        with suppress(DeltaError):
            await self.endpoint()

    async def endpoint(self) -> Endpoint:
        async with self._opening:
            if self._endpoint is None:
                if not has_credentials():
                    raise MissingCredentials
                await load("delta_core.model.anthropic.endpoint")
                from delta_core.model.anthropic.endpoint import Endpoint

                self._endpoint = await asyncio.to_thread(Endpoint, _stall_seconds())
            return self._endpoint

    async def complete(self, request: ModelRequest) -> Reply:
        endpoint = await self.endpoint()
        retry = 0
        while True:
            try:
                return await self._negotiate(endpoint, request)
            except BadCredentials:
                # The SDK has dropped an expired token, and fetches a new one for the next attempt.
                if retry or not endpoint.renews_tokens:
                    raise
                retry += 1
            except Transient as fault:
                if retry >= fault.retries:
                    raise
                retry += 1
                await self._wait(request, fault, retry)

    async def close(self) -> None:
        endpoint, self._endpoint = self._endpoint, None
        if endpoint:
            await endpoint.close()

    async def _negotiate(self, endpoint: Endpoint, request: ModelRequest) -> Reply:
        """Asks for less until the endpoint takes the request. Only what worked is remembered."""
        dialect = self._dialects.get(request.model, Dialect())
        while True:
            body = endpoint.body_of(request, dialect)
            try:
                reply = await endpoint.send(request, body)
            except Rejected as rejection:
                if (plainer := dialect.after(rejection.detail, body)) is None:
                    raise
                dialect = plainer
            except NoRoomToReply:
                if (shorter := body["max_tokens"] // 2) < _USEFUL_REPLY_TOKENS:
                    raise
                request = replace(request, max_tokens=shorter)
            else:
                self._remember(request.model, dialect)
                return reply

    def _remember(self, model: str, dialect: Dialect) -> None:
        self._dialects[model] = dialect.merged(self._dialects.get(model, dialect))
        for topic, text in dialect.notices(model).items():
            if topic not in self._told:
                self._told.add(topic)
                self._emit(Notice(text=text, level="warning"))

    async def _wait(self, request: ModelRequest, fault: Transient, retry: int) -> None:
        seconds = fault.wait(retry)
        self._emit(
            Retrying(
                stage=request.stage,
                reason=fault.reason,
                wait_seconds=seconds,
                attempt=retry,
                limit=fault.retries,
            )
        )
        await asyncio.sleep(seconds)


def _stall_seconds() -> float:
    with suppress(ValueError):
        seconds = float(os.environ.get("DELTA_STALL_SECONDS") or STALL_SECONDS)
        if 0 < seconds < math.inf:
            return seconds
    raise UsageError("DELTA_STALL_SECONDS is not a time.", "Set it to seconds, such as 300.")
