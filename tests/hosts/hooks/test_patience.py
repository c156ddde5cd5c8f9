"""How long a stop waits for a reviewer that fails, says nothing, or is only slow."""

import pytest

from delta_core.hosts.hooks import reviewing_model
from tests.hosts.hooks.agent import BAD, GOOD, get_denial
from tests.support.replies import error, hang, pings, verdicts


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(reviewing_model, "PATIENCE_SECONDS", 2)


def stop_after_writing(claude, text=GOOD):
    claude.prompt()
    claude.write("total.py", text)
    return claude.stop()


def test_a_reviewer_that_asks_for_a_minutes_wait_is_given_up_at_once(claude, api):
    api.on("work-review", error(529, retry_after=55))
    assert "asks for a wait" in stop_after_writing(claude)["systemMessage"]


@pytest.mark.parametrize("replies", [[hang()], [hang('{"verd')], [error(529), hang()]])
def test_a_silent_reviewer_is_given_up_and_the_push_stays_held(claude, api, impatient, replies):
    api.on("work-review", *replies)
    message = stop_after_writing(claude)["systemMessage"]
    assert "unreviewed" in message and "gave no answer for 2 seconds" in message
    api.on("work-review", error(529, retry_after=55))
    assert get_denial(claude.ask_to_run("git push"))


def test_a_failed_check_is_sent_back_without_a_second_wait(claude, repo, api, impatient):
    repo.write(".delta.yaml", "checks: [{rule: '1.1', forbid_added: 'print'}]")
    api.on("work-review", hang())
    assert stop_after_writing(claude, BAD)["decision"] == "block"
    assert [seen.stage for seen in api.seen()] == ["work-review"]


def test_a_reviewer_that_thinks_unseen_is_awaited_until_the_hooks_time_is_up(
    claude, api, impatient, monkeypatch
):
    monkeypatch.setattr("delta_core.hosts.hooks.handling._MODEL_SHARE", 0.01)
    api.on("work-review", pings())
    assert "the hook's time ran out" in stop_after_writing(claude)["systemMessage"]


def test_the_user_can_allow_a_slow_server_more_time(claude, api, monkeypatch):
    monkeypatch.setattr(reviewing_model, "PATIENCE_SECONDS", 0.5)
    monkeypatch.setenv("DELTA_STALL_SECONDS", "60")
    api.on("work-review", error(529), verdicts())
    api.first_token_seconds = 1
    assert "Approved" in stop_after_writing(claude)["systemMessage"]
