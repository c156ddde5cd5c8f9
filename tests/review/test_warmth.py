import threading

import pytest

from delta_core.review import verdict_requests, warmth
from tests.review.conftest import many_rules
from tests.support.replies import verdicts


@pytest.fixture
async def planned(bench, api):
    """A plan review has just put 216 rules in the cache."""
    many_rules(bench.repo, 216)
    api.always("plan-review", verdicts())
    await bench.plan()
    return bench


def writes(api):
    return [seen.usage["cache_creation_input_tokens"] > 0 for seen in api.seen("work-review")]


async def test_with_cached_rules_and_a_small_change_no_shard_waits(planned, api):
    all_sent = threading.Barrier(verdict_requests.MAX_SHARDS, timeout=30)

    def once_all_are_sent(seen):
        all_sent.wait()
        return verdicts()

    api.always("work-review", once_all_are_sent)
    assert (await planned.work()).status == "approved"
    assert writes(api) == [False] * verdict_requests.MAX_SHARDS
    assert min(seen.usage["cache_read_input_tokens"] for seen in api.seen("work-review")) > 2000


@pytest.mark.parametrize("cause", ["large change", "expired", "other rules"])
async def test_otherwise_the_first_shard_fills_the_cache(planned, api, monkeypatch, cause):
    if cause == "large change":
        planned.repo.write("more.py", "x = 1\n" * verdict_requests.SHORT_EVIDENCE)
    elif cause == "expired":
        monkeypatch.setattr(warmth, "WARM_SECONDS", 0)
    else:
        many_rules(planned.repo, 200)
    api.always("work-review", verdicts())
    assert (await planned.work()).status == "approved"
    assert writes(api) == [True] + [False] * (verdict_requests.MAX_SHARDS - 1)
