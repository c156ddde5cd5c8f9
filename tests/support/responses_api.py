"""A strict Responses API on the loopback interface, beside Chat Completions as at OpenAI."""

import json
import re
import uuid

from tests.support.api import FakeApi
from tests.support.chat_api import ChatApi, check_strict_schema, merge_turns, split_text
from tests.support.seen import count_tokens, digest
from tests.support.strictness import IMAGE_TYPES, NAME, check_fields, require

FIELDS = {
    "stream", "instructions", "max_output_tokens", "tools", "tool_choice", "text", "reasoning",
    "include",
}  # fmt: skip
# For each type of item: its required fields and its optional ones.
ITEMS = {
    "message": ("role content", "id status phase"),
    "reasoning": ("id summary encrypted_content", ""),
    "function_call": ("call_id name arguments", "id status"),
    "function_call_output": ("call_id output", ""),
}
INCOMPLETE = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}


class ResponsesApi(ChatApi):
    """Stores nothing, so reasoning must come back encrypted, and with the item that it led to."""

    path = re.compile("/v1/(chat/completions|responses)")

    def __init__(self, **speed):
        super().__init__(**speed)
        self.verified = True
        """Only a verified organization gets summaries of reasoning."""
        self.secret = "first"
        """Reasoning that was encrypted with another is refused."""

    def translate(self, seen):
        if not _is_response(seen):
            return super().translate(seen)
        body = seen.wire
        messages = merge_turns(filter(None, map(_translate_item, body["input"])))
        tools = [
            {"name": t["name"], "input_schema": t["parameters"]} for t in body.get("tools", ())
        ]
        return {**body, "system": body.get("instructions"), "messages": messages, "tools": tools}

    def validate(self, seen):
        if not _is_response(seen):
            return super().validate(seen)
        body = seen.wire
        check_fields("body", body, {"model", "input", "store"}, FIELDS)
        require(body["store"] is False, "The user's code would be stored")
        require(body["max_output_tokens"] >= 16, "max_output_tokens: expected 16 or more")
        require(_reasons(body) or "reasoning" not in body, "Unsupported parameter: 'reasoning'")
        require(body.get("reasoning", {}).get("effort") != "none", "Unsupported value: 'none'")
        for tool in body.get("tools", ()):
            check_fields("tools", tool, {"type", "name", "parameters", "strict"}, {"description"})
            require(NAME.fullmatch(tool["name"]), "Invalid 'tools.name'")
            require("properties" in tool["parameters"], "tools: missing properties")
        if form := body.get("text", {}).get("format"):
            check_fields("text.format", form, {"type", "name", "schema"}, {"strict"})
            check_strict_schema(form["schema"])
        return _check_items(body["input"])

    def find_limitation(self, seen):
        if not _is_response(seen):
            return super().find_limitation(seen)
        body = seen.wire
        if "include" in body and not _reasons(body):
            return "Encrypted content is not supported with this model."
        if "summary" in body.get("reasoning", {}) and not self.verified:
            return "Your organization must be verified to generate reasoning summaries."
        for item in body["input"]:
            if item["type"] == "reasoning" and item["encrypted_content"] != self._seal(item["id"]):
                return f"The encrypted content for item {item['id']} could not be verified."
        return FakeApi.find_limitation(self, seen)

    def encode_stream(self, seen, answer):
        if not _is_response(seen):
            return super().encode_stream(seen, answer)
        events = [({"type": "response.created", "response": {"status": "in_progress"}}, 0)]
        items = []
        for item, kind, text in self._list_items(seen.wire, answer):
            items.append(item)
            events += [({"type": kind, "delta": p}, count_tokens(p)) for p in split_text(text)]
            events.append(({"type": "response.output_item.done", "item": item}, 0))
        seen.usage["output_tokens"] = max(1, sum(tokens for _, tokens in events))
        if answer.ending == "whole":
            events.append((_finish(seen, answer, items), 0))
        elif answer.ending.endswith("_error"):
            error = {"code": "server_error", "message": "A scripted error."}
            response = {"status": "failed", "error": error}
            events.append(({"type": "response.failed", "response": response}, 0))
        return [(self.encode_event(event), tokens) for event, tokens in events]

    def _seal(self, item_id):
        return digest(self.secret, item_id)

    def _list_items(self, body, answer):
        """Each item, with the type of its deltas and the text that they carry."""
        tie = uuid.uuid4().hex
        if _reasons(body):
            shown = (
                (answer.thought or "Thinking.") if "summary" in body.get("reasoning", {}) else ""
            )
            summary = [{"type": "summary_text", "text": shown}] if shown else []
            item = {"type": "reasoning", "id": f"rs_{tie}", "summary": summary}
            if "include" in body:
                item["encrypted_content"] = self._seal(item["id"])
            yield item, "response.reasoning_summary_text.delta", shown
        if refusal := (answer.stop_details or {}).get("explanation"):
            message = {"type": "message", "content": [{"type": "refusal", "refusal": refusal}]}
            yield message, "response.refusal.delta", refusal
        if answer.text:
            message = {"type": "message", "id": f"msg_{tie}", "role": "assistant"}
            message["content"] = [{"type": "output_text", "text": answer.text, "annotations": []}]
            message["phase"] = "commentary" if answer.calls else "final_answer"
            yield message, "response.output_text.delta", answer.text
        for index, (name, arguments) in enumerate(answer.calls):
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            ids = {"id": f"fc{index}_{tie}", "call_id": f"call_{uuid.uuid4().hex[:24]}"}
            call = {"type": "function_call", **ids, "name": name, "arguments": text}
            yield call, "response.function_call_arguments.delta", text


def _is_response(seen):
    return seen.path.endswith("/responses")


def _reasons(body):
    return not body["model"].startswith("gpt-4")


def _finish(seen, answer, items):
    prompt = seen.parts[-1].total_tokens
    usage = {"input_tokens": prompt, "input_tokens_details": {"cached_tokens": prompt // 2}}
    if "cache_read_input_tokens" not in seen.usage:
        usage = dict(seen.usage)
    usage["output_tokens"] = seen.usage["output_tokens"]
    response = {"status": "completed", "output": items, "usage": usage}
    if answer.stop_reason not in ("end_turn", "tool_use") and not answer.stop_details:
        reason = INCOMPLETE.get(answer.stop_reason, answer.stop_reason)
        response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    return {"type": f"response.{response['status']}", "response": response}


def _translate_item(item):
    match item["type"]:
        case "function_call":
            call = {"type": "tool_use", "id": item["call_id"], "name": item["name"]}
            return {
                "role": "assistant",
                "content": [call | {"input": json.loads(item["arguments"])}],
            }
        case "function_call_output":
            result = {"type": "tool_result", "tool_use_id": item["call_id"]}
            return {"role": "user", "content": [result | {"content": item["output"]}]}
        case "message":
            return {"role": item["role"], "content": list(map(_translate_part, item["content"]))}
    return None


def _translate_part(part):
    return {"type": "text", "text": part["text"]} if "text" in part else {"type": "image"}


def _check_items(items):
    waiting, ties = set(), set()
    for item, following in zip(items, [*items[1:], {}], strict=True):
        required, optional = ITEMS[item["type"]]
        check_fields(item["type"], item, ["type", *required.split()], optional.split())
        tie = item.get("id", "").partition("_")[2]
        if item["type"] == "reasoning":
            ties.add(tie)
            led_to = following.get("id", "").endswith(tie)
            require(led_to, "An item of type 'reasoning' lacks its required following item.")
        require(not tie or tie in ties, "An item lacks its required 'reasoning' item.")
        if item["type"] == "function_call":
            require(0 < len(item["call_id"]) <= 64, "call_id: must have 1 to 64 characters")
            waiting.add(item["call_id"])
        elif item["type"] == "function_call_output":
            require(item["call_id"] in waiting, "No tool call found for function call output")
            waiting.remove(item["call_id"])
        elif item["type"] == "message":
            _check_parts(item)
    require(not waiting, "No tool output found for function call")


def _check_parts(message):
    kinds = ("output_text",) if message["role"] == "assistant" else ("input_text", "input_image")
    for part in message["content"]:
        require(part["type"] in kinds, f"Invalid value: '{part['type']}'")
        check_fields("content", part, {"type"}, {"text", "annotations", "image_url", "detail"})
        if part["type"] == "input_image":
            media_type = part["image_url"].removeprefix("data:").partition(";")[0]
            require(media_type in IMAGE_TYPES, "Unsupported image")
