"""Reasoning behind Chat Completions goes back as it came, and is never read as the answer."""

import json
from dataclasses import replace

import pytest

from delta_core.model.base import RequestRejected
from delta_core.model.structured import BadReply, ask
from tests.model.asking import TOOLS, Triage, answered, request, user
from tests.support.replies import call, error, say

DEEPSEEK = request(model="openai:deepseek-reasoner", tools=TOOLS)
ROUTED = request(model="openai:anthropic/claude-sonnet-5.6", tools=TOOLS)
EDITS, READ_ONLY = '{"kind": "edits"}', '{"kind": "read_only"}'


def list_replies(seen):
    return [message for message in seen.wire["messages"] if message["role"] == "assistant"]


async def test_deepseek_gets_its_reasoning_with_a_reply_that_called_no_tool(chat_api, model):
    chat_api.always("execute", say("The plan.", thought="Hm."))
    plan = {"role": "assistant", "content": (await model.complete(DEEPSEEK)).content}
    other = {"role": "assistant", "content": "Another model wrote this."}
    history = [user("Hello"), other, user("Plan"), plan, user("Go")]
    await model.complete(replace(DEEPSEEK, messages=history))
    assert [reply["reasoning_content"] for reply in list_replies(chat_api.seen()[1])] == ["", "Hm."]


async def test_a_demand_for_reasoning_adds_it_and_never_removes_it(chat_api, model):
    demand = error(400, "The `reasoning_content` in the thinking mode must be passed back.")
    chat_api.on("execute", demand)
    history = [user("Hello"), {"role": "assistant", "content": "Hi."}, user("Go")]
    with pytest.raises(RequestRejected, match="must be passed back"):
        await model.complete(replace(DEEPSEEK, messages=history))
    assert [list_replies(seen)[0].get("reasoning_content") for seen in chat_api.seen()] == [
        None,
        "",
    ]


async def test_signed_details_go_back_joined_and_only_to_their_model(chat_api, model):
    thought = "Which file should I read first? " * 4
    chat_api.always("execute", replace(call("read_file", path="a"), thought=thought))
    history = [user("Hello"), *answered(await model.complete(ROUTED))]
    for name in (ROUTED.model, "openai:gpt-4.1"):
        await model.complete(replace(ROUTED, model=name, messages=history))
    own, other = (list_replies(seen)[0] for seen in chat_api.seen()[1:])
    assert [detail["text"] for detail in own["reasoning_details"]] == [thought]
    assert "reasoning_details" not in other


async def test_content_that_comes_as_a_list_is_joined(chat_api, model):
    chat_api.always("triage", say(EDITS, thought=f"Not {READ_ONLY}."))
    asked = request("triage", model="openai:magistral-medium")
    assert await ask(model, asked, Triage, tries=1) == Triage(kind="edits")


@pytest.mark.parametrize("name", ["openai:gpt-4.1", "claude-sonnet-5-6"])
@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (f'<think>They want {{"kind": ...}}.</think>\n{EDITS}', "edits"),
        (f"\n<think>{READ_ONLY}? No.</think>{EDITS}", "edits"),
        ('{"kind": "edits", "quote": "<think>a</think>"}', "edits"),
        (f"<think>Perhaps {READ_ONLY}", None),
        (f"<think>Perhaps {READ_ONLY}</think>I cannot say.", None),
        (f"Perhaps {READ_ONLY}</think>I cannot say.", None),
    ],
)
async def test_thinking_in_tags_is_no_answer(api, chat_api, model, name, text, kind):
    for server in (api, chat_api):
        server.always("triage", say(text))
    asking = ask(model, request("triage", model=name), Triage, tries=1)
    if kind:
        assert (await asking).kind == kind
    else:
        with pytest.raises(BadReply):
            await asking


async def test_thinking_in_tags_goes_back_in_them(chat_api, model):
    chat_api.always("execute", say("<think>Hm.</think>Hi."))
    asked = request(model="openai:gpt-4.1")
    reply = await model.complete(asked)
    history = [user("Hello"), {"role": "assistant", "content": reply.content}, user("Go")]
    await model.complete(replace(asked, messages=history))
    assert reply.text == "Hi."
    assert list_replies(chat_api.seen()[1])[0]["content"] == "<think>Hm.</think>Hi."


async def test_claude_behind_a_gateway_gets_cache_marks_unless_they_are_rejected(chat_api, model):
    chat_api.always("execute", call("read_file", path="a"))
    history = [user("Hello"), *answered(await model.complete(ROUTED))]
    await model.complete(replace(ROUTED, messages=history, growing=True))
    chat_api.refuse(field="cache_control")
    await model.complete(replace(ROUTED, messages=history, growing=True))
    marks = [json.dumps(seen.wire).count("cache_control") for seen in chat_api.seen()]
    assert marks == [1, 3, 3, 0]
