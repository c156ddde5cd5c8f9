"""Turns a message of the Messages API into a `Reply`."""

from collections.abc import Mapping
from typing import Any

from delta_core.base.schema.tokens import Tokens
from delta_core.model.base import Block, Reply
from delta_core.model.blocks import build_tool_call, mend_text
from delta_core.model.errors import Transient


def build_reply(message: Any, arguments: Mapping[int, str]) -> Reply:
    """Return the reply in a message's JSON. Raises `Transient` if the message is not whole.

    `arguments` holds the streamed text of each tool call's input, by the index of its block.
    """
    match message:
        case {"content": list(content), "stop_reason": str(stop_reason)}:
            blocks = [
                _clean_block(block, arguments.get(index, ""), stop_reason)
                for index, block in enumerate(content)
            ]
        case _:
            raise Transient("The reply ended early")
    usage, details = message.get("usage") or {}, message.get("stop_details") or {}
    tokens = Tokens(
        input_tokens=usage.get("input_tokens") or 0,
        output_tokens=usage.get("output_tokens") or 0,
        cache_read_tokens=usage.get("cache_read_input_tokens") or 0,
        cache_write_tokens=usage.get("cache_creation_input_tokens") or 0,
    )
    refusal = ": ".join(filter(None, (details.get("category"), details.get("explanation"))))
    # The API sends blank text blocks at times, but doesn't take them back.
    kept = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
    return Reply(kept, stop_reason, tokens, refusal)


def _clean_block(block: Any, arguments: str, stop_reason: str) -> Block:
    """Keep only the fields that every endpoint takes back."""
    match block:
        case {"type": "text"}:
            return {"type": "text", "text": mend_text(block.get("text") or "")}
        case {"type": "thinking"}:
            thought, signature = block.get("thinking") or "", block.get("signature") or ""
            return {"type": "thinking", "thinking": mend_text(thought), "signature": signature}
        case {"type": "tool_use"}:
            given = arguments.strip() or block.get("input") or {}
            return build_tool_call(block.get("id"), block.get("name"), given, stop_reason)
        case {"type": str()}:
            return dict(block)
    raise Transient("The reply was garbled")
