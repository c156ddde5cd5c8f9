"""What `delta tui --watch` looks like, beside real hooks."""

import pytest

from delta_tui.app import WatchApp
from delta_tui.render import figures
from delta_tui.widgets import status_line
from tests.app.driving import NARROW, User
from tests.support import hooked_story as story
from tests.support.user import readiness

SLIM, MEDIUM = (56, 40), (160, 50)


@pytest.fixture
def shop(tmp_path, api, monkeypatch):
    # Times vary, and tokens change with every edit of a prompt.
    monkeypatch.setattr(figures, "format_duration", lambda _: "0.1s")
    monkeypatch.setattr(figures, "format_tokens", lambda _: "5.0k")
    monkeypatch.setattr(status_line, "format_dollars", lambda _: "$0.01")
    api.always("work-review", story.judge)
    api.always("readiness", readiness("ready"))
    return story.make_shop(tmp_path / "shop")


@pytest.fixture
def compare(snap_compare, shop):
    def compare(text, size, theme="delta-dark"):
        async def run_before(pilot):
            user = User(pilot)
            await user.sees(text)
            await user.settles()

        app = WatchApp(shop.path)
        app.animation_level, app.theme = "none", theme
        return snap_compare(app, terminal_size=size, run_before=run_before)

    return compare


def test_no_session(compare):
    assert compare("Waiting", NARROW)


@pytest.mark.parametrize("size", [SLIM, NARROW, MEDIUM], ids=["56x40", "80x24", "160x50"])
def test_rejected(compare, shop, size):
    story.answer_a_question(shop)
    story.make_first_try(shop).stop()
    assert compare("Publishing held", size)


def test_approved_in_a_light_theme(compare, shop):
    claude = story.make_first_try(shop)
    claude.stop()
    story.revise(claude)
    claude.stop()
    assert compare("✓ Approved  ", NARROW, "delta-light")


@pytest.mark.parametrize("size", [NARROW, MEDIUM], ids=["80x24", "160x50"])
def test_owed(compare, shop, size):
    claude = story.make_first_try(shop, changelog=False)
    story.revise(claude)
    claude.stop()
    assert compare("» Deferred  ", size)
