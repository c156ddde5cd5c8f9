"""A strict Chat Completions API on the loopback interface, scripted just as `FakeApi` is.

A model behaves as the service does that its name starts with: `gpt`, `gemini`, `deepseek`,
`magistral` (Mistral), or `anthropic/` (OpenRouter).
"""

import json
import re
import uuid
from dataclasses import replace

from tests.support.api import KEY, FakeApi
from tests.support.seen import count_tokens, digest
from tests.support.streaming import PIECE
from tests.support.strictness import (
    IMAGE_TYPES,
    NAME,
    Invalid,
    check_fields,
    list_schema_nodes,
    require,
)

MODELS = {
    "gpt-6.1-sol", "gpt-6-sol", "gpt-6-luna", "gpt-5.4", "gpt-4.1", "gemini-3.8-flash",
    "deepseek-reasoner", "magistral-medium", "anthropic/claude-sonnet-5.6",
}  # fmt: skip
MOST_TOOLS = 128
FIELDS = {
    "stream", "stream_options", "max_completion_tokens", "max_tokens", "tools", "tool_choice",
    "response_format", "reasoning_effort",
}  # fmt: skip
FINISH_REASONS = {"end_turn": "stop", "tool_use": "tool_calls", "max_tokens": "length"}
ERROR_CODES = {401: "invalid_api_key", 402: "insufficient_quota", 429: "rate_limit_exceeded"}
NO_SIGNATURE = "skip_thought_signature_validator"


class ChatApi(FakeApi):
    """`Seen.wire` is the request as it was sent, and `Seen.body` the same as a Messages request."""

    path = re.compile("/v1/chat/completions")

    def __init__(self, **speed):
        super().__init__(**speed)
        self.models = set(MODELS)

    @property
    def environment(self):
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": KEY}

    def translate(self, seen):
        messages = [_translate_message(message) for message in seen.wire["messages"]]
        system = messages.pop(0)["content"] if messages[0]["role"] == "system" else []
        functions = [tool["function"] for tool in seen.wire.get("tools", [])]
        tools = [{"name": f["name"], "input_schema": f["parameters"]} for f in functions]
        return {**seen.wire, "system": system, "messages": merge_turns(messages), "tools": tools}

    def validate(self, seen):
        body = seen.wire
        check_fields("body", body, {"model", "messages"}, FIELDS)
        require(not re.search("[\ud800-\udfff]", json.dumps(body, ensure_ascii=False)), "Bad JSON")
        _check_parameters(body)
        _check_messages(body["messages"], body["model"])

    def find_limitation(self, seen):
        """The newest GPT models take tools only when told not to reason, which 6.1 can't be."""
        body = seen.wire
        if (count := len(body.get("tools", ()))) > MOST_TOOLS:
            return (
                "Invalid 'tools': array too long. Expected an array with maximum length "
                f"{MOST_TOOLS}, but got an array with length {count} instead."
            )
        replies = [message for message in body["messages"] if message["role"] == "assistant"]
        lacks_reasoning = any("reasoning_content" not in reply for reply in replies)
        if body["model"].startswith("deepseek") and "tools" in body and lacks_reasoning:
            return "The `reasoning_content` in the thinking mode must be passed back to the API."
        if body["model"] == "gpt-6.1-sol" and body.get("reasoning_effort") == "none":
            return "Unsupported value: 'reasoning_effort' does not support 'none' with this model."
        reasons = body.get("reasoning_effort") != "none"
        if body["model"].startswith("gpt-6") and "tools" in body and reasons:
            return (
                f"Function tools with reasoning_effort are not supported for {body['model']} in "
                "/v1/chat/completions. Use /v1/responses or set reasoning_effort to 'none'."
            )
        return super().find_limitation(seen)

    def describe_failure(self, failure, model):
        code = failure.code or ERROR_CODES.get(failure.status)
        error = {"message": failure.message, "type": "invalid_request_error", "code": code}
        if model.startswith("gemini"):
            return [{"error": {"code": failure.status, "message": failure.message}}]
        if model.startswith("anthropic/"):
            metadata = {"raw": json.dumps(failure.body), "provider_name": "Anthropic"}
            wrapped = {"message": "Provider returned error", "code": failure.status}
            return {"error": {**wrapped, "metadata": metadata}}
        return {"error": {**error, "param": None}}

    def encode_stream(self, seen, answer):
        chunks = [(_chunk(delta), tokens) for delta, tokens in _list_deltas(seen, answer)]
        output = seen.usage["output_tokens"] = max(1, sum(tokens for _, tokens in chunks))
        if answer.ending == "whole":
            gemini = seen.wire["model"].startswith("gemini")
            reason = FINISH_REASONS.get(answer.stop_reason, answer.stop_reason)
            if answer.stop_details or (gemini and reason == "tool_calls"):
                reason = "stop"
            chunks.append((_chunk({}, "content_filter" if reason == "refusal" else reason), 0))
            if seen.wire.get("stream_options", {}).get("include_usage"):
                usage = _count_usage(seen, output, gemini)
                chunks.append(({**_chunk({}), "choices": [], "usage": usage}, 0))
        elif answer.ending.endswith("_error"):
            chunks.append(({"error": {"message": "A scripted error.", "type": "server_error"}}, 0))
        lines = [(f"data: {json.dumps(chunk)}\n\n".encode(), tokens) for chunk, tokens in chunks]
        return [*lines, (b"data: [DONE]\n\n", 0)] if answer.ending == "whole" else lines

    def encode_ping(self):
        return b": keep-alive\n\n"


def merge_turns(messages):
    merged = []
    for message in messages:
        if merged and merged[-1]["role"] == message["role"]:
            merged[-1]["content"] += message["content"]
        else:
            merged.append(message)
    return merged


def _chunk(delta, finish_reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return {"id": "chatcmpl-1", "object": "chat.completion.chunk", "choices": [choice]}


def split_text(text):
    return [text[start : start + PIECE] for start in range(0, len(text), PIECE)]


def _list_deltas(seen, answer):
    """Each delta with the number of tokens that it carries."""
    model = seen.wire["model"]
    yield {"role": "assistant", "content": ""}, 0
    thought = (answer.thought or "Thinking.") if model.startswith("deepseek") else ""
    refusal = (answer.stop_details or {}).get("explanation", "")
    if answer.thought and model.startswith("anthropic/"):
        detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
        for piece in split_text(answer.thought):
            yield {"reasoning": piece, "reasoning_details": [{**detail, "text": piece}]}, 1
        yield {"reasoning_details": [{**detail, "signature": digest(answer.thought)}]}, 0
    if answer.thought and model.startswith("magistral"):
        listed = [{"type": "text", "text": answer.thought}]
        yield {"content": [{"type": "thinking", "thinking": listed}]}, 1
        yield {"content": [{"type": "text", "text": answer.text[:5]}]}, 1
        answer = replace(answer, text=answer.text[5:])
    texts = {"reasoning_content": thought, "content": answer.text, "refusal": refusal}
    for field, text in texts.items():
        yield from (({field: piece}, count_tokens(piece)) for piece in split_text(text))
    for index, (name, arguments) in enumerate(answer.calls):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        if model.startswith("gemini"):
            # Each call comes whole, with no index and an empty id. Only the first is signed.
            call = {"id": "", "type": "function", "function": {"name": name, "arguments": text}}
            if index == 0:
                call["extra_content"] = {"google": {"thought_signature": digest(name)}}
            yield {"role": "assistant", "tool_calls": [call]}, count_tokens(text)
            continue
        call = {"index": index, "id": f"call_{uuid.uuid4().hex[:24]}", "type": "function"}
        yield {"tool_calls": [{**call, "function": {"name": name, "arguments": ""}}]}, 0
        for piece in split_text(text):
            part = {"index": index, "function": {"arguments": piece}}
            yield {"tool_calls": [part]}, count_tokens(piece)


def _count_usage(seen, output, gemini):
    """Half of a prompt counts as cached. Gemini thinks for 100 tokens, seen only in the total."""
    prompt = seen.parts[-1].total_tokens
    if "cache_read_input_tokens" not in seen.usage:
        return {"prompt_tokens": seen.usage["input_tokens"], "completion_tokens": output}
    return {
        "prompt_tokens": prompt,
        "completion_tokens": output,
        "total_tokens": prompt + output + (100 if gemini else 0),
        "prompt_tokens_details": {"cached_tokens": prompt // 2},
    }


def _translate_message(message):
    content = message.get("content") or []
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}
        return {"role": "user", "content": [result]}
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    blocks = [{"type": "image"} if part["type"] == "image_url" else part for part in parts]
    for call in message.get("tool_calls", ()):
        name, given = call["function"]["name"], json.loads(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": given})
    return {"role": message["role"], "content": blocks}


def _check_parameters(body):
    model = body["model"]
    if re.match(r"gpt-[5-9]", model):
        require("max_tokens" not in body, "Unsupported parameter: 'max_tokens'")
    if model == "gpt-4.1" or (model == "gpt-5.4" and "tools" in body):
        require("reasoning_effort" not in body, "Unsupported parameter: 'reasoning_effort'")
    require(body.get("tools") != [], "tools: [] is too short")
    require("tools" in body or "tool_choice" not in body, "tool_choice is only allowed with tools")
    for index, tool in enumerate(body.get("tools", [])):
        where = f"tools[{index}].function"
        check_fields(where, tool["function"], {"name"}, {"description", "parameters", "strict"})
        require(NAME.fullmatch(tool["function"]["name"]), f"Invalid '{where}.name'")
        require("properties" in tool["function"]["parameters"], f"{where}: missing properties")
    if form := body.get("response_format"):
        check_fields("response_format", form["json_schema"], {"name", "schema"}, {"strict"})
        check_strict_schema(form["json_schema"]["schema"])


def check_strict_schema(schema):
    require(schema.get("type") == "object", "Invalid schema: the root must be an object")
    for node in list_schema_nodes(schema, schema, ()):
        require("$ref" not in node or len(node) == 1, "Invalid schema: $ref has keywords")
        for keyword in {"oneOf", "allOf", "default"} & set(node):
            raise Invalid(f"Invalid schema: '{keyword}' is not permitted")
        if node.get("type") == "object":
            require(node.get("additionalProperties") is False, "Invalid schema: open object")
            every = set(node["required"]) == set(node["properties"])
            require(every, "Invalid schema: 'required' must include every key in properties")


def _check_messages(messages, model):
    waiting = set()
    for index, message in enumerate(messages):
        where, role = f"messages[{index}]", message["role"]
        if role == "tool":
            check_fields(where, message, {"role", "content", "tool_call_id"}, ())
            require(message["tool_call_id"] in waiting, f"{where}: answers no 'tool_calls'")
            waiting.remove(message["tool_call_id"])
            continue
        require(not waiting, f"{where}: 'tool_calls' must be followed by tool messages")
        if role == "assistant":
            _check_reply(where, message, model)
            waiting = {call["id"] for call in message.get("tool_calls", ())}
            continue
        check_fields(where, message, {"role", "content"}, ())
        require(role == "user" or (role, index) == ("system", 0), f"{where}: unexpected role")
        for part in message["content"] if isinstance(message["content"], list) else ():
            require(part["type"] in ("text", "image_url"), f"{where}: invalid type of part")
            marks = {"cache_control"} if model.startswith("anthropic/") else ()
            check_fields(where, part, {"type", part["type"]}, marks)
            if part["type"] == "image_url":
                media_type = part["image_url"]["url"].removeprefix("data:").partition(";")[0]
                require(media_type in IMAGE_TYPES, f"{where}: unsupported image")
    require(not waiting, "'tool_calls' must be followed by tool messages")


def _check_reply(where, message, model):
    gemini, calls = model.startswith("gemini"), message.get("tool_calls", ())
    reasoning = {"reasoning_content"} if model.startswith("deepseek") else set()
    if model.startswith("anthropic/"):
        reasoning = {"reasoning", "reasoning_details"}
    for detail in message.get("reasoning_details", ()):
        require(detail.get("signature") == digest(detail.get("text", "")), "Invalid signature")
    check_fields(where, message, {"role", "content"}, {"tool_calls", *reasoning})
    require(message["content"] or calls, f"{where}: content or tool_calls is required")
    for call in calls:
        check_fields(where, call, {"id", "type", "function"}, {"extra_content"} if gemini else ())
        require(0 < len(call["id"]) <= 40, f"{where}.tool_calls.id: must have 1 to 40 characters")
    require(len({call["id"] for call in calls}) == len(calls), f"{where}: duplicate id")
    if gemini and calls:
        signature = calls[0].get("extra_content", {}).get("google", {}).get("thought_signature")
        valid = signature in (digest(calls[0]["function"]["name"]), NO_SIGNATURE)
        require(valid, "Function call is missing a thought_signature in functionCall parts.")
