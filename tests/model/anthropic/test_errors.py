import asyncio
import socket

import pytest

from delta_core.errors import UsageError
from delta_core.events import Retrying
from delta_core.model import errors
from delta_core.model.base import ModelError, PromptTooLong, UnknownModel
from tests.model.asking import request, user
from tests.support.api import KEY
from tests.support.replies import calls, cut, dropped, error, hang, page, pings, say, stream_error


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (error(429), "rate limit"),
        (error(500, retry_after=None), "failed"),
        (error(529), "overloaded"),
        (error(408), "failed"),
        (dropped(), "dropped"),
        (cut(), "ended early"),
        (stream_error(), "overloaded"),
        (stream_error("api_error"), "failed"),
        (calls(("read_file", '{"path": "a')), "garbled"),
        (calls(("read_file", "[1]")), "garbled"),
    ],
)
async def test_a_passing_fault_is_retried_and_leaves_no_trace(api, model, events, fault, reason):
    api.on("execute", fault, say("Whole."))
    reply = await model.complete(request())
    assert (reply.text, reply.tool_calls) == ("Whole.", [])
    [retrying] = events
    assert (retrying.stage, retrying.attempt) == ("execute", 1)
    assert reason in retrying.reason
    assert api.seen()[0].body == api.seen()[1].body


async def test_a_stalled_stream_is_retried(api, model, events, monkeypatch):
    monkeypatch.setenv("DELTA_STALL_SECONDS", "0.2")
    api.on("execute", hang("Half"))
    api.always("execute", say("Whole."))
    assert (await model.complete(request())).text == "Whole."
    assert "stalled" in events[0].reason


async def test_a_stream_of_nothing_but_pings_is_a_stall(api, model, events, monkeypatch):
    monkeypatch.setenv("DELTA_STALL_SECONDS", "0.1")
    api.on("execute", pings("Half"))
    api.always("execute", say("Whole."))
    assert (await model.complete(request())).text == "Whole."
    assert "stalled" in events[0].reason


async def test_a_gateways_error_page_is_retried_and_shown_as_text(api, model, events):
    html = "<html><head><style>p {}</style><title>502 Bad Gateway</title></head><p>Oh</p></html>"
    api.on("execute", page(502, html), say("Whole."))
    assert (await model.complete(request())).text == "Whole."
    assert events[0].reason == "The API failed (502: 502 Bad Gateway)"


@pytest.mark.parametrize("status", [200, 400, 401, 403, 404])
async def test_any_other_web_page_points_at_the_address(api, model, status):
    api.on("execute", page(status, "<!DOCTYPE html><h1>Log in to use this model</h1>"))
    with pytest.raises(ModelError, match=r"a web page.*ANTHROPIC_BASE_URL") as caught:
        await model.complete(request())
    assert "<" not in str(caught.value)
    assert len(api.seen()) == 1


async def test_a_stream_can_be_cancelled_and_the_model_goes_on(api, model, events):
    api.on("execute", hang("Half"), say("Next."))
    begun = asyncio.Event()
    waiting = asyncio.create_task(model.complete(request(on_text=lambda _: begun.set())))
    await begun.wait()
    waiting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await waiting
    assert ((await model.complete(request())).text, events) == ("Next.", [])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (error(402), "out of credit"),
        (error(400, "Your credit balance is too low"), "out of credit"),
        (error(429, "insufficient_quota"), "out of credit"),
        (stream_error("billing_error"), "out of credit"),
        (error(429, "Any words", code="enforced_spend_limit_reached"), "out of credit"),
        (error(400, "Any words", code="request_body_too_large_after_decoding"), "too long"),
        (error(529, headers=[("x-should-retry", "false")]), "overloaded"),
        (error(403), "denied access"),
        (error(404, "Not found"), "ANTHROPIC_BASE_URL"),
        (error(400, "Invalid model name passed in"), "does not know the model"),
        (error(413), "too long"),
        (error(400, "messages.3: something else"), "rejected the request: messages.3"),
    ],
)
async def test_a_lasting_fault_has_its_own_message_and_no_retry(api, model, events, fault, message):
    api.on("execute", fault)
    with pytest.raises(ModelError, match=message) as raised:
        await model.complete(request())
    assert raised.value.remedy
    assert (len(api.seen()), events) == (1, [])


async def test_a_bad_key_is_named_by_its_variable_and_never_shown(api, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-wrong1")
    api.refuse(key="sk-wrong1")
    with pytest.raises(ModelError, match=r"not accepted.*Check ANTHROPIC_API_KEY") as raised:
        await model.complete(request())
    assert "sk-wrong1" not in str(raised.value)


@pytest.mark.parametrize("key", [f"{KEY}\nmore", f"“{KEY}”"])
async def test_a_badly_pasted_key_is_explained_and_never_shown(api, model, monkeypatch, key):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    with pytest.raises(ModelError, match="Check ANTHROPIC_API_KEY") as raised:
        await model.complete(request())
    assert KEY not in str(raised.value)


async def test_an_unknown_model_is_named(api, model):
    api.refuse(model="gpt-5-mini")
    with pytest.raises(UnknownModel) as raised:
        await model.complete(request(model="gpt-5-mini"))
    assert raised.value.model == "gpt-5-mini"


async def test_a_prompt_past_the_window(api, model):
    api.window = 100
    with pytest.raises(PromptTooLong):
        await model.complete(request(messages=[user("word " * 200)]))


async def test_no_network_names_the_host_and_not_its_password(api, model, events, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://me:hunter2@{host}/private")
        monkeypatch.setattr("delta_core.model.http_adapter.CONNECT_SECONDS", 0.2)
        with pytest.raises(ModelError, match=f"Cannot connect to http://{host} ") as raised:
            await model.complete(request())
    assert "hunter2" not in str(raised.value)
    assert [type(event) for event in events] == [Retrying] * errors.UNREACHABLE_RETRIES


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ANTHROPIC_BASE_URL", "gateway.invalid"),
        ("ANTHROPIC_BASE_URL", "http://127.0.0.1:port"),
        ("DELTA_STALL_SECONDS", "never"),
        ("DELTA_RETRY_SECONDS", "-1"),
    ],
)
async def test_a_bad_variable_is_named(api, model, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=name):
        await model.complete(request())
