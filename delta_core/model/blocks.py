"""What every adapter does to content blocks, on their way to a model and back."""

import json
from dataclasses import replace
from typing import Any

from delta_core.base.prompts import prompt
from delta_core.base.text import replace_surrogates
from delta_core.model.base import (
    Block,
    Message,
    ModelRequest,
    Reply,
    is_thought,
    list_all_blocks,
    list_blocks,
)
from delta_core.model.errors import Transient

CACHE_MARK: Block = {"cache_control": {"type": "ephemeral"}}
TAGGED_THOUGHT = "think tags"
"""The `field` of a thought that came between `<think>` tags at the start of the text."""
_MESSAGE_MARKS = 3  # The API takes four, and the system prompt has one.


def ask_for_shape(system: str, schema: dict[str, Any]) -> str:
    """Return a system prompt that also asks for JSON of this schema."""
    text = json.dumps(schema, separators=(",", ":"))
    return f"{system}\n\n{prompt('model/json_shape', schema=text)}".lstrip()


def add_cache_marks(messages: list[Message], request: ModelRequest) -> list[Message]:
    """Return the messages with marks where Claude should cache them.

    A growing history is marked at its end, and at the end of the request before this one. The API
    looks back only 20 blocks from a mark, and one turn of parallel calls can add more.
    """
    marked = list(messages)
    if request.shared_blocks:
        marked[0] = _mark_block(marked[0], request.shared_blocks - 1)
    if request.growing:
        ends = [len(marked) - 1]
        replies = [index for index, message in enumerate(marked) if message["role"] == "assistant"]
        if replies and replies[-1]:
            ends.append(replies[-1] - 1)
        marks_used = sum("cache_control" in block for block in list_all_blocks(marked))
        for index in ends[: max(0, _MESSAGE_MARKS - marks_used)]:
            marked[index] = _mark_block(marked[index], -1)
    return marked


def _mark_block(message: Message, index: int) -> Message:
    blocks = list(list_blocks(message))
    if not is_thought(blocks[index]):
        blocks[index] = blocks[index] | CACHE_MARK
    return {**message, "content": blocks}


def separate_thinking(reply: Reply, model: str) -> Reply:
    """Return the reply with text in leading `<think>` tags as a thought, so that it is no answer.

    Local servers leave a model's reasoning in the text unless they are told how to parse it.
    """
    texts = [block for block in reply.content if block["type"] == "text"]
    if not texts or not texts[0]["text"].lstrip().startswith("<think>"):
        return reply
    thought, _, answer = reply.text.lstrip().removeprefix("<think>").partition("</think>")
    tagged = {"type": "thinking", "thinking": thought, "origin": model, "field": TAGGED_THOUGHT}
    blocks = [*filter(is_thought, reply.content), tagged]
    if answer.strip():
        blocks.append({**texts[0], "text": answer.lstrip()})
    blocks += [block for block in reply.content if block["type"] == "tool_use"]
    return replace(reply, content=blocks)


def mend_text(text: str) -> str:
    """Rejoin surrogate pairs that a stream split between two pieces, and replace lone halves."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def build_tool_call(call_id: Any, name: Any, arguments: Any, stop_reason: str) -> Block:
    """Return a `tool_use` block. `arguments` is JSON text, or what such text was parsed into.

    A broken call raises `Transient` if it would be run. In a reply that was cut off, it is kept
    with no input.
    """
    try:
        given = json.loads(mend_text(arguments)) if isinstance(arguments, str) else arguments
        # Writing it out again finds the NaNs and lone surrogates that no API takes back.
        text = json.dumps(given, ensure_ascii=False, allow_nan=False)
        given = json.loads(replace_surrogates(text))
    except (ValueError, RecursionError):
        given = None
    whole = isinstance(given, dict) and isinstance(call_id, str) and isinstance(name, str)
    if not whole and stop_reason == "tool_use":
        raise Transient("A tool call in the reply was garbled")
    return {"type": "tool_use", "id": call_id, "name": name, "input": given if whole else {}}
