"""An outside agent inside the whole pipeline."""

import json

import acp
import pytest

from delta_tui.cli.main import main
from tests.agent.outside.script import PLAN, Script
from tests.hosts.acp.client import CLEAN, NOISY, agreeable
from tests.support.repo import Repo
from tests.support.user import rejection

PLANS = [["say", PLAN]]
DONE = ["say", "Done."]


@pytest.fixture
def run(api, repo, capsys):
    """`delta run` around a script. Gives its events."""
    agreeable(api)

    def run(script, *flags):
        agent = ["--agent-command", script.command_line] if script else []
        main(["run", "-m", "Add bye()", "-w", str(repo.path), "--format", "json", *agent, *flags])
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return run


async def test_one_revision_through_the_server(connect, api, repo, tmp_path):
    turns = [["write", "bye.py", NOISY], DONE], [["write", "bye.py", CLEAN], DONE]
    script = Script(tmp_path, PLANS, *turns)
    api.on("work-review", *rejection({"1.1": 2}))
    client = await connect(agent_command=script.command_line)
    await client.send(await client.new(repo), "Add bye()")
    assert "**Approved" in client.text()
    assert "Never call print in library code." in script.prompts[0]
    assert "Follow rule 1.1." in script.prompts[2]
    assert ['print("bye")' in seen.text for seen in api.seen("work-review")][0::2] == [True, False]
    assert [asked.content[-1].new_text for asked, _ in client.requests] == [NOISY, CLEAN]
    assert not {"plan", "execute"} & set(api.stages)


def test_its_requests_meet_the_stage_the_rules_and_the_gate(run, api, repo, tmp_path):
    remote = Repo(tmp_path / "remote")
    repo.git("remote", "add", "origin", str(remote.path))
    repo.write(".delta.yaml", "checks: [{rule: '2.1', forbid_command: 'touch'}]\n")
    tries = [
        ["write", "secret.txt", "x"],
        ["run", "touch made"],
        ["write", "bye.py", NOISY],
        ["run", "git push origin main:copy"],
    ]
    script = Script(tmp_path, [["write", "early.py", ""], *PLANS], [*tries, DONE])
    api.on("work-review", *rejection({"1.1": 2}))
    run(script, "-y", "--deny", "edit(secret.txt)")
    assert script.answers == ["reject_once"] * 3 + ["allow_once", "reject_once"]
    assert "until a plan has passed" in script.prompts[1]
    assert not any(map(repo.has, ("early.py", "secret.txt", "made")))
    assert remote.git("branch") == ""


def test_what_it_changes_without_asking_is_reported_and_reviewed(run, api, tmp_path):
    events = run(Script(tmp_path, [["write", "early.py", NOISY, False], *PLANS], [DONE]))
    assert any("early.py without asking" in e["text"] for e in events if e["type"] == "notice")
    assert 'print("bye")' in api.seen("work-review")[0].text
    assert events[-1]["review"]["files"] == ["early.py"]


def test_a_denied_file_written_without_asking_is_never_approved(run, tmp_path):
    script = Script(tmp_path, PLANS, [["write", "secret.txt", "x", False], DONE], *[[DONE]] * 4)
    result = run(script, "-y", "--deny", "edit(secret.txt)")[-1]
    assert (result["status"], result["review"]["status"]) == ("needs_input", "rejected")


def test_a_named_agent_comes_from_the_settings(run, repo, tmp_path):
    script = Script(tmp_path, PLANS, [["write", "bye.py", CLEAN], DONE])
    repo.write(".delta.yaml", json.dumps({"agents": {"mine": script.command.model_dump()}}))
    assert run(None, "--agent", "mine", "--trust", "-y")[-1]["status"] == "approved"


async def test_a_crash_leaves_the_change_pending(connect, api, repo, tmp_path):
    crash = [["write", "bye.py", CLEAN], ["crash", "Out of memory"]]
    script = Script(tmp_path, PLANS, crash, [DONE])
    client = await connect(agent_command=script.command_line)
    session = await client.new(repo)
    with pytest.raises(acp.RequestError, match=r"(?s)exit code 3.*Out of memory"):
        await client.send(session, "Add bye()")
    assert "work-review" not in api.stages
    await client.send(session, "/retry")
    assert "Never call print" in script.prompts[-1] and "Add a farewell" in script.prompts[-1]
    assert 'return "bye"' in api.seen("work-review")[0].text
    assert "**Approved" in client.text()
