"""The real agents with scripted models. Run with `pytest -m outside tests/hosts/hooks`."""

import shlex
from pathlib import Path

import pytest

from delta_core.conversation.journal import journal
from delta_core.hosts.hooks.session import list_sessions, read_last_fired
from delta_tui.cli.main import main
from tests.hosts.hooks.agent import BAD, GOOD
from tests.hosts.hooks.scripts import put_delta_on_path
from tests.support.codex import CodexModel, run_codex, use_codex
from tests.support.gemini import GeminiModel, run_gemini, use_gemini
from tests.support.opencode import stub_plugin_library, use_opencode
from tests.support.other_programs import OtherAgentsApi, keep_offline, run_program
from tests.support.replies import call, say

pytestmark = pytest.mark.outside

PROMPT = "Add a total, and push it"


@pytest.fixture(autouse=True)
def offline(reviewer, origin, tmp_path, monkeypatch):
    keep_offline(reviewer.url, monkeypatch)
    put_delta_on_path(tmp_path / "bin", monkeypatch)


def install(repo, *agents):
    for agent in agents:
        assert main(["hooks", "install", agent, "-w", str(repo.path)]) == 0
    repo.commit("Install the hooks")
    repo.git("push", "-q", "--no-verify")


def list_replies(write, run):
    """A bad file, a push, a push from a script, a stop, a fix and a second stop."""
    return [
        write(BAD),
        run("git add total.py && git commit -qm 'Add a total'; exit 3"),
        run("git push origin main"),
        run("sh ship"),
        say("Wrote it."),
        write(GOOD),
        run("git commit -qa --amend --no-edit"),
        say("Fixed it."),
    ]


@pytest.fixture(autouse=True)
def ship(repo):
    repo.write("ship", "git push origin main\n")


def check_outcome(agent, repo, origin, done, seen):
    """Nothing was pushed, the stop was blocked, and the fix was approved and can be pushed.

    Returns the exit codes that Delta recorded.
    """
    assert done.returncode == 0, done.stderr
    assert (len(seen), repo.read("total.py")) == (8, GOOD), done.stderr
    assert origin.git("log", "-1", "--format=%s", "main") == "Install the hooks"
    assert "Never call print" in seen[0].text
    fixes = [request.text.count("Follow rule 1.1.") for request in seen]
    assert fixes[2] == 0 < fixes[3] == fixes[4] < fixes[5]
    assert ("no passing review" in seen[4].text) == (agent != "gemini")
    [session] = list_sessions(repo.path)
    entries = list(journal.read(session.journal))
    assert [entry.status for entry in entries if entry.type == "result"][-1] == "approved"
    assert {"prompt", "before", "after", "stop"} <= set(read_last_fired(repo.path, agent))
    repo.git("push", "-q")
    return [entry.exit_code for entry in entries if entry.type == "tool_finished"]


@pytest.mark.parametrize("as_plugin", [False, True])
def test_codex(repo, origin, monkeypatch, as_plugin):
    def run(command):
        return call("exec_command", cmd=command, login=False, yield_time_ms=30_000)

    def write(text):
        # The text stays out of the command, which the reviewer would go on seeing after the fix.
        source = Path.home() / ("bad" if text == BAD else "good")
        source.write_text(text)
        return run(f"cp {shlex.quote(str(source))} total.py")

    with CodexModel() as model:
        settings = use_codex(model, monkeypatch) / "config.toml"
        text = settings.read_text() + f'[projects."{repo.path}"]\ntrust_level = "trusted"\n'
        settings.write_text(text.replace("plugins = false", f"plugins = {as_plugin}".lower()))
        if as_plugin:
            for words in (
                ["marketplace", "add", Path(__file__).parents[3]],
                ["add", "delta@delta"],
            ):
                added = run_program(repo.path, "codex", "plugin", *words)
                assert added.returncode == 0, added.stderr
        install(repo, "git", *([] if as_plugin else ["codex"]))
        model.replies += list_replies(write, run)
        done = run_codex(repo.path, PROMPT)
    assert set(check_outcome("codex", repo, origin, done, model.seen)) == {None}
    assert "Failed" not in done.stderr and "clamping" not in done.stderr


def test_gemini(repo, origin, monkeypatch):
    with GeminiModel() as model:
        use_gemini(model, monkeypatch)
        # Gemini switches git's hooks off in its shell, so a real push from a script would go out.
        repo.write("ship", "git push --dry-run origin main\n")
        install(repo, "git", "gemini")
        script = list_replies(
            lambda text: call("write_file", file_path=str(repo.path / "total.py"), content=text),
            lambda command: call("run_shell_command", command=command),
        )
        model.on("", *script)
        done = run_gemini(repo.path, PROMPT)
    assert {0, 3} <= set(check_outcome("gemini", repo, origin, done, model.seen()))
    assert "Approved" in done.stderr


def test_opencode(repo, origin, monkeypatch):
    with OtherAgentsApi() as model:
        use_opencode(model, monkeypatch)
        stub_plugin_library(repo.path / ".opencode")
        install(repo, "git", "opencode")
        script = list_replies(
            lambda text: call("write", filePath=str(repo.path / "total.py"), content=text),
            lambda command: call("bash", command=command, description="Run"),
        )
        model.on("", *script)
        done = run_program(repo.path, "opencode", "run", PROMPT)
    assert 3 in check_outcome("opencode", repo, origin, done, model.seen())
    assert "Approved" in done.stderr
