"""Custom commands in each front end, messages that start with a slash, and the hint on quitting."""

import json
import re
import sys
from functools import partial

import pexpect
import pytest

from delta_core.conversation.journal import history
from delta_core.settings import Options
from delta_tui.cli.main import main
from delta_tui.control.launcher import Launcher
from delta_tui.render.modes import MODES
from tests.app.driving import WIDE, running
from tests.hosts.acp.conftest import connect  # noqa: F401
from tests.support.user import DONE, READ_ONLY


@pytest.fixture(autouse=True)
def answering(api, repo):
    repo.write(".claude/commands/why-slow.md", "---\nargument-hint: [file]\n---\nWhy is $0 slow?")
    api.always("triage", READ_ONLY)
    api.always("answer", DONE)


async def test_the_app_runs_custom_commands_and_sends_other_slashes(api, repo):
    async with running(Launcher(partial(Options, work_dir=repo.path)), WIDE) as user:
        registry = user.main.commands.registry
        await user.until(lambda: registry.find("why-slow"))
        assert all(c.handler or c.name in user.main.commands._app_handlers for c in registry)
        assert registry.find("permissions").words == tuple(MODES)
        repo.write(".claude/commands/fresh.md", "Added while the app was open")
        requests = {
            "/why-slow app.py": "Why is app.py slow?",
            "/fresh": "Added while the app was open",
            "/tmp is full": "/tmp is full",
            "//new is slow": "/new is slow",
        }
        for count, (line, request) in enumerate(requests.items(), 1):
            await user.enters(line)
            await user.until(lambda count=count: len(api.seen("answer")) == count)
            await user.is_idle()
            assert f"<request>\n{request}" in api.seen("answer")[-1].last
        await user.enters("/why-slo app.py")
        await user.sees("Try /why-slow.")
        await user.enters("/new idea for you")
        await user.sees("/new takes no arguments.", "/tmp is full")


@pytest.mark.parametrize(
    ("line", "shown", "requests"),
    [("/context", "List of skills", 0), ("/help", "Keys", 0), ("/tmp is full", "Done.", 1)],
)
async def test_a_command_on_the_command_line_runs_as_if_typed(api, repo, line, shown, requests):
    async with running(Launcher(partial(Options, work_dir=repo.path), line), WIDE) as user:
        await user.sees(shown)
        await user.is_idle()
        assert len(api.seen("triage")) == requests


async def test_the_palette_shows_a_description_as_text_and_an_exact_name_wins(api, repo):
    repo.write(".claude/commands/plan.md", "---\ndescription: Close [/x] or list[int]\n---\nPonder")
    async with running(Launcher(partial(Options, work_dir=repo.path)), WIDE) as user:
        await user.is_idle()
        await user.enters("/plan")
        await user.sees("Done.")
        assert "Ponder" in api.seen("answer")[0].last
        await user.press("ctrl+p", *"plan")
        await user.sees("Close [/x] or list[int]")


async def test_an_editor_is_offered_them_and_runs_them(api, repo, connect):  # noqa: F811
    api.always("triage", READ_ONLY)
    client = await connect()
    session = await client.new(repo)
    await client.until(lambda: client.of("available_commands_update"))
    offered = client.of("available_commands_update")[0].available_commands[-1]
    assert (offered.name, offered.description) == ("why-slow", "Why is $0 slow?")
    repo.write(".claude/commands/zap.md", "Zap")
    await client.send(session, "/why-slow app.py")
    assert "Why is app.py slow?" in api.seen("answer")[0].last
    assert client.of("available_commands_update")[0].available_commands[-1].name == "zap"


def test_a_script_runs_them_and_the_reports(api, repo, capsys):
    assert main(["run", "-w", str(repo.path), "-m", "/why-slow app.py"]) == 0
    assert "Why is app.py slow?" in api.seen("answer")[0].last
    assert main(["run", "-w", str(repo.path), "-m", "/context", "--format", "json"]) == 0
    result = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert result["type"] == "result"
    assert "List of skills" in result["text"]


def quit_after(sight, *arguments, cwd):
    """Returns what the app prints once it has left the alternate screen."""
    argv = ["-m", "delta_tui", "tui", *arguments]
    app = pexpect.spawn(sys.executable, argv, cwd=cwd, encoding="utf-8", timeout=60)
    try:
        app.expect(sight)
        app.sendcontrol("q")
        app.expect_exact("\x1b[?1049l")
        return re.sub(r"\x1b\[[?<>\d;]*[a-zA-Z]", "", app.read()).strip()
    finally:
        app.close(force=True)


def test_quitting_prints_the_command_that_resumes(repo, tmp_path):
    assert quit_after("ask mode", cwd=repo.path) == ""
    printed = quit_after("Done", "/why-slow app.py", cwd=repo.path)
    name = history.find_latest(repo.path).stem
    assert printed == f"To go on with this conversation: delta tui --resume {name}"
    elsewhere = ["--resume", name, "-w", str(repo.path)]
    assert quit_after("ask mode", *elsewhere, cwd=tmp_path) == f"{printed} -w {repo.path}"
