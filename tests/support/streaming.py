"""A scripted answer as the content blocks and server-sent events of the Messages API."""

import json
import uuid

from tests.support.seen import count_tokens
from tests.support.strictness import signature

PIECE = 48


def events(answer, seen, thought):
    """Each event with the number of tokens that it carries. `thought` is None for no such block."""
    message = {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": seen.body["model"],
        "content": [],
        "stop_reason": None,
        "usage": {**seen.usage, "output_tokens": 1},
    }
    listed = [({"type": "message_start", "message": message}, 0), ({"type": "ping"}, 0)]
    for index, (block, deltas) in enumerate(_blocks(answer, seen, thought)):
        listed.append(({"type": "content_block_start", "index": index, "content_block": block}, 0))
        for kind, key, text in deltas:
            delta = {"type": kind, key: text}
            tokens = 0 if key == "signature" else count_tokens(text)
            listed.append(({"type": "content_block_delta", "index": index, "delta": delta}, tokens))
        listed.append(({"type": "content_block_stop", "index": index}, 0))
    seen.usage["output_tokens"] = max(1, sum(tokens for _, tokens in listed))
    if answer.ending == "whole":
        usage = {"output_tokens": seen.usage["output_tokens"]}
        delta = {"stop_reason": answer.stop_reason, "stop_details": answer.stop_details}
        listed.append(({"type": "message_delta", "delta": delta, "usage": usage}, 0))
        return [*listed, ({"type": "message_stop"}, 0)]
    listed.pop()
    if answer.ending.endswith("_error"):
        fault = {"type": answer.ending, "message": "A scripted error."}
        listed.append(({"type": "error", "error": fault}, 0))
    return listed


def _blocks(answer, seen, thought):
    if thought is not None:
        signed = ("signature_delta", "signature", signature(seen.parts[-1].through, thought))
        deltas = [*_pieces("thinking_delta", "thinking", thought), signed]
        yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
    if answer.text:
        yield {"type": "text", "text": ""}, _pieces("text_delta", "text", answer.text)
    for name, arguments in answer.calls:
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": {}}
        yield block, _pieces("input_json_delta", "partial_json", text)


def _pieces(kind, key, text):
    return [(kind, key, text[start : start + PIECE]) for start in range(0, len(text), PIECE)]
