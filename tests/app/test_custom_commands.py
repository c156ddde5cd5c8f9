"""Custom commands in each front end, messages that start with a slash, and the hint on quitting."""

import json
import sys
from functools import partial

import pexpect
import pytest

from delta_core.conversation.slash_commands import RESERVED_NAMES
from delta_core.journal import history
from delta_core.settings import Options
from delta_tui.cli.main import main
from delta_tui.control.launcher import Launcher
from tests.acp.conftest import connect  # noqa: F401
from tests.app.driving import WIDE, running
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
        assert {command.name for command in registry if not command.custom} <= RESERVED_NAMES
        repo.write(".claude/commands/late.md", "Added while the app was open")
        requests = {
            "/why-slow app.py": "Why is app.py slow?",
            "/late": "Added while the app was open",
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


def test_quitting_prints_the_command_that_resumes(repo):
    arguments = ["-m", "delta_tui", "tui", "/why-slow app.py"]
    app = pexpect.spawn(sys.executable, arguments, cwd=repo.path, encoding="utf-8", timeout=60)
    try:
        app.expect("Done")
        app.sendcontrol("q")
        app.expect(r"delta tui --resume (\S+)\s")
        assert app.match[1] == history.find_latest(repo.path).stem
    finally:
        app.close(force=True)
