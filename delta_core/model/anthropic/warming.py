"""Has the SDK build, ahead of time, the schemas with which it reads a streamed reply."""

import json

import anthropic
import httpx2

_MESSAGE = {
    "id": "",
    "type": "message",
    "role": "assistant",
    "model": "",
    "content": [],
    "usage": {"input_tokens": 0, "output_tokens": 0},
}
_THOUGHT = {"type": "thinking", "thinking": "", "signature": ""}
_EVENTS = (
    {"type": "message_start", "message": _MESSAGE},
    {"type": "content_block_start", "index": 0, "content_block": _THOUGHT},
    {"type": "content_block_stop", "index": 0},
    {"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": "a"}},
    {"type": "content_block_stop", "index": 1},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}},
    {"type": "message_stop"},
)


def warm_up() -> None:
    """Reads one made-up reply from memory. It opens no connection, and uses no credentials."""
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _EVENTS)
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, text=text))
    with anthropic.Anthropic(
        api_key="unused",
        base_url="http://localhost",
        http_client=httpx2.Client(transport=transport),
    ) as client:
        request = client.messages.stream(
            model="unused", max_tokens=1, messages=[{"role": "user", "content": "a"}]
        )
        with request as stream:
            stream.get_final_message().to_dict(warnings=False)
