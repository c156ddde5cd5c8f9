"""Publishing from the files waits for every conversation's pending change."""

import os

import pytest

from tests.support.user import DONE, READ_ONLY, run, write


@pytest.fixture
def published(repo, tmp_path, monkeypatch):
    """A stand-in for npm, and whether it has run."""
    npm, mark = tmp_path / "bin" / "npm", tmp_path / "published"
    npm.parent.mkdir()
    npm.write_text(f"#!/bin/sh\ntouch {mark}\n")
    npm.chmod(0o755)
    monkeypatch.setenv("PATH", f"{npm.parent}:{os.environ['PATH']}")
    repo.write(".delta.yaml", "checks: [{rule: '1.1', forbid_added: 'print\\('}]")
    repo.commit("Check")
    return mark.exists


@pytest.fixture
def leave_rejected(api, start, user):
    async def leave(*calls):
        api.on("execute", write(content="print(1)\n"), *calls)
        api.always("execute", DONE)
        user.will_answer(("stop", ""))
        conversation = await start()
        assert (await conversation.send("Add a farewell")).status == "rejected"
        return conversation

    return leave


@pytest.fixture
def publish(api, send):
    async def publish(command="npm publish"):
        api.on("triage", READ_ONLY)
        api.on("answer", run(command), DONE)
        await send("Publish")
        return api.seen("answer")[-1].last

    return publish


@pytest.mark.parametrize("closed", [False, True])
async def test_another_conversations_violation_holds_it(leave_rejected, publish, published, closed):
    other = await leave_rejected()
    if closed:
        await other.close()
    told = await publish()
    assert not published()
    assert other.id in told
    assert "print(1)" in told


async def test_the_other_change_is_held_to_the_checks_that_it_began_with(
    leave_rejected, publish, published
):
    await leave_rejected(run("echo '{}' > .delta.yaml"))
    await publish()
    assert not published()


async def test_it_runs_once_the_other_change_passes(leave_rejected, publish, published, repo, api):
    await leave_rejected()
    repo.write("bye.py", "QUIET = 1\n")
    await publish()
    assert published()


async def test_a_violation_in_the_worktree_that_is_published_holds_it(
    api, send, user, publish, published, repo, tmp_path
):
    repo.git("worktree", "add", "-q", str(tmp_path / "side"))
    api.on("execute", write(content="print(1)\n"))
    api.always("execute", DONE)
    user.will_answer(("stop", ""))
    assert (await send(work_dir=tmp_path / "side")).status == "rejected"
    await publish(f"cd {tmp_path / 'side'} && npm publish")
    assert not published()
    await publish()
    assert published()


async def test_a_dry_run_does_not_wait(leave_rejected, publish, published):
    await leave_rejected()
    await publish("npm publish --dry-run")
    assert published()


async def test_a_failure_inside_a_pipe_reaches_the_agent_the_reviewer_and_the_user(api, send, user):
    api.on("execute", write(), run("pytest() { return 1; }"), run("pytest -q | tail -5"), DONE)
    await send()
    ending = "exit code 0, but inside a pipe `pytest -q` failed with exit code 1"
    assert ending in api.seen("execute")[-1].last
    assert f"Tests ran after the last edit (step 3, {ending})" in api.seen("work-review")[-1].text
    assert f"command, {ending}" in api.seen("work-review")[-1].text
    assert [p.exit_code for p in user.saw("tool_finished")[-1].pipe_failures] == [1]
