"""Puts a `Reply` together from the chunks of a chat completion.

The SDK's own helper can't: it needs an `index` on every tool call, which Gemini leaves out, and it
raises on a reply that was cut off.
"""

import re
import uuid
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from delta_core.base.schema.tokens import Tokens
from delta_core.base.text import replace_surrogates
from delta_core.model.base import Block, ModelRequest, Reply, list_blocks, make_text_block
from delta_core.model.errors import Transient
from delta_core.model.reply_blocks import build_tool_call, mend_text

LONGEST_CALL_ID = 40
REASONING_FIELDS = ("reasoning_content", "reasoning")
_PORTABLE_ID = re.compile(rf"[a-zA-Z0-9_-]{{1,{LONGEST_CALL_ID}}}")
_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}
_REPEATED_CHARACTERS = 1200
_LONGEST_PERIOD = 1000


@dataclass
class _Call:
    """A tool call so far. Servers may leave out any of `index`, `id` and `extra_content`."""

    index: int | None
    id: str
    name: str | None = None
    arguments: Any = ""
    extra_content: Any = None


class ReplyBuilder:
    """Collects the chunks of one reply, and passes its text to the request's listeners."""

    def __init__(self, request: ModelRequest) -> None:
        self._request = request
        self._texts: dict[str, str] = defaultdict(str)
        self._calls: list[_Call] = []
        self._finish_reason: str | None = None
        self._usage: dict[str, Any] = {}

    def add(self, chunk: Any) -> None:
        """Take one chunk, or a whole completion. Fields that Delta does not know are ignored."""
        match chunk:
            case {"usage": dict(usage)}:
                self._usage = usage
        match chunk:
            case {"choices": [dict(choice), *_]}:
                self._finish_reason = choice.get("finish_reason") or self._finish_reason
                self._add_delta(choice.get("delta") or choice.get("message") or {})

    def stop_if_looping(self) -> bool:
        """End a JSON answer whose text keeps repeating, and return whether it has been ended.

        A small model that is held to a schema can do that until its window is full.
        """
        text = self._texts.get("content", "")
        if not self._request.schema or len(text) <= _REPEATED_CHARACTERS:
            return False
        recent = text[-(_REPEATED_CHARACTERS + _LONGEST_PERIOD) :]
        if is_looping := recent[-_REPEATED_CHARACTERS:] in recent[:-1]:
            self._finish_reason = "repetition"
        return is_looping

    def build(self) -> Reply:
        """Return the finished reply. Raises `Transient` if the stream was cut short or garbled."""
        stop_reason, model = self._choose_stop_reason(), self._request.model
        texts = {name: mend_text(text) for name, text in self._texts.items()}
        blocks = [
            {"type": "thinking", "thinking": texts[name], "origin": model, "field": name}
            for name in REASONING_FIELDS
            if name in texts
        ]
        if texts.get("content", "").strip():
            blocks.append(make_text_block(texts["content"]))
        blocks += self._build_calls(stop_reason)
        filtered = "content_filter" if self._finish_reason == "content_filter" else ""
        return Reply(blocks, stop_reason, self._count_tokens(), texts.get("refusal", filtered))

    def _add_delta(self, delta: dict[str, Any]) -> None:
        # Some servers send the same reasoning under both names.
        reasoning = next(filter(delta.get, REASONING_FIELDS), REASONING_FIELDS[0])
        listeners = {reasoning: self._request.on_thought, "content": self._request.on_text}
        for name in (*listeners, "refusal"):
            if (piece := delta.get(name)) and isinstance(piece, str):
                self._texts[name] += piece
                if name in listeners:
                    listeners[name](replace_surrogates(piece))
        for part in delta.get("tool_calls") or ():
            self._extend_call(part)

    def _extend_call(self, part: dict[str, Any]) -> None:
        function, index, call_id = part.get("function") or {}, part.get("index"), part.get("id")
        call = next((call for call in reversed(self._calls) if call.index == index), None)
        # Where the index is missing or always 0, a new call shows by its id, or by a second name.
        if call is None or (call_id != call.id if call_id else call.name and function.get("name")):
            call = _Call(index, call_id or "")
            self._calls.append(call)
        call.name = call.name or function.get("name")
        call.extra_content = part.get("extra_content") or call.extra_content
        if piece := function.get("arguments"):
            call.arguments = call.arguments + piece if isinstance(piece, str) else piece

    def _choose_stop_reason(self) -> str:
        if self._finish_reason in (None, "error"):
            raise Transient("The reply ended early")
        if "refusal" in self._texts:
            return "refusal"
        # Gemini and some local servers finish with "stop" after tool calls too.
        if self._finish_reason in ("stop", "tool_calls"):
            return "tool_use" if self._calls else "end_turn"
        return _STOP_REASONS.get(self._finish_reason, self._finish_reason)

    def _build_calls(self, stop_reason: str) -> list[Block]:
        """Return the calls' blocks, each with an id that is new and that every provider takes."""
        history = (block for message in self._request.messages for block in list_blocks(message))
        taken = {block["id"] for block in history if block["type"] == "tool_use"}
        blocks = []
        for call in self._calls:
            usable = _PORTABLE_ID.fullmatch(str(call.id)) and call.id not in taken
            call_id = str(call.id) if usable else f"call_{uuid.uuid4().hex}"
            taken.add(call_id)
            block = build_tool_call(call_id, call.name, call.arguments or {}, stop_reason)
            if call.extra_content:
                block |= {"origin": self._request.model, "extra_content": call.extra_content}
            blocks.append(block)
        return blocks

    def _count_tokens(self) -> Tokens:
        usage, details = self._usage, self._usage.get("prompt_tokens_details") or {}
        prompt = usage.get("prompt_tokens") or 0
        read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
        # Gemini bills thinking as output, but counts it only in the total.
        output = max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - prompt)
        if read > prompt:  # Some gateways leave the cached part out of the prompt's count.
            prompt += read
        return Tokens(
            input_tokens=max(0, prompt - read - written),
            output_tokens=output,
            cache_read_tokens=read,
            cache_write_tokens=written,
        )
