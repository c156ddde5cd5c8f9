"""A reply to a prompt that the server cut short is void, and a gateway's odd count is not."""

import pytest

from delta_core.model.base import PromptTooLong
from delta_core.model.meter import FixedLimit, Meter
from tests.model.asking import request, user
from tests.support.api import FakeApi
from tests.support.chat_api import ChatApi
from tests.support.replies import say


@pytest.fixture(params=["local", "openai:local"])
def name(request):
    return request.param


@pytest.fixture
def server(name, serve):
    server = serve(FakeApi() if name == "local" else ChatApi())
    server.models.add("local")
    server.always("work-review", say("All is well."))
    return server


@pytest.fixture
def review(model, events, name):
    meter = Meter(model, events.append, {}, FixedLimit(None))

    def review(tokens):
        code = "+v = ab(c) + 12\n" * (tokens // 4)
        return meter.complete(request("work-review", model=name, messages=[user(code)]))

    return review


@pytest.mark.parametrize(
    ("sent", "window", "read"),
    [(11_000, 4096, 4096), (4200, 4096, 2050), (4200, 4096, 4096), (9000, 5555, 5555),
     (10_200, 10_000, 10_000)],
)  # fmt: skip
async def test_a_cut_prompt_voids_its_reply(server, review, events, sent, window, read):
    server.cut_prompts(window, to=read)
    with pytest.raises(PromptTooLong, match=r"OLLAMA_CONTEXT_LENGTH.*context_window") as caught:
        await review(sent)
    assert caught.value.window == read
    assert events[0].tokens.prompt_tokens == read
    assert (await review(1500)).text == "All is well."


async def test_a_server_that_cuts_to_half_is_known_to_read_more(server, review):
    server.cut_prompts(4096, to=2050)
    whole = await review(3000)
    with pytest.raises(PromptTooLong) as caught:
        await review(5000)
    assert caught.value.window == whole.tokens.prompt_tokens


@pytest.mark.parametrize(
    ("count", "tests"),
    [(lambda _: 0, 0), (lambda _: 10, 0), (lambda _: 1500, 3), (lambda n: n // 4, 2),
     (lambda n: n, 0)],
    ids=["none", "nominal", "fixed", "uncached", "true"],
)  # fmt: skip
async def test_a_gateway_that_miscounts_is_tested_once_at_most(server, review, count, tests):
    server.count_prompt = count
    for tokens in (11_000, 12_500):
        assert (await review(tokens)).text == "All is well."
    assert len(server.seen()) == 2 + tests


async def test_a_whole_prompt_may_have_the_size_of_a_window(server, review):
    await review(4000)
    extra = 4096 - server.seen()[0].parts[-1].total_tokens
    server.count_prompt = lambda tokens: tokens + extra
    assert (await review(4000)).tokens.prompt_tokens == 4096


async def test_the_effort_of_a_review_reaches_a_model_of_any_name(server, model, name):
    server.validate = lambda seen: None
    await model.complete(request("work-review", model=name, effort="high"))
    wire = server.seen()[0].wire
    assert (wire.get("reasoning_effort") or wire["output_config"]["effort"]) == "high"
