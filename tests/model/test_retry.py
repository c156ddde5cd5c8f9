import asyncio
import time
from email.utils import formatdate

import pytest

from delta_core.model.base import ModelError
from delta_core.model.router import Router
from tests.model.asking import request
from tests.support.replies import error, say


@pytest.fixture
async def waiting(api):
    """Returns a function that starts a request, and gives its task and its first `Retrying`."""
    events, tasks = asyncio.Queue(), []
    model = Router(events.put_nowait)

    async def start():
        tasks.append(asyncio.create_task(model.complete(request())))
        return model, tasks[-1], await events.get()

    yield start
    for task in tasks:
        task.cancel()
    await model.close()


async def test_an_ordinary_fault_is_retried_six_times(api, model, events):
    api.always("execute", error(500))
    with pytest.raises(ModelError, match="failed"):
        await model.complete(request())
    assert [(event.attempt, event.limit) for event in events] == [(n, 6) for n in range(1, 7)]


@pytest.mark.parametrize("fault", [error(429), error(529), error(503, "The model is overloaded")])
async def test_a_busy_model_is_retried_for_a_time_and_not_a_count(api, model, events, fault):
    api.on("execute", *[fault] * 20, say("Done."))
    assert (await model.complete(request())).text == "Done."
    assert all(event.attempt <= event.limit for event in events)


async def test_the_time_budget_ends_the_retries(api, model, monkeypatch):
    monkeypatch.setenv("DELTA_RETRY_SECONDS", "3")
    api.always("execute", error(529))
    with pytest.raises(ModelError, match=r"overloaded.*DELTA_RETRY_SECONDS"):
        await model.complete(request())
    assert len(api.seen()) == 4


async def test_a_wait_past_the_budget_fails_at_once(api, model, events):
    api.on("execute", error(429, retry_after=86_400))
    with pytest.raises(ModelError, match="asks for a wait of 86400 s"):
        await model.complete(request())
    assert events == []


@pytest.mark.parametrize(
    ("header", "least", "most"),
    [("60", 60, 75), ("-3", 0, 0), ("nan", 0.25, 0.32), ("soon", 0.25, 0.32), ("date", 80, 125)],
)
async def test_retry_after_is_obeyed_with_jitter_on_top(api, waiting, header, least, most):
    value = formatdate(time.time() + 100, usegmt=True) if header == "date" else header
    api.always("execute", error(429, retry_after=value))
    *_, event = await waiting()
    assert least <= event.wait_seconds <= most


async def test_a_pause_holds_that_models_requests_and_no_others(api, waiting):
    api.on("execute", error(429, retry_after=100), say("Haiku."))
    model, *_ = await waiting()
    held = asyncio.create_task(model.complete(request("plan")))
    assert (await model.complete(request(model="claude-haiku-5-5"))).text == "Haiku."
    assert (held.done(), api.seen("plan")) == (False, [])
    held.cancel()


async def test_a_cancelled_wait_holds_nothing_up(api, waiting):
    api.on("execute", error(429, retry_after=100), say("Later."))
    model, task, _ = await waiting()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (await model.complete(request())).text == "Later."


async def test_many_requests_all_get_through_a_tight_rate_limit(api, model):
    served = [0.0]

    def limit(_):
        if time.monotonic() - served[-1] < 0.03:
            return error(429, retry_after=0.03)
        served.append(time.monotonic())
        return say("Done.")

    api.always("execute", limit)
    replies = await asyncio.gather(*(model.complete(request()) for _ in range(12)))
    assert [reply.text for reply in replies] == ["Done."] * 12
