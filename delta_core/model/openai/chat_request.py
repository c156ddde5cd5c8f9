"""Turns a request into the body of a chat completion. Importing this imports the SDK."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from delta_core.model.base import Block, Message, ModelRequest, list_blocks, make_text_block
from delta_core.model.blocks import CACHE_MARK, TAGGED_THOUGHT, add_cache_marks, ask_for_shape
from delta_core.model.feature_fallback import EndpointLimits, Features
from delta_core.model.openai import common
from delta_core.model.openai.chat_reply import LISTED_THOUGHT, REASONING_FIELDS

_REJECTS_MAX_TOKENS = re.compile(r"\b(gpt-[5-9]|o[1-9]\b)")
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
    body: dict[str, Any] = {"model": request.model}
    body[_choose_limit_field(request.model, without)] = limits.cap(request.max_tokens)
    if "usage reports" not in without:
        body["stream_options"] = {"include_usage": True}
    system = request.system
    if request.schema:
        schema = common.make_strict_schema(request.schema)
        if "structured output" not in without:
            form = {"name": "reply", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": form}
        if not ("response_format" in body and enforces_schemas):
            system = ask_for_shape(system, schema)
    if request.tools:
        functions = map(common.describe_function, request.tools)
        body["tools"] = [{"type": "function", "function": function} for function in functions]
        # Recent GPT models take tools here only if they do not reason.
        if "reasoning with tools" in without:
            body["reasoning_effort"] = "none"
    elif common.takes_effort(request) and "effort" not in without:
        body["reasoning_effort"] = request.effort
    return {**body, "messages": _convert_history(request, system, without)}


def list_features(body: dict[str, Any]) -> Features:
    """Return what `body` uses that an endpoint may not take."""
    messages = body["messages"]
    replies = [message for message in messages if message["role"] == "assistant"]
    reasoning_fields = {*REASONING_FIELDS, "reasoning_details"}
    used = {
        "Chat Completions": True,
        "caching": any(map(_has_cache_mark, messages)),
        "effort": "reasoning_effort" in body and "tools" not in body,
        "max_completion_tokens": "max_completion_tokens" in body,
        "max_tokens": "max_tokens" in body,
        "reasoning with tools": "tools" in body and "reasoning_effort" not in body,
        "replies without reasoning": any("reasoning_content" not in reply for reply in replies),
        "structured output": "response_format" in body,
        "thinking": any(reply.keys() & reasoning_fields for reply in replies),
        "usage reports": "stream_options" in body,
    }
    return Features.select(used, body.get("max_completion_tokens") or body["max_tokens"])


def _choose_limit_field(model: str, without: frozenset[str]) -> str:
    """Prefer `max_tokens`, because local servers ignore the newer field without a word."""
    if "max_completion_tokens" in without:
        return "max_tokens"
    if "max_tokens" in without or _REJECTS_MAX_TOKENS.search(model):
        return "max_completion_tokens"
    return "max_tokens"


def _has_cache_mark(message: Message) -> bool:
    content = message["content"]
    return isinstance(content, list) and any("cache_control" in part for part in content)


def _convert_history(request: ModelRequest, system: str, without: frozenset[str]) -> list[Message]:
    # Other models are cached unasked. Claude, behind a gateway, only up to a mark.
    caching = "claude" in request.model.lower() and "caching" not in without
    messages: list[Message] = []
    if system.strip():
        content = _convert_content([make_text_block(system) | CACHE_MARK], caching)
        messages.append({"role": "system", "content": content})
    history = list(request.messages)
    if caching:
        history = add_cache_marks(history, request)
    for message in history:
        blocks = list_blocks(message)
        if message["role"] == "assistant":
            messages += _convert_reply(blocks, request.model, "thinking" not in without)
        else:
            messages += _convert_user_turn(blocks, caching)
    # DeepSeek wants this field on every earlier reply, also one that came without reasoning.
    replies = [message for message in messages if message["role"] == "assistant"]
    has_reasoning = any("reasoning_content" in reply for reply in replies)
    if has_reasoning or "replies without reasoning" in without:
        for reply in replies:
            reply.setdefault("reasoning_content", "")
    return messages


def _convert_user_turn(blocks: Sequence[Block], caching: bool) -> Iterator[Message]:
    """Yield a message for each tool result, and then one for whatever else the turn holds."""
    others = []
    for block in blocks:
        if block["type"] == "tool_result":
            call_id = block["tool_use_id"][-common.LONGEST_CALL_ID :]
            content = _convert_content([{**block, "text": block["content"]}], caching)
            yield {"role": "tool", "tool_call_id": call_id, "content": content}
        else:
            others.append(block)
    if content := _convert_content(others, caching):
        yield {"role": "user", "content": content}


def _convert_content(blocks: Sequence[Block], caching: bool) -> str | list[dict[str, Any]]:
    """Return a plain string where that will do, because some servers' templates take no other."""
    if not caching and all(block["type"] != "image" for block in blocks):
        return "\n\n".join(block["text"] for block in blocks)
    parts = []
    for block in blocks:
        if block["type"] == "image":
            part = {"type": "image_url", "image_url": {"url": common.make_image_url(block)}}
        else:
            part = make_text_block(block["text"])
        if caching and "cache_control" in block:
            part |= CACHE_MARK
        parts.append(part)
    return parts


def _convert_reply(blocks: Sequence[Block], model: str, with_thoughts: bool) -> Iterator[Message]:
    """Yield an earlier reply, unless it holds only thinking. A model gets back only its own."""
    text = "\n\n".join(block["text"] for block in blocks if block["type"] == "text")
    calls = [_convert_call(block, model) for block in blocks if block["type"] == "tool_use"]
    if not (text or calls):
        return
    reply: Message = {"role": "assistant", "content": text or None}
    if calls:
        reply["tool_calls"] = calls
        if "gemini" in model.lower():
            calls[0].setdefault("extra_content", _NO_SIGNATURE)
    for block in blocks:
        if with_thoughts and block["type"] == "thinking" and block.get("origin") == model:
            reply |= _convert_thought(block, text)
    yield reply


def _convert_thought(thought: Block, text: str) -> dict[str, Any]:
    """Return the field that gives a thought back in the form in which it came.

    `text` is the reply's answer, which some forms share a field with.
    """
    if thought["field"] == TAGGED_THOUGHT:
        return {"content": f"<think>{thought['thinking']}</think>{text}"}
    if thought["field"] == LISTED_THOUGHT:
        part = {"type": "thinking", "thinking": [make_text_block(thought["thinking"])]}
        return {"content": [part, make_text_block(text)] if text else [part]}
    return {thought["field"]: thought.get("extra_content", thought["thinking"])}


def _convert_call(block: Block, model: str) -> dict[str, Any]:
    call_id = block["id"][-common.LONGEST_CALL_ID :]
    call = {"id": call_id, "type": "function", "function": common.describe_call(block)}
    if block.get("origin") == model:
        call["extra_content"] = block["extra_content"]
    return call
