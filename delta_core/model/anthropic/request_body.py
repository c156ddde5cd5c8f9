"""Turns a request into the body that is sent. Importing this imports the SDK."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

from anthropic import transform_schema
from pydantic import BaseModel

from delta_core.base.secrets import redact
from delta_core.base.text import replace_surrogates
from delta_core.model.anthropic.feature_fallback import Dialect
from delta_core.model.base import Block, Message, ModelRequest, is_thought
from delta_core.model.prices import thinks_adaptively
from delta_core.prompts import prompt

_AGENT_STAGES = ("answer", "plan", "execute")
_MARK = {"cache_control": {"type": "ephemeral"}}
_MESSAGE_MARKS = 3  # The API takes four, and the system prompt has one.


def body_of(request: ModelRequest, dialect: Dialect, *, enforces_schemas: bool) -> dict[str, Any]:
    """`enforces_schemas` is false for an endpoint that might ignore one without saying so."""
    caching = "caching" not in dialect.without
    modern = thinks_adaptively(request.model)
    body: dict[str, Any] = {
        "model": request.model,
        "max_tokens": min(request.max_tokens, dialect.max_tokens or request.max_tokens),
        "stream": True,
    }
    system, output = request.system, {}
    if request.schema:
        schema = _schema(request.schema)
        if "structured output" not in dialect.without:
            output["format"] = {"type": "json_schema", "schema": schema}
        if not (output and enforces_schemas):
            system = f"{system}\n\n{prompt('json_shape', schema=json.dumps(schema))}".lstrip()
    if system.strip():
        body["system"] = [{"type": "text", "text": system, **_MARK}] if caching else system
    if request.tools:
        body["tools"] = list(request.tools)
        if request.forbid_tools:
            body["tool_choice"] = {"type": "none"}
    effort = request.effort if modern and "effort" not in dialect.without else None
    if output or effort:
        body["output_config"] = {**output, "effort": effort} if effort else output
    # Compaction resends the agent's history, and reads it from the cache only if this matches.
    as_agent = request.stage in _AGENT_STAGES or (request.stage == "compact" and request.tools)
    if as_agent and modern and "thinking" not in dialect.without:
        body["thinking"] = {"type": "adaptive", "display": "summarized"}
    messages = list(request.messages)
    if dialect.stale_thoughts or not caching:
        messages = [kept for message in messages if (kept := _plainer(message, dialect))["content"]]
    body["messages"] = _cached(messages) if caching and request.growing else messages
    return body


def encoded(body: dict[str, Any]) -> bytes:
    """One pass of the C encoder, where the SDK would walk the whole history in Python."""
    text = redact(json.dumps(body, ensure_ascii=False, separators=(",", ":")))
    try:
        return text.encode()
    except UnicodeEncodeError:
        return replace_surrogates(text).encode()


@cache
def _schema(shape: type[BaseModel]) -> dict[str, Any]:
    return transform_schema(shape)


def _blocks(message: Message) -> Sequence[Block]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _plainer(message: Message, dialect: Dialect) -> Message:
    if isinstance(message["content"], str):
        return message
    unwanted = _MARK if "caching" in dialect.without else {}
    content = [
        {key: value for key, value in block.items() if key not in unwanted}
        for block in message["content"]
        if not is_thought(block)
        or (block.get("signature") or block.get("data", "")) not in dialect.stale_thoughts
    ]
    return {**message, "content": content}


def _cached(messages: list[Message]) -> list[Message]:
    """Marks the end of the history, and the end of the request before this one.

    The API looks back only 20 blocks from a mark, and one turn of parallel calls can add more.
    """
    spare = _MESSAGE_MARKS - sum("cache_control" in b for m in messages for b in _blocks(m))
    replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    ends = [len(messages) - 1, *(index - 1 for index in replies[-1:] if index)]
    for index in ends[: max(0, spare)]:
        *earlier, last = _blocks(messages[index])
        if not is_thought(last):
            messages[index] = {**messages[index], "content": [*earlier, {**last, **_MARK}]}
    return messages
