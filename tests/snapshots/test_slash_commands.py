"""What custom commands, `/init`, the reports, an image and a fetch look like in the real app."""

from functools import partial

import PIL.Image
import pytest

from delta_core.conversation import actions
from delta_core.settings import Options
from delta_tui.control.launcher import Launcher
from delta_tui.render import figures
from tests.app.driving import NARROW, User, make_app
from tests.support.replies import call, say
from tests.support.user import READ_ONLY

COMMAND = "---\ndescription: Fix an issue, with a test\nargument-hint: [number]\n---\nFix $0"
SKILL = "---\ndescription: Write notes from the commits since the last tag\n---\nList them."
DRAFT = "# Code\n\n- Money is whole cents.\n\n# Tests\n\n- Run `pytest -q` after the last edit."


@pytest.fixture
def compare(snap_compare, api, repo, monkeypatch):
    repo.write(".claude/commands/fix-issue.md", COMMAND)
    repo.write(".agents/skills/fill-in-release-notes/SKILL.md", SKILL)
    # Times differ from run to run, and so do the token counts in the status line.
    monkeypatch.setattr(figures, "format_duration", lambda _: "1ms")
    api.thinking = False

    def compare(act, size=NARROW, theme="delta-dark"):
        async def run_before(pilot):
            user = User(pilot)
            await user.sees("3 rules")
            await user.is_idle()
            user.main.status.display = False
            await act(user)
            await user.settles()

        app = make_app(Launcher(partial(Options, work_dir=repo.path)))
        app.theme = theme
        return snap_compare(app, terminal_size=size, run_before=run_before)

    return compare


def test_completions_and_a_broken_file(compare, repo):
    repo.write(".claude/commands/broken.md", "---\ndescription: Never closed\n")

    async def act(user):
        user.keys("/fi")
        await user.sees("Fix an issue", "Skipped")

    assert compare(act)


def test_help(compare):
    async def act(user):
        await user.press("f1")
        await user.sees("Custom commands and skills")

    assert compare(act, (160, 50), "delta-light")


def test_an_image_a_skill_and_a_fetch_that_asks(compare, api, repo):
    PIL.Image.new("RGB", (4, 4)).save(repo.path / "shot.png")
    api.on("triage", READ_ONLY)
    fetch = call("web_fetch", url="http://127.1:9/docs")
    api.on("answer", call("load_skill", name="fill-in-release-notes"), fetch)

    async def act(user):
        await user.enters("/fix-issue 12 as in @shot.png please")
        await user.is_asked()

    assert compare(act)


def test_init(compare, api, repo):
    api.on("answer", say(DRAFT))

    async def act(user):
        await user.enters("/init")
        await user.is_asked()

    assert compare(act, theme="delta-light")


def test_context_mcp_and_export(compare, monkeypatch):
    async def measure_context(*_):
        return {"System prompt": 250, "Tools": 2300, "Messages": 41_000}, 200_000

    monkeypatch.setattr(actions.BuiltinAgent, "measure_context", measure_context)

    async def act(user):
        for line, shown in {
            "/context": "Free",
            "/mcp": "no MCP",
            "/export a": "nothing to",
        }.items():
            await user.enters(line)
            await user.sees(shown)
        await user.is_idle()

    assert compare(act)
