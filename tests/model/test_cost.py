import pytest

from delta_core.base.schema.tokens import Tokens
from delta_core.model.meter import FixedLimit, Meter, OverBudget
from delta_core.model.prices import compute_cost, find_context_window, thinks_adaptively
from delta_core.settings import Price
from tests.model.asking import request
from tests.support.replies import say

MILLION = 1_000_000
EACH = Tokens(**dict.fromkeys(Tokens.model_fields, MILLION))


@pytest.mark.parametrize(
    ("name", "tokens", "dollars"),
    [
        ("claude-sonnet-5-6", EACH, 2 + 10 + 0.10 + 2.5),
        ("claude-haiku-4-5-20251001", EACH, 1 + 5 + 0.10 + 1.25),
        ("claude-haiku-5-5", Tokens(input_tokens=100_000, output_tokens=MILLION), 0.01 + 0.5),
        ("claude-haiku-5-5", Tokens(input_tokens=2, cache_read_tokens=100_000), 0.005001),
        ("claude-opus-5-6", Tokens(), 0),
        ("claude-sonnet-5-5", EACH, 2 + 10 + 0.10 + 2.5),
        ("claude-fable-5-1", Tokens(input_tokens=MILLION, output_tokens=MILLION), 10 + 50),
        ("anthropic/claude-sonnet-5.5", Tokens(output_tokens=MILLION), 10),
        ("openai:anthropic/claude-sonnet-5.6", Tokens(output_tokens=MILLION), 10),
        ("bedrock:global.anthropic.claude-sonnet-5-6", Tokens(output_tokens=MILLION), 10),
        ("bedrock:us.anthropic.claude-sonnet-5-5", Tokens(output_tokens=MILLION), 11),
        ("vertex:claude-haiku-4-5@20251001", Tokens(output_tokens=MILLION), 5),
        ("openai:gpt-6-luna", Tokens(output_tokens=MILLION), 0.5),
    ],
)
def test_listed_prices(name, tokens, dollars):
    assert compute_cost(name, tokens, {}) == pytest.approx(dollars)


def test_settings_override_and_nothing_is_invented():
    prices = {
        "claude-sonnet-5-6": Price(input=4, output=1),
        "local": Price(input=4, output=1, cache_read=0, cache_write=0),
    }
    assert compute_cost("claude-sonnet-5-6", EACH, prices) == pytest.approx(4 + 1 + 0.4 + 5)
    assert compute_cost("local", EACH, prices) == compute_cost("openai:local", EACH, prices) == 5
    assert compute_cost("openai:deepseek-r1:8b", EACH, prices) is None
    assert compute_cost("claude-sonnet-9", EACH, prices) is None


def test_windows_and_generations():
    assert (find_context_window("claude-haiku-5-5"), find_context_window("local")) == (
        MILLION,
        200_000,
    )
    assert (find_context_window("claude-opus-5-5"), find_context_window("openai:gpt-4o")) == (
        MILLION,
        128_000,
    )
    assert thinks_adaptively("anthropic/claude-opus-5")
    assert not thinks_adaptively("claude-sonnet-4-20250514")


async def test_the_meter_adds_up_and_stops_before_the_next_request(api, model):
    spent = []
    meter = Meter(model, spent.append, {}, FixedLimit(1e-9))
    api.always("execute", say("Done."))
    reply = await meter.complete(request())
    with pytest.raises(OverBudget):
        await meter.complete(request())
    assert len(api.seen()) == 1
    assert [event.cost_usd for event in spent] == [meter.usage.cost_usd]
    assert meter.usage.output_tokens == reply.tokens.output_tokens


async def test_without_a_budget_a_model_needs_no_price(api, model):
    meter = Meter(model, print, {}, FixedLimit(None))
    api.models.add("local")
    api.on("execute", say("Done."))
    await meter.complete(request(model="local"))
    assert meter.usage.unpriced_models == ["local"]


async def test_a_server_that_reports_no_usage_still_uses_up_the_budget(chat_api, model):
    meter = Meter(model, print, {}, FixedLimit(1e-9))
    chat_api.refuse(field="stream_options")
    chat_api.on("execute", say("Done."))
    await meter.complete(request(model="openai:gpt-4.1"))
    with pytest.raises(OverBudget):
        await meter.complete(request(model="openai:gpt-4.1"))
