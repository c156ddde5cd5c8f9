"""Programs that others wrote, found on PATH. Run with `pytest -m outside tests/hosts/acp`."""

import json
import shlex
import subprocess
import sys

import pytest

from delta_tui.cli.main import main
from tests.agent.outside.script import PLAN
from tests.agent.tools.mcp.serving import tiny
from tests.hosts.acp.client import CLEAN, NOISY, agreeable, write
from tests.support.opencode import use_opencode
from tests.support.other_programs import OtherAgentsApi, find_program, keep_offline
from tests.support.replies import call, say
from tests.support.user import rejection

pytestmark = pytest.mark.outside


@pytest.fixture(autouse=True)
def offline(api, monkeypatch):
    keep_offline(api.url, monkeypatch)
    agreeable(api)


def test_acpx_completes_a_reviewed_edit(api, repo):
    api.on("execute", write(NOISY), say("Wrote it."), write(CLEAN))
    api.on("work-review", *rejection({"1.1": 2}))
    delta = shlex.join([sys.executable, "-m", "delta_tui", "serve"])
    command = [find_program("acpx"), "--agent", delta, "--approve-all", "exec", "Add bye()"]
    done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    assert repo.read("bye.py") == CLEAN
    assert "Follow rule 1.1." in done.stdout
    assert "**Approved" in done.stdout


@pytest.fixture
def opencode(monkeypatch):
    with OtherAgentsApi() as model:
        use_opencode(model, monkeypatch)
        monkeypatch.setenv("OPENCODE_PURE", "1")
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


def test_opencodes_call_of_a_forge_tool_waits_for_the_review(opencode, repo, capsys):
    server = tiny({"push_files": {}}).model_dump(exclude_defaults=True)
    checks = [{"rule": "1.1", "forbid_added": r"print\("}]
    repo.write(".delta.yaml", json.dumps({"checks": checks, "mcp": {"github": server}}))
    repo.commit()
    bye, push = str(repo.path / "bye.py"), call("github_push_files")
    rejected = [call("write", filePath=bye, content=NOISY), push]
    mended = [call("write", filePath=bye, content=CLEAN), push]
    opencode.on("", say(PLAN), *rejected, *mended, say("Pushed."))
    flags = ["-a", "opencode", "-y", "--trust", "--format", "json"]
    assert main(["run", "-m", "Add bye()", "-w", str(repo.path), *flags]) == 0
    events = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    endings = [event["state"] for event in events if event["type"] == "tool_finished"]
    assert endings == ["done", "refused", "done", "done"]
