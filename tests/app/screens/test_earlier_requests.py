"""A long conversation opens with its latest requests, and scrolling back brings the rest."""

from contextlib import closing
from functools import partial

import pytest

from delta_core import events as e
from delta_core.conversation.journal import journal
from delta_core.settings import Options
from delta_tui.control.launcher import Launcher
from tests.app.driving import WIDE, running

REQUESTS = 150


@pytest.fixture
def launcher(repo):
    action = e.Action(tool="shell", kind="execute", title="", command="make")
    tokens = e.Tokens(input_tokens=1000)
    with closing(journal.Journal(journal.folder(repo.path) / "long.jsonl")) as stored:
        for number in range(REQUESTS):
            stored.append(e.UserMessage(text=f"Request {number}."))
            stored.append(e.Spent(stage="answer", model="m", tokens=tokens, cost_usd=0.01))
            stored.append(e.ToolStarted(call_id=str(number), action=action))
            stored.append(e.ToolFinished(call_id=str(number), state="done"))
            stored.append(e.Result(status="answered", text=f"Answer {number}."))
    return Launcher(partial(Options, work_dir=repo.path, resume="long"))


def list_requests(user):
    return [row.text for row in user.main.transcript.rows if row.text.startswith("Request")]


async def test_scrolling_back_fills_in_the_start_and_the_view_stays(launcher):
    async with running(launcher, WIDE) as user:
        await user.sees("Answer 149.", "Tools · 100+", "$1.50")
        await user.press("tab", "tab", "escape")
        assert list_requests(user) == [f"Request {n}." for n in range(50, REQUESTS)]
        view = user.main.transcript.viewport
        user.main.transcript.page(-1)
        top = view.rows[view.top[0]]
        await user.sees("Tools · 150─")
        assert list_requests(user) == [f"Request {n}." for n in range(REQUESTS)]
        assert view.rows[view.top[0]] is top
        await user.sees("$1.50")


async def test_home_goes_to_the_very_start(launcher):
    async with running(launcher) as user:
        await user.sees("Answer 149.")
        await user.press("ctrl+o", "home")
        await user.sees("Request 0.")
        assert "Loading" not in user.screen
