"""Notices when a server read only part of a prompt, and answered as if it had read all of it.

Ollama does that with a prompt that overflows its window. The only sign is a low count of prompt
tokens. Gateways give low counts too: none, a fixed number, or only what was not cached. So a
doubtful count is tested: the count of a server that cuts stays the same when the prompt grows.
"""

import asyncio
import re
import uuid
from collections.abc import Awaitable, Callable

from delta_core.model.base import ModelRequest, PromptTooLong, Reply
from delta_core.model.prices import find_listed_window

_SMALLEST_CUT = 1024
"""No server cuts a prompt to fewer tokens, so a lower count says nothing about what it read."""
_PIECE = re.compile(r"[^\W\d_]+|\d{1,3}|[^\w\s]{2,}|\n+")
"""Text that takes one token at least. A lone sign is left out: it may share the next word's."""
_PADDING_IDS = 20


class PromptCut(PromptTooLong):
    """The server dropped part of the prompt without saying so, which voids its reply."""

    def __init__(self, model: str, window: int) -> None:
        super().__init__(
            f"The server of {model} read only about {window:,} tokens of a longer prompt.",
            "Give the model a larger window (for Ollama, start it with OLLAMA_CONTEXT_LENGTH=65536)"
            ", and set `context_window` in the settings to that size.",
            window=window,
        )


class CutDetector:
    """Compares what one model's server says that it read with what was sent."""

    def __init__(self, send: Callable[[ModelRequest], Awaitable[Reply]]) -> None:
        self._send = send
        self._testing = asyncio.Lock()
        self._most_read = 0
        """The highest count that the server has given, which its window must hold."""
        self._cut_sizes: set[int] = set()
        """The counts that the server gave for prompts that it cut."""
        self._miscounts = False
        """Whether the server has given a count that was too low for a prompt that it read whole."""

    async def check(self, request: ModelRequest, reply: Reply) -> None:
        """Raise `PromptCut` if the reply was written from only a part of the request."""
        read = reply.tokens.prompt_tokens
        if read < _SMALLEST_CUT or (self._miscounts and not _is_window_size(read)):
            return
        self._most_read = max(self._most_read, read)
        text = request.join_text()
        too_few = await _is_too_few(read, text)
        if too_few or read in self._cut_sizes or await _fills_a_window(request.model, read, text):
            async with self._testing:
                if await self._was_cut(request, text, read, too_few):
                    self._cut_sizes.add(read)
                    raise PromptCut(request.model, self._most_read)

    async def _was_cut(self, request: ModelRequest, text: str, read: int, too_few: bool) -> bool:
        """Settle a doubtful count, from what is known of the server or else by a test."""
        if self._cut_sizes:
            return True
        if self._miscounts:
            return _is_window_size(read) and await self._stops_counting(request, text)
        if (too_few and _is_window_size(read)) or await self._stops_counting(request, text):
            return True
        self._miscounts = too_few
        return False

    async def _stops_counting(self, request: ModelRequest, text: str) -> bool:
        """Whether two ever longer prompts get the same count, which a short one does not get."""
        try:
            longer = await self._count(request, text, _PADDING_IDS)
            longest = await self._count(request, text, 2 * _PADDING_IDS)
        except PromptTooLong:
            return False  # A server that refuses long prompts does not cut them.
        if abs(longest - longer) >= _PADDING_IDS:
            return False
        self._most_read = max(self._most_read, longest)
        last_line = text.rpartition("\n")[2][-_SMALLEST_CUT:]
        return await self._count(request, last_line, 1) < longest

    async def _count(self, request: ModelRequest, text: str, ids: int) -> int:
        """Return the server's count of `text` after some random ids, which no cache can hold."""
        padding = " ".join(uuid.uuid4().hex for _ in range(ids))
        messages = [{"role": "user", "content": f"{padding}\n{text}"}]
        probe = ModelRequest(request.stage, request.model, "", messages, max_tokens=16)
        return (await self._send(probe)).tokens.prompt_tokens


async def _is_too_few(tokens: int, text: str) -> bool:
    """Whether `text` has more tokens than this, by any usual way to count them."""
    if tokens >= 0.9 * len(text) / 4:
        return False
    _, pieces = await asyncio.to_thread(_PIECE.subn, "", text)
    return tokens < 0.9 * pieces


async def _fills_a_window(model: str, tokens: int, text: str) -> bool:
    """Whether the count is just the size of a window, as it is when a little was cut off."""
    is_round = _is_window_size(tokens) or (tokens >= 4000 and tokens % 1000 in (0, 999))
    if not is_round or tokens > len(text.encode(errors="replace")):
        return False
    return await asyncio.to_thread(find_listed_window, model) is None


def _is_window_size(tokens: int) -> bool:
    """Whether this is a usual window or half of one, give or take the tokens that servers keep."""
    return (tokens + 1) % 1024 <= 4
