"""Puts a reply together from the events of its stream, in time linear in its size."""

import json
from collections import defaultdict
from typing import Any

from delta_core.base.text import replace_surrogates
from delta_core.model.anthropic.errors import Transient
from delta_core.model.base import Block, ModelRequest, Reply
from delta_core.schema.tokens import Tokens

_USAGE = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cache_read_input_tokens": "cache_read_tokens",
    "cache_creation_input_tokens": "cache_write_tokens",
}
_PIECES = ("text", "thinking", "signature", "partial_json")


class StreamReader:
    """Collects the events of one streamed reply, and passes its text to the request's listeners."""

    def __init__(self, request: ModelRequest) -> None:
        self.stop_reason: str | None = None
        self._refusal = ""
        self._listeners = {"text": request.on_text, "thinking": request.on_thought}
        self._on_start = request.on_start
        self._blocks: dict[int, Block] = {}
        self._pieces: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._usage: dict[str, int] = {}

    def add(self, event: Any) -> None:
        """Take one event. Event types and fields that Delta does not know are ignored."""
        match event:
            case {"type": "content_block_delta", "index": int(index), "delta": dict(delta)}:
                self._extend_block(index, delta)
            case {"type": "content_block_start", "index": int(index), "content_block": dict(block)}:
                self._start_block(index, block)
            case {"type": "message_start", "message": dict(message)}:
                self._on_start()
                self._record_usage(message.get("usage"))
            case {"type": "message_delta", "delta": dict(delta)}:
                self.stop_reason = delta.get("stop_reason") or self.stop_reason
                details = delta.get("stop_details") or {}
                words = (details.get("category"), details.get("explanation"))
                self._refusal = ": ".join(filter(None, words))
                self._record_usage(event.get("usage"))
            case {"type": "message", "content": list(content)}:
                # Some gateways answer with the whole message, though a stream was asked for.
                self._on_start()
                for index, block in enumerate(content):
                    self.add(
                        {"type": "content_block_start", "index": index, "content_block": block}
                    )
                self.stop_reason = event.get("stop_reason")
                self._record_usage(event.get("usage"))

    def reply(self) -> Reply:
        """Return the finished reply. Raises `Transient` if the stream was cut short or garbled."""
        if not self.stop_reason:
            raise Transient("The reply ended early")
        if self._pieces.keys() - self._blocks.keys():
            raise Transient("Part of the reply was lost")
        blocks = [self._finish_block(index) for index in sorted(self._blocks)]
        # The API sends blank text blocks at times, but doesn't take them back.
        content = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
        return Reply(content, self.stop_reason, Tokens(**self._usage), self._refusal)

    def _start_block(self, index: int, block: Block) -> None:
        if index in self._blocks or "type" not in block:
            raise Transient("The reply was garbled")
        self._blocks[index] = block
        self._extend_block(index, block)

    def _extend_block(self, index: int, delta: dict[str, Any]) -> None:
        for name in _PIECES:
            if (piece := delta.get(name)) and isinstance(piece, str):
                self._pieces[index][name].append(piece)
                if listener := self._listeners.get(name):
                    listener(replace_surrogates(piece))

    def _record_usage(self, usage: Any) -> None:
        for theirs, ours in _USAGE.items() if isinstance(usage, dict) else ():
            if isinstance(number := usage.get(theirs), int) and number > 0:
                self._usage[ours] = number

    def _finish_block(self, index: int) -> Block:
        block, pieces = self._blocks[index], self._pieces[index]
        text, thinking, signature, arguments = (_join_pieces(pieces[name]) for name in _PIECES)
        match block["type"]:
            case "text":
                return {"type": "text", "text": text}
            case "thinking":
                return {"type": "thinking", "thinking": thinking, "signature": signature}
            case "tool_use":
                return self._finish_tool_call(block, arguments)
        return block

    def _finish_tool_call(self, block: Block, arguments: str) -> Block:
        try:
            given = json.loads(arguments) if arguments.strip() else block.get("input") or {}
            given = json.loads(
                replace_surrogates(json.dumps(given, ensure_ascii=False, allow_nan=False))
            )
        except (ValueError, RecursionError):
            given = None
        call_id, name = block.get("id"), block.get("name")
        whole = isinstance(given, dict) and isinstance(call_id, str) and isinstance(name, str)
        if not whole and self.stop_reason == "tool_use":
            raise Transient("A tool call in the reply was garbled")
        return {"type": "tool_use", "id": call_id, "name": name, "input": given if whole else {}}


def _join_pieces(pieces: list[str]) -> str:
    # Going through UTF-16 mends a surrogate pair that was split between two pieces.
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
