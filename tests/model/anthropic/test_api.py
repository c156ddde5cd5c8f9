import asyncio
import copy
import json
import subprocess
import sys

import pytest

from delta_core.model.access import NoAccess
from delta_core.model.base import ModelError
from delta_core.model.opening import preload
from delta_core.model.structured import ask
from tests.model.asking import TOOLS, Triage, answered, request, user
from tests.support.api import KEY, FakeApi
from tests.support.replies import call, calls, data, error, raw, say

LONG = "Follow the rules. " * 400


async def test_a_reply_streams_and_arrives_whole(api, model):
    text = "Zürich 🙂 " * 30
    api.on("answer", say(text, thought="Easy."))
    texts, thoughts = [], []
    reply = await model.complete(
        request(
            "answer",
            on_text=texts.append,
            on_thought=thoughts.append,
        )
    )
    assert (reply.text, reply.stop_reason) == (text, "end_turn")
    assert ("".join(texts), thoughts) == (text, ["Easy."])
    assert len(texts) > 1
    assert reply.tokens.output_tokens == api.seen()[0].usage["output_tokens"]
    assert api.seen()[0].headers["x-delta-stage"] == "answer"


async def test_a_growing_history_is_read_from_the_cache_and_left_as_it_was(api, model):
    many = calls(*[("read_file", {"path": f"{n}.py"}) for n in range(15)])
    api.on("execute", call("read_file", path="a.py"), many, say("Done."))
    history, replies = [user(LONG)], []
    for _ in range(3):
        before = copy.deepcopy(history)
        replies.append(await model.complete(request(messages=history, tools=TOOLS, growing=True)))
        assert history == before
        history += answered(replies[-1])
    assert replies[0].tool_calls[0]["input"] == {"path": "a.py"}
    sizes = [reply.tokens.prompt_tokens for reply in replies]
    assert [reply.tokens.cache_read_tokens for reply in replies] == [0, *sizes[:2]]


async def test_the_callers_cache_marks_leave_room_for_the_end_of_the_history(api, model):
    marked = {"type": "text", "text": LONG, "cache_control": {"type": "ephemeral"}}
    history = [user([marked, marked, {"type": "text", "text": "Go"}])]
    history += [{"role": "assistant", "content": "Yes"}, user("More")]
    api.on("work-review", say("Done."))
    reply = await model.complete(request("work-review", messages=history, growing=True))
    assert reply.tokens.input_tokens == 0


@pytest.mark.parametrize(
    ("stage", "name", "thinking", "effort"),
    [
        ("execute", "claude-sonnet-5-6", True, True),
        ("plan", "claude-sonnet-4-6", True, True),
        ("triage", "claude-haiku-5-5", False, True),
        ("execute", "claude-haiku-4-5-20251001", False, False),
        ("execute", "qwen3-coder", False, False),
    ],
)
async def test_thinking_and_effort_go_only_where_taken(api, model, stage, name, thinking, effort):
    api.models.add(name)
    api.on(stage, say("Done."))
    await model.complete(request(stage, model=name, effort="low"))
    body = api.seen()[0].body
    assert ("thinking" in body, "output_config" in body) == (thinking, effort)


async def test_a_long_argument_is_streamed_and_so_is_no_stall(api, model, events, monkeypatch):
    monkeypatch.setenv("DELTA_STALL_SECONDS", "5")
    api.argument_seconds = 6
    api.on("execute", call("read_file", path="a"))
    assert (await model.complete(request(tools=TOOLS))).tool_calls
    assert events == []


async def test_an_endpoint_that_rejects_eager_streaming_keeps_the_tool(api, model):
    api.refuse(field="eager_input_streaming")
    api.on("execute", say("Done."))
    await model.complete(request(tools=TOOLS))
    assert api.seen()[1].body["tools"] == TOOLS


async def test_a_key_that_spans_workspaces_is_told_which(api, model, monkeypatch):
    api.workspace = "wrkspc_1"
    api.on("execute", say("Done."))
    with pytest.raises(ModelError, match=r"id is required.*Set ANTHROPIC_WORKSPACE_ID"):
        await model.complete(request())
    await model.close()
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")
    assert (await model.complete(request())).text == "Done."


async def test_json_is_asked_for_as_structured_output_and_again_if_bad(api, model):
    api.on("triage", raw("Hmm."), data({"kind": "edits"}))
    assert await ask(model, request("triage"), Triage) == Triage(kind="edits")
    form = api.seen()[1].body["output_config"]["format"]
    assert form["schema"]["properties"]["kind"]["enum"] == ["read_only", "edits"]


@pytest.mark.parametrize(
    "reason", ["max_tokens", "pause_turn", "refusal", "schema_enforcement_failed", "brand_new"]
)
async def test_every_stop_reason_comes_back_and_its_calls_never_run(api, model, reason):
    api.on("execute", calls(("write_file", '{"path": "a.py", "content": "ha'), stop_reason=reason))
    reply = await model.complete(request())
    assert (reply.stop_reason, reply.tool_calls) == (reason, [])
    assert reply.content[-1]["input"] == {}


async def test_credentials_and_lone_surrogates_never_go_out(api, model):
    api.on("answer", say("Seen."))
    await model.complete(request("answer", messages=[user(f"KEY={KEY} in caf\udce9.txt")]))
    assert api.seen()[0].last == "KEY=[ANTHROPIC_API_KEY] in caf\ufffd.txt"
    assert KEY not in json.dumps(api.seen()[0].body)


async def test_requests_run_side_by_side(api, model):
    api.always("work-review", lambda seen: say(seen.last))
    asked = [request("work-review", messages=[user(str(n))]) for n in range(8)]
    replies = await asyncio.gather(*map(model.complete, asked))
    assert [reply.text for reply in replies] == list("01234567")


async def test_without_credentials_warming_is_quiet_and_a_request_says_what_to_set(model):
    await preload(["claude-sonnet-5-6"])
    with pytest.raises(NoAccess, match="ANTHROPIC_API_KEY"):
        await model.complete(request())


def test_making_a_model_and_looking_for_credentials_import_no_sdk():
    program = (
        "import sys; from delta_core.model import access, opening, structured;"
        "from delta_core.settings import Settings; opening.open_model(Settings(), print);"
        "access.find_missing_access('openai:a', 'bedrock:a', 'vertex:a');"
        "print({'anthropic', 'openai', 'boto3', 'google.auth', 'genai_prices'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


async def test_a_gateway_also_gets_the_key_in_the_older_header(api, model):
    api.on("execute", say("Done."))
    await model.complete(request())
    assert api.seen()[0].headers["x-api-key"] == KEY


async def test_a_gateway_with_its_own_token_never_gets_the_personal_key(api, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-a-personal-key")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    api.on("execute", say("Done."))
    await model.complete(request())
    assert "personal" not in str(api.seen()[0].headers)


async def test_a_redirect_to_another_host_carries_no_key(api, model):
    with FakeApi() as other:
        api.on("execute", error(307, headers=[("location", f"{other.url}/v1/messages")]))
        with pytest.raises(ModelError):
            await model.complete(request())
    assert KEY not in str(other.seen()[0].headers)
