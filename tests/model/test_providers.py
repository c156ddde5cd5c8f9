"""What holds for every provider, each through its real SDK."""

import json
import sys
from dataclasses import replace

import pytest
from anthropic._cloud_clients.aws import _auth as aws_auth

from delta_core.base.providers import PROVIDERS, name_default_model
from delta_core.base.secrets import child_environment, redact
from delta_core.errors import UsageError
from delta_core.model.base import ModelError, PromptTooLong, RequestRejected, UnknownModel
from delta_core.model.openai import endpoint
from delta_core.model.opening import open_model
from delta_core.model.prices import has_price
from delta_core.model.structured import ask
from delta_core.settings import Settings
from tests.model.asking import TOOLS, Triage, answered, request, user
from tests.support.api import KEY, FakeApi
from tests.support.chat_api import ChatApi
from tests.support.cloud_apis import AWS_SECRET, BedrockApi, FoundryApi, VertexApi
from tests.support.replies import (
    calls,
    cut,
    data,
    dropped,
    error,
    pings,
    refusal,
    say,
    stream_error,
)
from tests.support.responses_api import ResponsesApi

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
TWO_CALLS = calls(("read_file", {"path": "é" * 60}), ("read_file", {}), text="Reading.")


@pytest.fixture(autouse=True)
def forget_aws_session():
    """The SDK keeps one AWS session, and so its credentials, for the life of the process."""
    aws_auth._get_session.cache_clear()


@pytest.fixture(params=["anthropic", "openai", "responses", "bedrock", "vertex", "foundry"])
def provider(request, monkeypatch):
    if request.param == "responses":
        monkeypatch.setattr(endpoint, "_RESPONSES_DOMAINS", ("127.0.0.1",))
        return PROVIDERS["openai"]
    return PROVIDERS[request.param]


@pytest.fixture
def server(provider, serve, tmp_path):
    servers = {"openai": ResponsesApi, "bedrock": BedrockApi, "foundry": FoundryApi}
    servers["vertex"] = lambda: VertexApi(tmp_path)
    return serve(servers.get(provider.name, FakeApi)())


@pytest.fixture
def hello(provider):
    return request(model=name_default_model(provider, "agent"))


async def test_text_tools_and_usage(server, model, hello):
    server.on("execute", TWO_CALLS, say("Zürich 🙂 " * 30))
    texts = []
    first = replace(hello, tools=TOOLS, growing=True, messages=[user([IMAGE])])
    reply = await model.complete(first)
    assert [call["input"] for call in reply.tool_calls] == [{"path": "é" * 60}, {}]
    history = [*first.messages, *answered(reply)]
    reply = await model.complete(replace(first, messages=history, on_text=texts.append))
    assert reply.text == "".join(texts) == "Zürich 🙂 " * 30
    assert (len(texts) > 1, reply.stop_reason) == (True, "end_turn")
    seen = server.seen()[-1]
    assert reply.tokens.output_tokens == seen.usage["output_tokens"]
    assert reply.tokens.prompt_tokens == seen.parts[-1].total_tokens
    assert has_price(hello.model, {})


async def test_a_structured_reply(server, model, provider):
    server.on("triage", data({"kind": "edits"}))
    triage = request("triage", model=name_default_model(provider, "fast"), effort="low")
    assert await ask(model, triage, Triage) == Triage(kind="edits")
    assert {"response_format", "output_config", "text"} & server.seen()[0].wire.keys()


async def test_a_cut_off_and_a_refusal(server, model, hello):
    server.on("execute", calls(("read_file", '{"path": "a'), stop_reason="max_tokens"), refusal())
    reply = await model.complete(hello)
    assert (reply.stop_reason, reply.tool_calls) == ("max_tokens", [])
    reply = await model.complete(hello)
    assert (reply.stop_reason, "could enable harm" in reply.refusal) == ("refusal", True)


async def test_passing_faults_are_retried(server, model, hello, events):
    garbled = calls(("read_file", '{"path": "a'))
    faults = [error(429), error(500), dropped(), cut(), stream_error(), garbled]
    server.on("execute", *faults, say("Whole."))
    assert (await model.complete(hello)).text == "Whole."
    assert len(events) == len(faults)
    assert events[0].reason == "The API's rate limit was reached (429: A scripted error)"


async def test_a_stream_of_pings_is_a_stall(server, model, hello, events, monkeypatch):
    monkeypatch.setenv("DELTA_STALL_SECONDS", "0.1")
    server.on("execute", pings("Half"))
    server.always("execute", say("Whole."))
    assert (await model.complete(hello)).text == "Whole."
    assert "stalled" in events[0].reason


async def test_after_a_stall_the_next_try_may_stay_silent_for_longer(
    server, model, hello, monkeypatch
):
    monkeypatch.setenv("DELTA_STALL_SECONDS", "0.1")
    server.first_token_seconds = 0.15
    server.always("execute", say("Whole."))
    assert (await model.complete(hello)).text == "Whole."


async def test_deltas_own_key_wins(server, model, hello, provider, monkeypatch):
    monkeypatch.setenv("DELTA_API_KEY", KEY if provider.key_variable else "not-for-this-cloud")
    monkeypatch.setenv(provider.key_variable or "UNUSED", "the-agents-own-key")
    server.on("execute", say("Done."))
    await model.complete(hello)
    assert server.seen()[0].key == KEY and "agents-own" not in str(server.seen()[0].headers)


async def test_lasting_faults_are_named_and_never_show_the_key(server, model, hello, provider):
    key = AWS_SECRET if provider.name == "bedrock" else KEY
    server.on("execute", error(401, f"Bad key {key}"), error(404, "No such model"))
    with pytest.raises(ModelError, match=f"Check {provider.find_credentials()}") as raised:
        await model.complete(hello)
    assert key not in str(raised.value)
    with pytest.raises(UnknownModel, match="No such model"):
        await model.complete(hello)
    server.window = 5
    with pytest.raises(PromptTooLong):
        await model.complete(hello)


@pytest.mark.parametrize(
    ("fault", "blamed"),
    [
        (error(400, "tools.0.custom.input_schema: JSON schema is invalid"), (["read_file"], False)),
        (error(400, "Invalid 'tools[0].function.parameters'"), (["read_file"], False)),
        (error(400, "Too big", code="image_dimensions_too_large"), ([], True)),
        (error(400, "Something else"), ([], False)),
    ],
)
@pytest.mark.parametrize("provider", [PROVIDERS["anthropic"], PROVIDERS["openai"]])
async def test_a_rejection_says_what_it_blames(server, model, hello, fault, blamed):
    server.on("execute", fault)
    with pytest.raises(RequestRejected) as raised:
        await model.complete(replace(hello, tools=TOOLS, messages=[user([IMAGE])]))
    assert (raised.value.tools, raised.value.image) == blamed


async def test_secrets_stay_out_of_prompts_and_children(server, model, hello, provider):
    names = {*provider.keys, *provider.cloud_secrets} & server.environment.keys()
    secrets = " ".join(server.environment[name] for name in names)
    server.on("execute", say("Seen."))
    await model.complete(replace(hello, messages=[user(secrets)]))
    assert names and not names & child_environment().keys()
    assert not any(secret in json.dumps(server.seen()[0].wire) for secret in secrets.split())


async def test_another_providers_key_is_never_sent(server, model, hello, provider, monkeypatch):
    for other in PROVIDERS.values():
        if other.keys and other is not provider:
            monkeypatch.setenv(other.keys[0], "a-key-for-someone-else")
    server.on("execute", say("Seen."))
    await model.complete(hello)
    assert "someone-else" not in str(server.seen()[0].headers)


async def test_the_variables_of_a_provider_not_in_use_reach_commands(api, model, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", AWS_SECRET)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-the-users-own-program")
    await model.open_adapter("claude-sonnet-5-6")
    assert {"AWS_SECRET_ACCESS_KEY", "OPENAI_API_KEY"} <= child_environment().keys()
    assert redact("sk-for-the-users-own-program") == "[OPENAI_API_KEY]"


async def test_either_key_that_codex_logs_in_with_is_kept_from_commands(monkeypatch):
    keys = {"CODEX_API_KEY", "OPENAI_API_KEY"}
    for name in keys:
        monkeypatch.setenv(name, "sk-the-reviewers-own-key")
    async with open_model(Settings(models={"reviewer": "codex:"}), print):
        assert not keys & child_environment().keys()


async def test_a_history_goes_from_provider_to_provider(api, chat_api, serve, model):
    servers = (api, chat_api, serve(BedrockApi()))
    for server in servers:
        server.always("execute", TWO_CALLS)
    claude, gemini = "claude-sonnet-5-6", "openai:gemini-3.8-flash"
    names = [claude, gemini, gemini, "openai:deepseek-reasoner", "openai:deepseek-reasoner"]
    history = [user("Hello")]
    for name in [*names, "openai:gpt-4.1", f"bedrock:global.anthropic.{claude}", gemini, claude]:
        reply = await model.complete(request(model=name, messages=history, tools=TOOLS))
        history += json.loads(json.dumps(answered(reply)))
    assert [server.violations for server in servers] == [[], [], []]
    sent = [json.dumps(seen.wire) for seen in chat_api.seen()]
    assert [text.count('"Thinking."') for text in sent] == [0, 0, 0, 0, 1, 0, 0]
    assert (sent[-1].count("extra_content"), sent[-1].count("skip_thought")) == (7, 5)
    assert json.dumps(api.seen()[-1].wire).count('"signature"') == 2


@pytest.mark.parametrize(
    ("provider", "unset", "message"),
    [
        ("bedrock", ["AWS_REGION"], "bedrock needs AWS_REGION"),
        ("bedrock", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "resolve AWS credentials"),
        ("bedrock", ["AWS_SECRET_ACCESS_KEY"], "Partial credentials"),
        ("vertex", ["CLOUD_ML_REGION"], "vertex needs CLOUD_ML_REGION"),
        ("vertex", ["ANTHROPIC_VERTEX_PROJECT_ID"], "needs ANTHROPIC_VERTEX_PROJECT_ID"),
        ("vertex", ["GOOGLE_APPLICATION_CREDENTIALS"], "default credentials were not found"),
        ("foundry", ["ANTHROPIC_FOUNDRY_BASE_URL"], "needs ANTHROPIC_FOUNDRY_RESOURCE"),
    ],
    indirect=["provider"],
)
async def test_a_missing_variable_is_named(server, model, hello, monkeypatch, unset, message):
    for name in unset:
        monkeypatch.delenv(name)
    with pytest.raises((UsageError, ModelError), match=message):
        await model.complete(hello)


async def test_bedrock_may_refuse_structured_output_and_explains_a_404(serve, model):
    server = serve(BedrockApi())
    server.refuse(field="format")
    server.on("triage", data({"kind": "edits"}), error(404, "Model use case details are missing"))
    triage = request("triage", model=name_default_model(PROVIDERS["bedrock"], "fast"))
    assert await ask(model, triage, Triage) == Triage(kind="edits")
    with pytest.raises(UnknownModel, match="use case details"):
        await model.complete(triage)


async def test_bedrock_takes_an_api_key(serve, model, monkeypatch):
    server = serve(BedrockApi())
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    server.on("execute", say("Done."))
    await model.complete(request(model="bedrock:global.anthropic.claude-sonnet-5-6"))
    assert server.seen()[0].headers["authorization"] == f"Bearer {KEY}"


async def test_a_missing_extra_is_named(model, monkeypatch):
    lacking = PROVIDERS["vertex"]._replace(extra_package="not_installed.auth")
    monkeypatch.setitem(PROVIDERS, "vertex", lacking)
    with pytest.raises(UsageError, match=r"pip install .*'anthropic\[vertex\]'") as caught:
        await model.complete(request(model="vertex:claude-sonnet-5-6"))
    assert sys.executable in str(caught.value)


@pytest.mark.parametrize(
    "kind, variable, name",
    [
        (FakeApi, "ANTHROPIC_CUSTOM_HEADERS", "claude-sonnet-5-6"),
        (ChatApi, "OPENAI_CUSTOM_HEADERS", "openai:gpt-4.1"),
    ],
)
async def test_custom_headers_do_not_follow_a_redirect(
    serve, model, monkeypatch, kind, variable, name
):
    monkeypatch.setenv(variable, "gateway-auth: Bearer dummy-0123456789")
    server = serve(kind())
    with kind() as other:
        path = "messages" if kind is FakeApi else "chat/completions"
        server.on("execute", error(307, headers=[("location", f"{other.url}/v1/{path}")]))
        with pytest.raises(ModelError):
            await model.complete(replace(request(), model=name))
    assert "dummy-0123456789" in str(server.seen()[0].headers)
    assert "dummy-0123456789" not in str(other.seen()[0].headers)
