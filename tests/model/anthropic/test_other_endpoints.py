import asyncio
import json
from dataclasses import replace

import pytest

from delta_core.base.schema.tokens import Tokens
from delta_core.model.anthropic import request_body
from delta_core.model.base import ModelError, PromptTooLong
from delta_core.model.feature_fallback import EndpointLimits
from delta_core.model.structured import ask
from tests.model.asking import TOOLS, Triage, answered, request, user
from tests.support.replies import call, error, say

MARKED = {"type": "text", "text": "Rules to score: 1.1", "cache_control": {"type": "ephemeral"}}
FULL = request("plan", messages=[user([MARKED])], effort="low", growing=True, schema=Triage)


@pytest.mark.parametrize(
    ("fields", "dropped"),
    [
        (["format"], ["structured output"]),
        (["effort"], ["effort"]),
        (["thinking"], ["thinking"]),
        (["cache_control"], ["caching"]),
        (["output_config"], ["effort", "structured output"]),
        (["format", "thinking", "cache_control"], ["caching", "structured output", "thinking"]),
    ],
)
async def test_what_is_rejected_is_dropped_with_one_notice(api, model, events, fields, dropped):
    for field in fields:
        api.refuse(field=field)
    api.always("plan", say('Sure:\n```json\n{"kind": "edits"}\n```'))
    answers = await asyncio.gather(*(ask(model, FULL, Triage) for _ in range(3)))
    assert answers == [Triage(kind="edits")] * 3
    sent = len(api.seen())
    await model.complete(FULL)
    assert len(api.seen()) == sent + 1
    assert [event.text.split("take ")[1].split(" for")[0] for event in events] == dropped
    assert api.seen()[-1].text.endswith("Rules to score: 1.1")


@pytest.mark.parametrize(
    ("without", "trusted", "in_prompt"),
    [((), True, False), ((), False, True), (("structured output",), True, True)],
)
def test_the_shape_is_in_the_system_prompt_unless_it_is_enforced(without, trusted, in_prompt):
    body = request_body.build_body(
        FULL, EndpointLimits(frozenset(without)), enforces_schemas=trusted
    )
    assert ("read_only" in body["system"][0]["text"]) == in_prompt


async def test_a_rejection_that_names_no_field_drops_them_all(api, model):
    api.on("plan", error(422, "Unsupported parameter in request"), say("Done."))
    await model.complete(FULL)
    assert set(api.seen()[1].body) == {"model", "max_tokens", "stream", "system", "messages"}


async def test_what_did_not_help_is_not_remembered(api, model, events):
    wrong = error(400, "thinking is broken today")
    api.on("plan", wrong, wrong, say("Done."))
    with pytest.raises(ModelError, match="thinking is broken"):
        await model.complete(FULL)
    await model.complete(FULL)
    assert (["thinking" in seen.body for seen in api.seen()], events) == ([True, False, True], [])


@pytest.mark.parametrize(
    ("message", "limit"),
    [("max_tokens: 32000 > 8192, the most for x-20250101", 8192), ("max_tokens is too big", 16000)],
)
async def test_max_tokens_is_lowered_and_stays_so(api, model, events, message, limit):
    api.on("execute", error(400, message), say("One."), say("Two."))
    for _ in range(2):
        await model.complete(request())
    assert [seen.body["max_tokens"] for seen in api.seen()] == [32000, limit, limit]
    assert len(events) == 1


async def test_a_nearly_full_window_shortens_only_this_reply(api, model):
    full = error(400, "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000")
    api.on("execute", full, say("Short."))
    api.always("execute", full)
    await model.complete(request())
    with pytest.raises(PromptTooLong):
        await model.complete(request())
    assert [seen.body["max_tokens"] // 1000 for seen in api.seen()] == [32, 16, 32, 16, 8, 4]


async def test_thinking_that_is_no_longer_taken_back_is_left_out(api, model, events):
    api.always("execute", call("read_file", path="a.py"))
    first = request(tools=TOOLS)
    history = [*first.messages, *answered(await model.complete(first))]
    changed = replace(first, system="Another prefix.")
    history += answered(await model.complete(replace(changed, messages=history)))
    assert "signature" in api.violations.pop()
    await model.complete(replace(changed, messages=history))
    replies = api.seen()[-1].body["messages"][1::2]
    assert [reply["content"][0]["type"] for reply in replies] == ["tool_use", "thinking"]
    assert len(events) == 1


@pytest.fixture
def reply_to(api, model):
    """Returns the reply that Delta reads from exactly these events."""

    async def read(*events):
        opening = {"type": "message_start", "message": {"content": [], "usage": {}}}
        api.encode_stream = lambda *_: [(api.encode_event(e), 0) for e in (opening, *events)]
        api.always("execute", say(""))
        return await model.complete(request())

    return read


def start(index, **block):
    return {"type": "content_block_start", "index": index, "content_block": block}


def delta(index, **piece):
    return {"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", **piece}}


def stop(reason):
    return {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {}}


async def test_a_minimal_stream_with_unknown_events_is_read(reply_to):
    reply = await reply_to(
        {"type": "from_the_future"},
        start(0, type="text", text="\n"),
        start(1, type="text", text=""),
        delta(1, text="Hi \ud83d"),
        delta(1, text="\ude42 \udc00"),
        start(2, type="tool_use", id="a", name="session_start", input={}),
        start(3, type="tool_use", id="b", name="read_file", input={"path": "a.py"}, caller=None),
        stop("tool_use"),
    )
    assert reply.content == [
        {"type": "text", "text": "Hi 🙂 \ufffd"},
        {"type": "tool_use", "id": "a", "name": "session_start", "input": {}},
        {"type": "tool_use", "id": "b", "name": "read_file", "input": {"path": "a.py"}},
    ]
    assert reply.tokens == Tokens()


async def test_a_whole_message_in_place_of_a_stream_is_read(api, model):
    content, usage = [{"type": "text", "text": "Hi"}], {"input_tokens": 3, "output_tokens": 1}
    message = {"type": "message", "content": content, "stop_reason": "end_turn", "usage": usage}
    api.stream_type = "application/json"
    api.encode_stream = lambda *_: [(json.dumps(message).encode(), 0)]
    api.on("execute", say(""))
    reply = await model.complete(request())
    assert (reply.text, reply.tokens) == ("Hi", Tokens(input_tokens=3, output_tokens=1))


@pytest.mark.parametrize("odd", [delta(1, text="lost"), start(0, type="text", text="again")])
async def test_a_stream_with_blocks_out_of_place_is_no_reply(reply_to, odd):
    with pytest.raises(ModelError):
        await reply_to(start(0, type="text", text="Hi"), odd, stop("end_turn"))
