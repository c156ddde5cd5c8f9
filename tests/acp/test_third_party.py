"""Programs that others wrote, found on PATH. Run with `pytest -m outside tests/acp`."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from delta_tui.cli.main import main
from tests.acp.client import CLEAN, NOISY, agreeable, write
from tests.agents.outside.script import PLAN
from tests.support.api import KEY, FakeApi
from tests.support.replies import call, say
from tests.support.user import rejection

pytestmark = pytest.mark.outside

OPENCODE_OFF = (
    "AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE", "EXTERNAL_SKILLS",
    "CLAUDE_CODE",
)  # fmt: skip


class OtherAgentsApi(FakeApi):
    """Answers another program, whose requests carry no stage and follow its own habits."""

    def _refusal(self, seen):
        return None


@pytest.fixture(autouse=True)
def offline(api, monkeypatch):
    """The programs see none of the user's variables, and any stray request meets our own server."""
    kept = ("PATH", "HOME", "DELTA_HOME", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY")
    for name in set(os.environ) - {*kept, "GIT_CONFIG_NOSYSTEM", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "npm_config_registry"):
        monkeypatch.setenv(name, api.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
    agreeable(api)


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def test_acpx_completes_a_reviewed_edit(api, repo):
    api.on("execute", write(NOISY), say("Wrote it."), write(CLEAN))
    api.on("work-review", *rejection({"1.1": 2}))
    delta = shlex.join([sys.executable, "-m", "delta_tui", "serve"])
    command = [program("acpx"), "--agent", delta, "--approve-all", "exec", "Add bye()"]
    done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    assert repo.read("bye.py") == CLEAN
    assert "Follow rule 1.1." in done.stdout
    assert "**Approved" in done.stdout


@pytest.fixture
def opencode(monkeypatch):
    """Points opencode at a scripted model, and switches off its other uses of the network."""
    program("opencode")
    # With this in place it does not fetch its plugin library.
    folder = os.path.expanduser("~/.config/opencode")
    os.makedirs(f"{folder}/node_modules")
    with open(f"{folder}/package-lock.json", "w") as lock:
        json.dump({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}, lock)
    for feature in OPENCODE_OFF:
        monkeypatch.setenv(f"OPENCODE_DISABLE_{feature}", "1")
    monkeypatch.setenv("OPENCODE_PURE", "1")
    with OtherAgentsApi() as model:
        options = {"baseURL": f"{model.url}/v1", "apiKey": KEY}
        provider = {"npm": "@ai-sdk/anthropic", "options": options, "models": {"scripted": {}}}
        config = {
            "provider": {"loopback": provider},
            "enabled_providers": ["loopback"],
            "model": "loopback/scripted",
            "agent": {"title": {"disable": True}},
            "share": "disabled",
            "autoupdate": False,
            "formatter": False,
            "lsp": False,
        }
        monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", json.dumps(config))
        yield model
    assert model.violations == []


def test_opencode_is_refused_rejected_revised_and_approved(opencode, api, repo, capsys):
    bye, secret = str(repo.path / "bye.py"), str(repo.write("secret.txt", "quince"))
    todos = [
        {"content": title, "status": "completed", "priority": "low"}
        for title in ("Write it", "Check it")
    ]
    opencode.on(
        "",
        call("read", filePath=str(repo.path / "app.py")),
        call("write", filePath=str(repo.path / "early.py"), content="x = 1\n"),
        say(PLAN),
        call("read", filePath=secret),
        call("write", filePath=bye, content=NOISY),
        call("bash", command="echo checked; exit 3", description="Check"),
        call("todowrite", todos=todos),
        say("Wrote it."),
        call("edit", filePath=bye, oldString='print("bye")', newString='return "bye"'),
        say("Fixed it."),
    )
    api.on("work-review", *rejection({"1.1": 2}))
    flags = ["-a", "opencode", "-y", "--deny", "read(secret.txt)", "--format", "json"]
    code = main(["run", "-m", "Add bye()", "-w", str(repo.path), *flags])
    events = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert (code, events[-1]["status"]) == (0, "approved"), events[-1]
    reviews = [e["report"]["status"] for e in events if e["type"] == "reviewed"]
    assert reviews == ["approved", "rejected", "approved"]
    assert (repo.read("bye.py"), repo.has("early.py")) == (CLEAN, False)
    endings = [(e["state"], e["exit_code"]) for e in events if e["type"] == "tool_finished"]
    done, refused = ("done", None), ("refused", None)
    assert endings == [done, refused, refused, done, ("failed", 3), done, done]
    assert [e["text"] for e in events if e["type"] == "notice"] == []
    assert [e["step"] for e in events if e["type"] == "plan_progress"] == [1, 2]
    assert "task" not in [tool["name"] for tool in opencode.seen()[0].body["tools"]]
    heard = opencode.seen()[-1].text
    assert "until a plan has passed" in heard and "Follow rule 1.1." in heard
    assert "quince" not in heard
