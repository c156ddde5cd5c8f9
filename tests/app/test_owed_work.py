"""Putting rules off, waiving them and setting their levels, in the app on the real pipeline."""

from functools import partial

import pytest
import yaml

from delta_core.settings import Options
from delta_tui.control.launcher import Launcher
from tests.app.driving import WIDE, running
from tests.support.replies import data, verdicts
from tests.support.user import DONE, agreeable, write


@pytest.fixture
def draft(api, repo):
    agreeable(api)
    api.always("work-review", verdicts({"2.1": 2}))
    api.on("execute", write())
    api.always("execute", DONE)
    return Launcher(partial(Options, work_dir=repo.path, permissions="auto"), "Only the code")


@pytest.mark.parametrize("typed", [None, "/later"])
async def test_one_key_gets_a_draft_past_its_plan(api, draft, typed):
    api.always("plan-review", verdicts({"2.1": 2}, needs_user=True))
    api.on("infer", data({"sufficient": False, "questions": ["No tests?", "No docs?"]}))
    async with running(draft, WIDE) as user:
        await user.sees("No tests?", "Later, before publishing", "Waive these")
        await user.is_asked()
        await (user.enters(typed) if typed else user.answers("l"))
        await user.sees("Deferred: 1 rule owed", "Owed before publishing", "Feedback · 1 owed")
        assert "❯ Later, before publishing" in user.screen
        await user.is_idle()
        await user.enters("/waive 2.1 A constant")
        await user.until(lambda: "Owed before publishing" not in user.screen)


async def test_a_sentence_that_starts_with_a_key_is_an_answer(api, draft):
    api.on("plan-review", *[verdicts({"2.1": 2}, needs_user=True)] * 2)
    api.on("infer", data({"sufficient": False, "questions": ["No tests?"]}))
    async with running(draft) as user:
        await user.is_asked()
        await user.enters("write a little test")
        await api.arrived("plan", 2)
        assert "A: write a little test" in api.seen("plan")[1].last


async def test_a_pause_waives_all_that_fails(api, draft):
    api.always("work-review", verdicts({"1.2": 3, "2.1": 2}))
    async with running(draft) as user:
        await user.answers("w")
        await user.sees("Why waive rules 1.2, 2.1?")
        await user.enters("A spike")
        await user.sees("Waived:", "2 waived")


async def test_the_rules_view_sets_a_level_for_the_pending_change(repo, draft):
    async with running(draft, WIDE) as user:
        await user.answers("l")
        await user.sees("Deferred: 1 rule owed")
        await user.is_idle()
        await user.enters("/rules comes with tests")
        await user.sees("AGENTS.md:8")
        await user.press("down", "ctrl+l")
        await user.sees("The level of rule 2.1")
        await user.press("down", "down", "enter")
        await user.sees("Rule 2.1 now only warns")
        assert "Owed before publishing" not in user.screen
        await user.enters("/review")
        await user.sees("Approved:", "1 warning")
    saved = yaml.safe_load(repo.read(".delta.yaml"))["levels"]
    assert saved == [{"rule": "New code comes with tests", "level": "warn", "due": "turn"}]
