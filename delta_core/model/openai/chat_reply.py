"""Puts a `Reply` together from the chunks of a chat completion.

The SDK's own helper can't: it needs an `index` on every tool call, which Gemini leaves out, and it
raises on a reply that was cut off.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from delta_core.base.text import replace_surrogates
from delta_core.model.base import Block, ModelRequest, Reply, make_text_block
from delta_core.model.blocks import build_tool_call, mend_text
from delta_core.model.errors import Transient
from delta_core.model.openai import common

REASONING_FIELDS = ("reasoning_content", "reasoning")
LISTED_THOUGHT = "content list"
"""The `field` of a thought that came as a part of `content`."""
_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}
_DETAIL_TEXTS = {"reasoning.text": "text", "reasoning.summary": "summary"}
"""The kinds of `reasoning_details` that are streamed in pieces, and the field with the piece."""


@dataclass
class _Call:
    """A tool call so far. Servers may leave out any of `index`, `id` and `extra_content`."""

    index: int | None
    id: str
    name: str | None = None
    arguments: Any = ""
    extra_content: Any = None

    def is_followed_by(self, call_id: str | None, name: str | None) -> bool:
        """Whether a piece at this call's index starts another call: by its id, or a second name.

        Some servers leave the index out, or always give 0.
        """
        if call_id:
            return call_id != self.id
        return bool(self.name and name)


def _make_thought(text: str, model: str, field: str) -> Block:
    """Return a block of reasoning, which goes back only to `model`, in the same `field`."""
    return {"type": "thinking", "thinking": text, "origin": model, "field": field}


class ChatReply:
    """Collects the chunks of one reply, and passes its text to the request's listeners."""

    def __init__(self, request: ModelRequest) -> None:
        self._request = request
        self._texts: dict[str, str] = defaultdict(str)
        self._calls: list[_Call] = []
        self._reasoning_details: list[dict[str, Any]] = []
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
        """End a JSON answer whose text keeps repeating, and return whether it has been ended."""
        if is_looping := common.is_looping(self._request, self._texts.get("content", "")):
            self._finish_reason = "repetition"
        return is_looping

    def build(self) -> Reply:
        """Return the finished reply. Raises `Transient` if the stream was cut short or garbled."""
        stop_reason, model = self._choose_stop_reason(), self._request.model
        texts = {name: mend_text(text) for name, text in self._texts.items()}
        blocks: list[Block] = []
        for name in (*REASONING_FIELDS, LISTED_THOUGHT):
            if name in texts:
                blocks.append(_make_thought(texts[name], model, name))
        if details := self._reasoning_details:
            thought = _make_thought("", model, "reasoning_details")
            blocks.append({**thought, "extra_content": details})
        if texts.get("content", "").strip():
            blocks.append(make_text_block(texts["content"]))
        blocks += self._build_calls(stop_reason)
        filtered = "content_filter" if self._finish_reason == "content_filter" else ""
        tokens = common.count_tokens(self._usage, "prompt_tokens", "completion_tokens")
        return Reply(blocks, stop_reason, tokens, texts.get("refusal", filtered))

    def _add_delta(self, delta: dict[str, Any]) -> None:
        # Some servers send the same reasoning under both names.
        reasoning = next(filter(delta.get, REASONING_FIELDS), REASONING_FIELDS[0])
        self._add_text(reasoning, delta.get(reasoning))
        self._add_text("content", delta.get("content"))
        self._add_text("refusal", delta.get("refusal"))
        for detail in delta.get("reasoning_details") or ():
            self._extend_reasoning_details(detail)
        for part in delta.get("tool_calls") or ():
            self._extend_call(part)

    def _add_text(self, field: str, piece: Any) -> None:
        """Add to the text of a field. Mistral sends `content` as a list of text and thinking."""
        match piece:
            case str() if piece:
                self._texts[field] += piece
                if field == "content":
                    self._request.on_text(replace_surrogates(piece))
                elif field != "refusal":
                    self._request.on_thought(replace_surrogates(piece))
            case list():
                for part in piece:
                    self._add_text(field, part)
            case {"type": "text", "text": text}:
                self._add_text(field, text)
            case {"type": "thinking", "thinking": thought}:
                self._add_text(LISTED_THOUGHT, thought)

    def _extend_reasoning_details(self, detail: dict[str, Any]) -> None:
        """Collect OpenRouter's signed reasoning. A signature holds only for the joined text."""
        last = self._reasoning_details[-1] if self._reasoning_details else {}
        field = _DETAIL_TEXTS.get(detail.get("type", ""))
        continues = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if field and continues and not last.get("signature"):
            text = (last.get(field) or "") + (detail.get(field) or "")
            last.update({key: value for key, value in detail.items() if value})
            last[field] = text
        else:
            self._reasoning_details.append(dict(detail))

    def _extend_call(self, part: dict[str, Any]) -> None:
        function, index, call_id = part.get("function") or {}, part.get("index"), part.get("id")
        call = next((call for call in reversed(self._calls) if call.index == index), None)
        if call is None or call.is_followed_by(call_id, function.get("name")):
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
        ids = common.CallIds(self._request)
        blocks = []
        for call in self._calls:
            call_id = ids.choose(call.id)
            block = build_tool_call(call_id, call.name, call.arguments or {}, stop_reason)
            if call.extra_content:
                block |= {"origin": self._request.model, "extra_content": call.extra_content}
            blocks.append(block)
        return blocks
