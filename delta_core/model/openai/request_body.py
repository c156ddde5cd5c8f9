"""Turns a request into the body of a chat completion. Importing this imports the SDK."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from delta_core.base.prompts import prompt
from delta_core.model.base import Block, Message, ModelRequest, list_blocks
from delta_core.model.feature_fallback import EndpointLimits, Features
from delta_core.model.openai.reply import LONGEST_CALL_ID, REASONING_FIELDS
from delta_core.model.openai.strict_schema import make_strict_schema

_TAKES_EFFORT = re.compile(r"\b(gpt-[5-9]|gpt-oss|o[1-9]\b|gemini-(2\.5|[3-9]))")
# Gemini rejects a call with no signature. It documents this value for calls that it did not make.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def build_body(
    request: ModelRequest, limits: EndpointLimits, *, enforces_schemas: bool
) -> dict[str, Any]:
    """Build the JSON body of a chat completion, leaving out what `limits` rules out.

    `enforces_schemas` is false for an endpoint that might silently ignore an output schema. The
    schema then goes into the system prompt too.
    """
    without = limits.without
    limit_field = "max_tokens" if "max_completion_tokens" in without else "max_completion_tokens"
    body: dict[str, Any] = {"model": request.model, limit_field: limits.cap(request.max_tokens)}
    if "usage reports" not in without:
        body["stream_options"] = {"include_usage": True}
    system = request.system
    if request.schema:
        schema = make_strict_schema(request.schema)
        if "structured output" not in without:
            form = {"name": "reply", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": form}
        if not ("response_format" in body and enforces_schemas):
            system = f"{system}\n\n{prompt('model/json_shape', schema=json.dumps(schema))}".lstrip()
    takes_effort = request.is_review or _TAKES_EFFORT.search(request.model)
    if request.tools:
        body["tools"] = [_convert_tool(tool) for tool in request.tools]
        if request.forbid_tools:
            body["tool_choice"] = "none"
        # Recent GPT models reject an effort beside tools, and the newest also their default one.
        if "reasoning with tools" in without:
            body["reasoning_effort"] = "none"
    elif request.effort and takes_effort and "effort" not in without:
        body["reasoning_effort"] = request.effort
    messages = [{"role": "system", "content": system}] if system.strip() else []
    for message in request.messages:
        blocks = list_blocks(message)
        if message["role"] == "assistant":
            messages += _convert_reply(blocks, request.model, "thinking" not in without)
        else:
            messages += _convert_user_turn(blocks)
    return {**body, "messages": messages}


def list_features(body: dict[str, Any]) -> Features:
    """Return what `body` uses that an endpoint may not take."""
    used = {
        "effort": "reasoning_effort" in body and "tools" not in body,
        "max_completion_tokens": "max_completion_tokens" in body,
        "reasoning with tools": "tools" in body and "reasoning_effort" not in body,
        "structured output": "response_format" in body,
        "thinking": any(name in m for m in body["messages"] for name in REASONING_FIELDS),
        "usage reports": "stream_options" in body,
    }
    names = frozenset(name for name, present in used.items() if present)
    return Features(names, body.get("max_completion_tokens") or body["max_tokens"])


def _convert_tool(tool: dict[str, Any]) -> dict[str, Any]:
    # OpenAI rejects an object that has no `properties`.
    parameters = {"properties": {}, **tool["input_schema"]}
    described = {key: tool[key] for key in ("name", "description") if key in tool}
    return {"type": "function", "function": {**described, "parameters": parameters}}


def _convert_user_turn(blocks: Sequence[Block]) -> Iterator[Message]:
    """Yield a message for each tool result, and then one for whatever else the turn holds."""
    for block in blocks:
        if block["type"] == "tool_result":
            call_id = block["tool_use_id"][-LONGEST_CALL_ID:]
            yield {"role": "tool", "tool_call_id": call_id, "content": block["content"]}
    if any(block["type"] == "image" for block in blocks):
        parts = [_convert_part(block) for block in blocks if block["type"] != "tool_result"]
        yield {"role": "user", "content": parts}
    elif text := _join_text(blocks):
        # Some local servers' templates take only a plain string.
        yield {"role": "user", "content": text}


def _convert_part(block: Block) -> dict[str, Any]:
    if block["type"] != "image":
        return {"type": "text", "text": block["text"]}
    url = f"data:{block['source']['media_type']};base64,{block['source']['data']}"
    return {"type": "image_url", "image_url": {"url": url}}


def _convert_reply(blocks: Sequence[Block], model: str, with_thoughts: bool) -> Iterator[Message]:
    """Yield an earlier reply, unless it holds only thinking. A model gets back only its own."""
    text = _join_text(blocks)
    calls = [_convert_call(block, model) for block in blocks if block["type"] == "tool_use"]
    if not calls:
        if text:
            yield {"role": "assistant", "content": text}
        return
    if "gemini" in model.lower():
        calls[0].setdefault("extra_content", _NO_SIGNATURE)
    # DeepSeek and others reject a turn with tool calls that comes back without its reasoning.
    thoughts = {
        block["field"]: block["thinking"]
        for block in blocks
        if with_thoughts and block["type"] == "thinking" and block.get("origin") == model
    }
    yield {"role": "assistant", "content": text or None, "tool_calls": calls, **thoughts}


def _convert_call(block: Block, model: str) -> dict[str, Any]:
    function = {"name": block["name"], "arguments": json.dumps(block["input"], ensure_ascii=False)}
    call = {"id": block["id"][-LONGEST_CALL_ID:], "type": "function", "function": function}
    if block.get("origin") == model:
        call["extra_content"] = block["extra_content"]
    return call


def _join_text(blocks: Sequence[Block]) -> str:
    return "\n\n".join(block["text"] for block in blocks if block["type"] == "text")
