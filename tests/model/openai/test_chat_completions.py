import json
from dataclasses import replace

import pytest

from delta_core.model.base import ModelError, PromptTooLong
from delta_core.model.openai.chat_reply import ChatReply
from delta_core.review.checks.drafts import Proposals
from tests.model.asking import TOOLS, Triage, request
from tests.support.api import KEY
from tests.support.replies import error, page, raw, say

ROUTED = "anthropic/claude-sonnet-5.6"
GPT = request(model="openai:gpt-5.4", effort="low", schema=Triage)


@pytest.mark.parametrize(
    ("field", "notice"),
    [
        ("response_format", "structured output"),
        ("reasoning_effort", "effort"),
        ("stream_options", "usage reports"),
    ],
)
async def test_what_a_server_rejects_is_dropped_once(chat_api, model, events, field, notice):
    chat_api.refuse(field=field)
    chat_api.always("execute", say("Done."))
    for _ in range(2):
        await model.complete(GPT)
    assert [field in seen.wire for seen in chat_api.seen()] == [True, False, False]
    assert [event.text.split("take ")[1].split(" for")[0] for event in events] == [notice]


async def test_a_server_gets_max_tokens_and_its_own_limit(chat_api, model):
    chat_api.on("execute", error(400, "max_tokens is too large: 32000. At most 16384"), say("Hi"))
    await model.complete(request(model="openai:gpt-4.1"))
    assert [seen.wire.get("max_tokens") for seen in chat_api.seen()] == [32_000, 16_384]


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("gpt-4.1", "max_tokens", "max_completion_tokens"),
        ("gpt-5.4", "max_completion_tokens", "max_tokens"),
    ],
)
async def test_a_rejected_field_for_the_limit_is_swapped(chat_api, model, name, first, second):
    chat_api.validate = lambda seen: None
    fault = error(400, f"Unsupported parameter: '{first}' is not supported. Use '{second}'.")
    chat_api.on("execute", fault, say("Hi"))
    await model.complete(request(model=f"openai:{name}"))
    assert [seen.wire.get(second) for seen in chat_api.seen()] == [None, 32_000]


async def test_with_no_responses_api_a_model_uses_tools_without_reasoning(chat_api, model, events):
    chat_api.always("execute", say("Done."))
    newest = replace(GPT, model="openai:gpt-6-sol")
    for asked in (replace(newest, tools=TOOLS), newest):
        await model.complete(asked)
    efforts = [seen.wire.get("reasoning_effort") for seen in chat_api.seen()]
    assert efforts == [None, None, "none", "low"]
    assert "does not reason" in events[0].text


async def test_a_local_server_needs_no_key_and_keeps_its_tag(chat_api, model, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    chat_api.read_key = lambda *_: KEY
    chat_api.models.add("qwen3:8b")
    chat_api.on("execute", say("Done."))
    await model.complete(replace(GPT, model="openai:qwen3:8b"))
    assert "read_only" in chat_api.seen()[0].wire["messages"][0]["content"]


async def test_a_schema_with_optional_fields_is_sent_in_the_strict_form(chat_api, model):
    chat_api.on("suggest", say("{}"))
    await model.complete(request("suggest", model="openai:gpt-4.1", schema=Proposals))
    assert chat_api.seen()[0].wire["response_format"]["json_schema"]["strict"] is True


@pytest.mark.parametrize(
    ("text", "schema", "stop_reason"),
    [
        ('{"ids": [' + '"1.1", ' * 1000, Triage, "repetition"),
        ('{"kind": ' + " \n" * 3000, Triage, "repetition"),
        (json.dumps([{"id": n, "reason": "It complies."} for n in range(200)]), Triage, "end_turn"),
        ("0, " * 1000, None, "end_turn"),
    ],
    ids=["ids", "whitespace", "similar entries", "prose"],
)
async def test_a_json_answer_that_loops_is_ended(chat_api, model, text, schema, stop_reason):
    chat_api.on("execute", say(text))
    reply = await model.complete(replace(GPT, schema=schema))
    assert (reply.stop_reason, reply.text == text) == (stop_reason, stop_reason == "end_turn")


async def test_geminis_thinking_counts_as_output(chat_api, model):
    chat_api.on("execute", say("Done"))
    tokens = (await model.complete(request(model="openai:gemini-3.8-flash"))).tokens
    assert (tokens.output_tokens, tokens.cache_read_tokens) == (101, tokens.prompt_tokens // 2)


@pytest.mark.parametrize(
    ("name", "fault", "kind", "message"),
    [
        ("gpt-4.1", error(429, "Words", code="insufficient_quota"), ModelError, "out of credit"),
        ("gpt-4.1", error(400, "Words", code="context_length_exceeded"), PromptTooLong, "long"),
        ("gpt-4.1", error(429, "Request too large for gpt-4.1 on TPM"), PromptTooLong, "long"),
        ("gpt-4.1", error(429, "Words", code="credit_balance_exhausted"), ModelError, "credit"),
        ("gpt-4.1", error(429, "Words", code="project_spend_limit_exceeded"), ModelError, "credit"),
        (
            "gemini-3.8-flash",
            error(429, "Quota exceeded, limit: 0, model: x"),
            ModelError,
            "credit",
        ),
        (ROUTED, error(400, "prompt is too long: 9 > 8"), PromptTooLong, "9 > 8"),
        (ROUTED, error(400, "Its own words"), ModelError, "Its own words"),
        ("gpt-4.1", page(200, "<h1>Log in</h1>"), ModelError, "web page.*OPENAI_BASE_URL"),
        ("gpt-4.1", page(403, "<h1>Log in</h1>"), ModelError, "web page.*OPENAI_BASE_URL"),
        ("gemini-3.8-flash", error(400, "API key not valid."), ModelError, "Check OPENAI_API_KEY"),
    ],
)
async def test_lasting_faults(chat_api, model, name, fault, kind, message):
    chat_api.on("execute", fault)
    with pytest.raises(kind, match=message):
        await model.complete(request(model=f"openai:{name}"))


@pytest.mark.parametrize("fault", [raw("", "refusal"), error(400, "No", code="content_filter")])
async def test_a_content_filter_is_a_refusal(chat_api, model, fault):
    chat_api.on("execute", fault)
    reply = await model.complete(GPT)
    assert (reply.stop_reason, reply.refusal.startswith("content_filter")) == ("refusal", True)


async def test_a_whole_completion_in_place_of_a_stream_is_read(chat_api, model):
    completion = {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}
    chat_api.stream_type = "application/json"
    chat_api.encode_stream = lambda *_: [(json.dumps(completion).encode(), 0)]
    chat_api.on("execute", say(""))
    assert (await model.complete(GPT)).text == "Hi"


def part(arguments, name=None, **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


@pytest.mark.parametrize(
    "parts",
    [
        [
            part('{"n"', "a", index=0),
            part("{", "b", index=1),
            part(":1}", index=0),
            part("}", index=1),
        ],
        [part('{"n"', "a", id="x"), part(":1}"), part("", "b", id="y")],
        [
            part('{"n"', "a", id="x", index=0),
            part(":1}", "a", id="x", index=0),
            part("{}", "b", id="y", index=0),
        ],
        [
            part('{"n":1}', "a", id="functions.a:0", index=0),
            part({}, "b", id="functions.a:0", index=1),
        ],
    ],
)
def test_tool_calls_are_told_apart_however_a_server_splits_them(parts):
    builder = ChatReply(GPT)
    for piece in parts:
        builder.add({"choices": [{"delta": {"tool_calls": [piece]}}]})
    builder.add({"choices": [{"finish_reason": "stop"}]})
    calls = builder.build().tool_calls
    assert [(call["name"], call["input"]) for call in calls] == [("a", {"n": 1}), ("b", {})]
    assert len({call["id"] for call in calls if call["id"].replace("_", "").isalnum()}) == 2
