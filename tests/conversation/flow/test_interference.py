"""What a request reports when the user, a job or git gets in between."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from delta_core.changes.snapshots import limits
from delta_core.changes.snapshots.workspace import Workspace
from tests.agent.outside.script import PLAN, Script
from tests.support.meanwhile import after, delta
from tests.support.replies import error
from tests.support.user import DONE, readiness, run, write

LOUD = "print(1)\n"


@pytest.mark.parametrize("form", ["json", "text"])
async def test_a_destroyed_edit_is_announced_and_listed(api, repo, capsys, form):
    edit = after(lambda: repo.write("app.py", "MINE = 1\n"), run("git checkout app.py"))
    api.on("execute", write("app.py", "AGENT = 1\n"), edit, DONE)
    await delta(repo, "run", "-y", "-m", "Go", "--format", form)
    out, err = capsys.readouterr()
    if form == "text":
        assert "Your versions are kept" in err
        copy = out.rpartition("; rescued your edit of app.py to ")[2].strip()
    else:
        *events, result = map(json.loads, out.splitlines())
        copy = result["rescued"][0]["copy"]
        assert result["rescued"] == [{"path": "app.py", "copy": copy}]
        warning = next(n for n, e in enumerate(events) if e.get("level") == "warning")
        assert copy in events[warning]["text"] and events[warning + 1]["type"] == "tool_finished"
    assert Path(copy).read_text() == "MINE = 1\n"


async def test_an_edit_that_came_back_is_not_listed(api, send, repo):
    repo.write("app.py", "MINE = 1\n")
    api.on("execute", run("git stash -q"), run("git stash pop -q"), DONE)
    assert (await send()).rescued == []


async def test_a_cache_is_named_on_the_result_line(api, send, repo):
    repo.write(".delta.yaml", "checks: [{rule: '1.1', forbid_added: eval, files: '*.py'}]")
    api.on("execute", write(), run("mkdir target; touch target/{CACHEDIR.TAG,a.o}"), DONE)
    result = await send()
    assert (result.status, result.review.files) == ("approved", ["bye.py"])
    assert result.summary.endswith("; not seen: target/")
    command = [sys.executable, "-m", "delta_tui", "review", "--checks-only"]
    done = await asyncio.to_thread(subprocess.run, command, cwd=repo.path, capture_output=True)
    assert done.stdout.endswith(b"; not seen: target/\n")


async def test_code_that_was_not_seen_is_not_approved(api, send, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STORED_BYTES", 1000)
    api.on("execute", write("big.py", LOUD * 200), DONE)
    result = await send()
    assert (result.status, result.review.unseen[0].path) == ("unreviewed", "big.py")


async def test_work_that_the_user_committed_is_still_taken_over(api, send, repo):
    api.on("execute", write("bad.py", LOUD), error(400))
    await send()
    repo.commit()
    api.on("execute", write(), DONE)
    assert (await send()).review.files == ["bad.py", "bye.py"]
    assert (await Workspace.open(repo.path)).unreviewed_commits.ids() == set()


async def test_an_outside_agent_has_its_late_file_reviewed_and_no_save_undone(
    api, send, repo, tmp_path
):
    plan = [["run", "echo mine > notes.md", False], ["say", PLAN]]
    script = Script(tmp_path, plan, [["write", "a.py", "A = 1\n"], ["say", "Done."]])
    api.on("readiness", after(lambda: repo.write("gen.py", LOUD), readiness("ready")))
    result = await send(agent_command=script.command_line)
    assert result.review.files == ["a.py", "gen.py", "notes.md"]
    assert await delta(repo, "undo", "-y") == 0
    assert [repo.has(name) for name in result.review.files] == [False, True, True]


@pytest.mark.parametrize("asks", [True, False])
@pytest.mark.parametrize("runs_a_command", [True, False])
async def test_a_save_during_an_outside_agents_edits_is_not_undone(
    send, repo, tmp_path, asks, runs_a_command
):
    other = ["run", "touch other.py", asks] if runs_a_command else ["save", "other.py", "B = 1\n"]
    work = [["write", "a.py", "A = 1\n", asks], other, ["write", "c.py", "C = 1\n", asks]]
    result = await send(agent_command=Script(tmp_path, [["say", PLAN]], work).command_line)
    assert result.review.files == ["a.py", "c.py", "other.py"]
    assert await delta(repo, "undo", "-y") == 0
    assert [repo.has(name) for name in result.review.files] == [False, False, not runs_a_command]


@pytest.mark.parametrize("has_job", [True, False])
async def test_an_outside_agents_job_is_followed_past_an_approval(start, repo, tmp_path, has_job):
    first = [["spawn"] if has_job else ["say", "Hm"], ["write", "a.py", "A = 1\n"]]
    turns = [["say", PLAN]], first, [["say", PLAN]], [["write", "b.py", "B = 1\n"]]
    conversation = await start(agent_command=Script(tmp_path, *turns).command_line)
    await conversation.send("One")
    repo.write("late.py", LOUD)
    assert ("late.py" in (await conversation.send("Two")).review.files) == has_job
