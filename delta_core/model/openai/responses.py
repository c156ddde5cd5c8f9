"""The Responses API: a request's body, and a `Reply` from the streamed events.

OpenAI is asked to store nothing. So a model's reasoning comes encrypted, and goes back to it with
each later request, beside the items that it led to.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from delta_core.base.text import replace_surrogates
from delta_core.model.base import Block, ModelRequest, Reply, list_blocks, make_text_block
from delta_core.model.blocks import ask_for_shape, build_tool_call, mend_text
from delta_core.model.errors import Transient
from delta_core.model.feature_fallback import EndpointLimits, Features
from delta_core.model.openai import common

Item = dict[str, Any]
_STOP_REASONS = {"max_output_tokens": "max_tokens", "content_filter": "refusal"}


class ResponseFailed(Exception):
    """The stream reported an error, in a form that the SDK does not raise."""

    def __init__(self, body: object) -> None:
        super().__init__("The response failed")
        self.body = body


def build_body(
    request: ModelRequest, limits: EndpointLimits, *, enforces_schemas: bool
) -> dict[str, Any]:
    """Build the JSON body of a request, leaving out what `limits` rules out.

    `enforces_schemas` is false for an endpoint that might silently ignore an output schema. The
    schema then goes into the system prompt too.
    """
    without = limits.without
    body: dict[str, Any] = {"model": request.model, "store": False}
    body["max_output_tokens"] = limits.cap(request.max_tokens)
    system = request.system
    if request.schema:
        schema = common.make_strict_schema(request.schema)
        if "structured output" not in without:
            form = {"type": "json_schema", "name": "reply", "strict": True, "schema": schema}
            body["text"] = {"format": form}
        if not ("text" in body and enforces_schemas):
            system = ask_for_shape(system, schema)
    if system.strip():
        body["instructions"] = system
    if request.tools:
        # Left to itself, the API would make every argument of a tool required.
        functions = map(common.describe_function, request.tools)
        body["tools"] = [{"type": "function", **each, "strict": False} for each in functions]
        if "encrypted reasoning" not in without:
            body["include"] = ["reasoning.encrypted_content"]
    if reasoning := _choose_reasoning(request, without):
        body["reasoning"] = reasoning
    return {**body, "input": _convert_history(request, limits)}


def list_features(body: dict[str, Any]) -> Features:
    """Return what `body` uses that an endpoint may not take."""
    reasoning = body.get("reasoning", {})
    used = {
        "Responses": True,
        "effort": "effort" in reasoning,
        "encrypted reasoning": "include" in body,
        "reasoning summaries": "summary" in reasoning,
        "structured output": "text" in body,
    }
    thoughts = frozenset(item["id"] for item in body["input"] if item["type"] == "reasoning")
    return Features.select(used, body["max_output_tokens"], thoughts)


def _choose_reasoning(request: ModelRequest, without: frozenset[str]) -> dict[str, Any]:
    reasoning: dict[str, Any] = {}
    if common.takes_effort(request) and "effort" not in without:
        reasoning["effort"] = request.effort
    # Summaries show the user what the agent is doing, and keep a long thought from being a stall.
    is_shown = request.tools and common.REASONING_MODEL.search(request.model)
    if is_shown and "reasoning summaries" not in without:
        reasoning["summary"] = "auto"
    return reasoning


def _name_origin(request: ModelRequest) -> str:
    """Name the model and this API, since Chat Completions takes none of these items back."""
    return f"{request.model} responses"


def _convert_history(request: ModelRequest, limits: EndpointLimits) -> list[Item]:
    items: list[Item] = []
    for message in request.messages:
        blocks = list_blocks(message)
        if message["role"] == "assistant":
            items += _convert_reply(blocks, _name_origin(request), limits.stale_thoughts)
        else:
            items += _convert_user_turn(blocks)
    return items


def _convert_user_turn(blocks: Sequence[Block]) -> Iterator[Item]:
    """Yield an item for each tool result, and then one for whatever else the turn holds."""
    parts = []
    for block in blocks:
        if block["type"] == "tool_result":
            call_id = block["tool_use_id"][-common.LONGEST_CALL_ID :]
            yield {"type": "function_call_output", "call_id": call_id, "output": block["content"]}
        elif block["type"] == "image":
            url = common.make_image_url(block)
            parts.append({"type": "input_image", "image_url": url, "detail": "auto"})
        else:
            parts.append({"type": "input_text", "text": block["text"]})
    if parts:
        yield {"type": "message", "role": "user", "content": parts}


def _convert_reply(blocks: Sequence[Block], origin: str, stale: frozenset[str]) -> Iterator[Item]:
    """Yield an earlier reply's items.

    The API ties reasoning to the items after it by their ids, and rejects either without the other.
    """
    reasoning: list[Item] = []
    has_reasoning = False
    for block in blocks:
        # What this API sent with the block. Another model's blocks come without.
        original = block.get("extra_content", {}) if block.get("origin") == origin else {}
        if block["type"] in ("text", "tool_use"):
            yield from reasoning
            reasoning = []
            item_id = original.get("id") if has_reasoning else None
            yield _convert_output(block, original, item_id)
        elif original.get("encrypted_content") and original["id"] not in stale:
            reasoning.append(original)
            has_reasoning = True


def _convert_output(block: Block, original: Item, item_id: str | None) -> Item:
    if block["type"] == "tool_use":
        call_id = block["id"][-common.LONGEST_CALL_ID :]
        item: Item = {"type": "function_call", "call_id": call_id, **common.describe_call(block)}
    else:
        part = {"type": "output_text", "text": block["text"], "annotations": []}
        item = {"type": "message", "role": "assistant", "content": [part]}
    if original.get("phase"):
        item["phase"] = original["phase"]
    if item_id:
        item |= {"id": item_id, "status": "completed"}
    return item


class ResponsesReply:
    """Collects the events of one reply, and passes its text to the request's listeners."""

    def __init__(self, request: ModelRequest) -> None:
        self._request = request
        self._text = ""
        self._items: list[Item] = []
        self._response: dict[str, Any] = {}

    def add(self, event: Any) -> None:
        """Take one event, or a whole response. Events that Delta does not know are ignored."""
        match event:
            case {"type": "response.output_text.delta", "delta": str(piece)}:
                self._text += piece
                self._request.on_text(replace_surrogates(piece))
            case {"type": "response.reasoning_summary_text.delta", "delta": str(piece)}:
                self._request.on_thought(replace_surrogates(piece))
            case {"type": "response.output_item.done", "item": dict(item)}:
                self._items.append(item)
            case {"type": "error"}:
                raise ResponseFailed(event)
            case {"response": dict(response)} | ({"output": list()} as response):
                self._response = response
                if response.get("status") == "failed":
                    raise ResponseFailed(response.get("error"))

    def stop_if_looping(self) -> bool:
        """End a JSON answer whose text keeps repeating, and return whether it has been ended."""
        if is_looping := common.is_looping(self._request, self._text):
            self._response = {"status": "repetition"}
        return is_looping

    def build(self) -> Reply:
        """Return the finished reply. Raises `Transient` if the stream was cut short or garbled."""
        items = self._response.get("output") or self._items
        if len(self._items) == len(items):
            items = self._items  # Only these are documented to hold the whole encrypted reasoning.
        refusal = "".join(_join_parts(item.get("content"), "refusal") for item in items)
        stop_reason = "refusal" if refusal else self._choose_stop_reason(items)
        ids = common.CallIds(self._request)
        blocks = []
        for item in items:
            if block := _convert_item(item, ids, stop_reason):
                blocks.append({**block, "origin": _name_origin(self._request)})
        usage = self._response.get("usage") or {}
        tokens = common.count_tokens(usage, "input_tokens", "output_tokens")
        if stop_reason == "refusal":
            return Reply(blocks, stop_reason, tokens, refusal or "content_filter")
        return Reply(blocks, stop_reason, tokens)

    def _choose_stop_reason(self, items: list[Item]) -> str:
        status = self._response.get("status")
        if status == "completed":
            has_calls = any(item.get("type") == "function_call" for item in items)
            return "tool_use" if has_calls else "end_turn"
        if status not in ("incomplete", "repetition"):
            raise Transient("The reply ended early")
        reason = (self._response.get("incomplete_details") or {}).get("reason") or status
        return str(_STOP_REASONS.get(reason, reason))


def _convert_item(item: Item, ids: common.CallIds, stop_reason: str) -> Block | None:
    """Return an output item's block, or None if it holds nothing that Delta uses."""
    kept = {key: item[key] for key in ("id", "phase") if item.get(key)}
    match item.get("type"):
        case "reasoning" if "id" in kept:
            whole = {key: value for key, value in item.items() if value and key != "status"}
            summary = _join_parts(item.get("summary"), "text", "\n\n")
            return {
                "type": "thinking",
                "thinking": summary,
                "extra_content": {"summary": [], **whole},
            }
        case "message":
            text = _join_parts(item.get("content"), "text")
            return {**make_text_block(text), "extra_content": kept} if text.strip() else None
        case "function_call":
            call_id, arguments = ids.choose(item.get("call_id")), item.get("arguments") or {}
            call = build_tool_call(call_id, item.get("name"), arguments, stop_reason)
            return {**call, "extra_content": kept}
    return None


def _join_parts(parts: list[Item] | None, field: str, separator: str = "") -> str:
    return mend_text(separator.join(part[field] for part in parts or () if part.get(field)))
