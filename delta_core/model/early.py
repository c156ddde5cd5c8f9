"""Sends a request before it is known to be wanted, and holds its reply until it is."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from delta_core.base.schema.tokens import Tokens
from delta_core.model.base import ModelRequest, Reply, estimate_tokens


class EarlyRequest:
    """A request that is under way. Nothing of its reply gets out until `release` is called."""

    def __init__(
        self, request: ModelRequest, send: Callable[[ModelRequest], Awaitable[Reply]]
    ) -> None:
        self.request = request
        self._streamed: list[tuple[str, bool]] = []
        """The pieces of the reply so far, each with whether it is part of a thought."""
        self._wanted_as: ModelRequest | None = None
        self._released = asyncio.Event()
        self._has_failed = False
        held = replace(
            request,
            on_text=lambda text: self._take_piece(text, thought=False),
            on_thought=lambda text: self._take_piece(text, thought=True),
            before_retry=self._wait_for_release,
        )
        self._task = asyncio.ensure_future(send(held))

    async def release(self, request: ModelRequest) -> Reply:
        """Return the reply, or raise the error, as if the equal `request` had been sent now."""
        self._wanted_as = request
        for text, thought in self._streamed:
            self._take_piece(text, thought=thought)
        self._released.set()
        return await self._task

    async def discard(self, seconds: float) -> Tokens | None:
        """End the request, after up to `seconds` in which it can finish and report its own cost.

        Returns an estimate of its tokens if it had to be cut off, and otherwise None.
        """
        try:
            if not self._has_failed:
                await asyncio.wait([self._task], timeout=seconds)
        finally:
            was_running = self._task.cancel()
            await asyncio.gather(self._task, return_exceptions=True)
        return self._estimate_tokens() if was_running and not self._has_failed else None

    def _take_piece(self, text: str, *, thought: bool) -> None:
        if self._wanted_as is None:
            self._streamed.append((text, thought))
        elif thought:
            self._wanted_as.on_thought(text)
        else:
            self._wanted_as.on_text(text)

    async def _wait_for_release(self) -> None:
        """Hold back a retry, and its notice to the user, until the request is wanted."""
        self._has_failed = True
        await self._released.wait()

    def _estimate_tokens(self) -> Tokens:
        request, cached = self.request, 0
        if request.growing and len(request.messages) > 1:
            # The agent's earlier requests have put all but its newest message in the cache.
            cached = replace(request, messages=request.messages[:-1]).estimate_prompt_tokens()
        return Tokens(
            input_tokens=request.estimate_prompt_tokens() - cached,
            cache_read_tokens=cached,
            output_tokens=estimate_tokens("".join(text for text, _ in self._streamed)),
        )
