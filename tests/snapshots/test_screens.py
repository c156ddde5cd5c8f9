"""What the app looks like. `pytest tests/snapshots --snapshot-update` records a wanted change."""

import time

import pytest

from delta_core import events
from delta_core.conversation.journal import history
from delta_core.model.access import find_missing_access
from tests.app import story
from tests.app.driving import NARROW, WIDE
from tests.app.stand_in import StandIn, playing

SIZES = pytest.mark.parametrize("size", [NARROW, WIDE], ids=["80x24", "200x50"])
EDIT = [*story.EXECUTING, *story.asking(story.EDIT, "edit(orders.py)", offers_all_edits=True)]
COMMAND = [*story.EXECUTING, *story.asking(story.TESTS, "shell(python -m pytest *)")]
MOMENTS = {
    "planning": story.PLANNING,
    "plan_rejected": story.PLAN_REJECTED,
    "permission_for_an_edit": EDIT,
    "permission_for_a_command": COMMAND,
    "escalation": story.ESCALATION,
    "work_rejected": story.WORK_REJECTED,
    "each_level": story.EACH_LEVEL,
    "deferred": story.DEFERRED,
    "edits_and_commands": story.BUSY,
    "approved_with_caveats": story.QUALIFIED,
    "approved": story.APPROVED,
    "error": story.FAILED,
}
VIEWS = {
    "diff": "Raise unless",
    "rules": "Never reviewed",
    "resume": "3d ago",
    "cost": "Total",
    "permissions": "shell(pytest *)",
    "help": "/never",
    "model": "Sorts requests",
}


def opening(view):
    async def act(user):
        await user.enters(f"/{view}")
        await user.sees(VIEWS[view])

    return act


@SIZES
def test_empty(compare, size):
    assert compare(StandIn(), size)


def test_no_credentials_and_no_checks(compare):
    setup = story.SETUP.model_copy(update={"check_count": 0, "bundled": True})
    assert compare(StandIn(no_access=find_missing_access("claude-sonnet-5-6"), setup=setup), NARROW)


@SIZES
@pytest.mark.parametrize("moment", MOMENTS)
def test_request(compare, moment, size):
    assert compare(playing(MOMENTS[moment]), size)


def test_verdicts_arriving(compare):
    assert compare(playing(story.WORK_REJECTED[:-1]), (120, 36))


@SIZES
def test_stall_question(compare, size):
    assert compare(playing([*story.WORK_REJECTED, story.STALL]), size)


def test_levels_in_the_narrow_panes(compare):
    assert compare(playing(story.EACH_LEVEL), NARROW, lambda user: user.press("tab", "tab", "tab"))


def test_levels_without_colour(compare, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")

    async def act(user):
        await user.press("tab", "tab", "tab")
        await user.sees("3.5 ✗", "warn ━", "4.0 !", "owed ━", "2.0 »")

    assert compare(playing(story.EACH_LEVEL), NARROW, act)


@SIZES
def test_levels_in_the_diff(compare, size):
    assert compare(playing(story.EACH_LEVEL), size, opening("diff"))


@SIZES
@pytest.mark.parametrize("keys", [(), ("down", "ctrl+l")], ids=["list", "picker"])
def test_levels_in_the_rules_view(compare, keys, size):
    async def act(user):
        await opening("rules")(user)
        await user.press(*keys)

    conversation = StandIn()
    conversation.rulebook = story.LEVELLED
    assert compare(conversation, size, act)


@SIZES
def test_corrected_plan(compare, size):
    correction = [
        events.UserMessage(text="Take the discount in cents instead."),
        events.PlanningSkipped(reason="same_plan"),
    ]
    conversation = playing([*story.EXECUTING, *correction])
    assert compare(conversation, size, lambda user: user.press("tab"))


def test_open_section(compare):
    async def act(user):
        await user.press("tab", "tab", "tab", "enter")

    assert compare(playing(story.WORK_REJECTED), NARROW, act)


def test_hidden_panes(compare):
    assert compare(playing(story.BUSY), (160, 50), lambda user: user.press("ctrl+t"), "delta-light")


def test_plan_approval(compare):
    events = [*story.EXECUTING[:-2], story.PLAN_APPROVAL]
    assert compare(playing(events), NARROW, lambda user: user.press("shift+tab", "shift+tab"))


def test_completion(compare):
    async def act(user):
        user.keys("/re")
        await user.sees("/retry")

    assert compare(StandIn(), NARROW, act)


@SIZES
@pytest.mark.parametrize("view", VIEWS)
def test_view(compare, view, size, monkeypatch):
    if view == "resume":
        day = 86_400
        found = [
            history.Summary(
                "20260103-091500-b2c4", "Fix refunds", 0, time.time() - 1.5 * day, 3, "approved"
            ),
            history.Summary(
                "20260101-164000-77aa",
                "Add a tax table",
                0,
                time.time() - 3.5 * day,
                1,
                "unfinished",
            ),
        ]
        monkeypatch.setattr(history, "list_conversations", lambda root: found)
    events = story.WORK_REJECTED if view == "diff" else story.APPROVED
    assert compare(playing(events), size, opening(view))


def test_light_theme(compare):
    assert compare(playing(story.APPROVED), WIDE, theme="delta-light")


def test_diff_in_a_light_theme(compare):
    assert compare(playing(story.WORK_REJECTED), NARROW, opening("diff"), theme="delta-light")
