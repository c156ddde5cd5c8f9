"""Turns a request into the body that is sent. Importing this imports the SDK."""

from copy import deepcopy
from functools import lru_cache
from typing import Any

from anthropic import transform_schema
from pydantic import BaseModel

from delta_core.model.base import Block, Message, ModelRequest, is_thought, list_all_blocks
from delta_core.model.blocks import CACHE_MARK, add_cache_marks, ask_for_shape
from delta_core.model.feature_fallback import EndpointLimits, Features
from delta_core.model.prices import thinks_adaptively
from delta_core.model.structured import describe_shape

_AGENT_STAGES = ("answer", "plan", "execute")


def build_body(
    request: ModelRequest, limits: EndpointLimits, *, enforces_schemas: bool
) -> dict[str, Any]:
    """Build the JSON body of a Messages request, leaving out what `limits` rules out.

    `enforces_schemas` is false for an endpoint that might silently ignore an output schema. The
    schema then goes into the system prompt too.
    """
    caching = "caching" not in limits.without
    is_adaptive = thinks_adaptively(request.model)
    body: dict[str, Any] = {"model": request.model, "max_tokens": limits.cap(request.max_tokens)}
    system = request.system
    output: dict[str, Any] = {}
    if request.schema:
        schema = _convert_schema(request.schema)
        if "structured output" not in limits.without:
            output["format"] = {"type": "json_schema", "schema": schema}
        if not (output and enforces_schemas):
            system = ask_for_shape(system, schema)
    if system.strip():
        body["system"] = [{"type": "text", "text": system, **CACHE_MARK}] if caching else system
    if request.tools:
        # Otherwise each argument is held back until it is whole, and a long file is a stall.
        eager = {} if "eager streaming" in limits.without else {"eager_input_streaming": True}
        body["tools"] = [tool | eager for tool in request.tools]
    if request.effort and (is_adaptive or request.is_review) and "effort" not in limits.without:
        output["effort"] = request.effort
    if output:
        body["output_config"] = output
    # Compaction resends the agent's history, and reads it from the cache only if this matches.
    as_agent = request.stage in _AGENT_STAGES or (request.stage == "compact" and request.tools)
    if as_agent and is_adaptive and "thinking" not in limits.without:
        body["thinking"] = {"type": "adaptive", "display": "summarized"}
    stripped = (_strip_unsupported(message, limits) for message in request.messages)
    messages = [message for message in stripped if message["content"]]
    body["messages"] = add_cache_marks(messages, request) if caching else messages
    return body


def list_features(body: dict[str, Any]) -> Features:
    """Return what `body` uses that an endpoint may not take."""
    blocks = list_all_blocks(body["messages"])
    has_cache_marks = any("cache_control" in block for block in blocks)
    output = body.get("output_config", {})
    used = {
        "caching": has_cache_marks or isinstance(body.get("system"), list),
        "eager streaming": any("eager_input_streaming" in tool for tool in body.get("tools", ())),
        "effort": "effort" in output,
        "thinking": "thinking" in body,
        "structured output": "format" in output,
    }
    thoughts = frozenset(_read_signature(block) for block in blocks if is_thought(block))
    return Features.select(used, body["max_tokens"], thoughts)


@lru_cache(maxsize=32)
def _convert_schema(shape: type[BaseModel]) -> dict[str, Any]:
    return transform_schema(deepcopy(describe_shape(shape)))


def _read_signature(thought: Block) -> str:
    return str(thought.get("signature") or thought.get("data", ""))


def _strip_unsupported(message: Message, limits: EndpointLimits) -> Message:
    """Remove other providers' parts, and the cache marks and thinking that were rejected."""
    if isinstance(message["content"], str):
        return message
    unwanted_keys = {"origin", "extra_content"}
    if "caching" in limits.without:
        unwanted_keys.add("cache_control")
    content = []
    for block in message["content"]:
        if is_thought(block):
            is_foreign = "origin" in block
            if is_foreign or _read_signature(block) in limits.stale_thoughts:
                continue
        content.append({key: value for key, value in block.items() if key not in unwanted_keys})
    return {**message, "content": content}
