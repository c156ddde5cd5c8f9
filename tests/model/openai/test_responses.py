import json
from dataclasses import replace

import pytest

from delta_core.model.base import ModelError, PromptTooLong
from delta_core.model.openai import endpoint
from delta_core.model.router import Router
from delta_tui.cli.main import main
from tests.model.asking import TOOLS, answered, request, user
from tests.support.api import KEY
from tests.support.replies import calls, error, say
from tests.support.responses_api import ResponsesApi
from tests.support.user import DONE, agreeable, write

SOL = request(model="openai:gpt-6.1-sol", tools=TOOLS)
READING = calls(("read_file", {"path": "a"}), text="Reading.")


@pytest.fixture
def gateway(serve):
    """Serves both APIs, at an address that Delta does not know as OpenAI's."""
    return serve(ResponsesApi())


@pytest.fixture
def openai(gateway, monkeypatch):
    monkeypatch.setattr(endpoint, "_RESPONSES_DOMAINS", ("127.0.0.1",))
    return gateway


def list_apis(server):
    return [seen.path.removeprefix("/v1/") for seen in server.seen()]


async def go_on(model, asked):
    """Asks, and returns the request that would follow the reply, as a journal would keep it."""
    reply = await model.complete(asked)
    return replace(asked, messages=json.loads(json.dumps([*asked.messages, *answered(reply)])))


@pytest.mark.parametrize(
    ("address", "field"),
    [
        ("", "input"),
        ("https://eu.api.openai.com/v1", "input"),
        ("https://shop.openai.azure.com/openai/v1/", "input"),
        ("https://openrouter.ai/api/v1", "messages"),
        ("https://notapi.openai.com.example.com/v1", "messages"),
    ],
)
async def test_the_address_chooses_the_api(model, monkeypatch, address, field):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    adapter = await model.open_adapter(SOL.model)
    assert field in adapter.build_body(SOL, endpoint.EndpointLimits())[0]


async def test_reasoning_goes_back_encrypted_with_what_it_led_to(openai, model):
    openai.on("execute", replace(READING, thought="Let me look."), say("Done."))
    thoughts = []
    await model.complete(await go_on(model, replace(SOL, on_thought=thoughts.append)))
    _, reasoning, message, call, result = openai.seen()[1].wire["input"]
    assert reasoning["encrypted_content"] and reasoning["summary"][0]["text"] == thoughts[0]
    assert (message["phase"], call["call_id"]) == ("commentary", result["call_id"])


async def test_a_400_that_points_to_responses_moves_that_model_there(gateway, model, events):
    gateway.always("execute", READING)
    await model.complete(await go_on(model, SOL))
    await model.complete(replace(SOL, model="openai:gpt-4.1"))
    assert list_apis(gateway) == ["chat/completions", "responses", "responses", "chat/completions"]
    assert events == []


async def test_a_resumed_history_finds_its_way_back_to_responses(gateway, model):
    gateway.always("execute", READING)
    later, resumed = await go_on(model, SOL), Router(print)
    await resumed.complete(later)
    await resumed.close()
    assert "encrypted_content" in gateway.seen()[-1].wire["input"][1]


@pytest.mark.parametrize(
    "fault", [error(404, "Resource not found"), error(400, "Model not supported")]
)
async def test_a_deployment_without_responses_gets_chat_completions(openai, model, fault):
    openai.on("execute", fault, say("Done."))
    await model.complete(replace(SOL, model="openai:deepseek-reasoner"))
    assert list_apis(openai) == ["responses", "chat/completions"]


async def test_reasoning_that_can_no_longer_be_read_is_left_out(openai, model):
    openai.always("execute", READING)
    later = await go_on(model, SOL)
    openai.secret = "another organization's"
    await model.complete(later)
    assert not any("id" in item for item in openai.seen()[-1].wire["input"])


@pytest.mark.parametrize(
    ("name", "dropped"), [("gpt-6.1-sol", "reasoning"), ("gpt-4.1", "include")]
)
async def test_what_an_account_or_a_model_lacks_is_dropped(openai, model, name, dropped):
    openai.verified = False
    openai.always("execute", READING)
    await model.complete(await go_on(model, replace(SOL, model=f"openai:{name}")))
    assert [dropped in seen.wire for seen in openai.seen()] == [True, False, False]


@pytest.mark.parametrize(
    ("code", "kind"),
    [("context_length_exceeded", PromptTooLong), ("insufficient_quota", ModelError)],
)
async def test_an_error_event_keeps_its_words(openai, model, code, kind):
    event = {"type": "error", "code": code, "message": "Its own words"}
    openai.encode_stream = lambda *_: [(openai.encode_event(event), 0)]
    openai.on("execute", say(""))
    with pytest.raises(kind, match="Its own words"):
        await model.complete(SOL)


async def test_other_providers_take_a_history_from_responses(openai, api, model):
    for server in (openai, api):
        server.always("execute", READING)
    asked = replace(SOL, messages=[user("Hello")])
    for name in (SOL.model, "claude-sonnet-5-6", "openai:gpt-6-luna", SOL.model):
        asked = await go_on(model, replace(asked, model=name))
    assert "encrypted" not in json.dumps(api.seen()[0].wire)
    assert [item["type"] for item in openai.seen()[-1].wire["input"]].count("reasoning") == 1


def test_the_default_models_carry_a_request_through(openai, repo):
    agreeable(openai)
    openai.on("execute", write(), DONE)
    assert main(["run", "-m", "Add bye()", "-w", str(repo.path), "-y", "--provider", "openai"]) == 0
    assert set(list_apis(openai)) == {"responses"} and repo.has("bye.py")
