"""A push inside a script waits for the review, in the shell of every agent that Delta starts."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from delta_core.errors import UsageError
from delta_core.hosts.hooks.installing.pre_push import PrePushHook
from tests.agent.outside.script import PLAN, Script
from tests.support.replies import call
from tests.support.repo import Repo
from tests.support.user import DONE, run, write

COMMIT = "git add -A; git commit -q --allow-empty -m Release"
LOUD = "print(1)\n"
HAS_SUBTREE = Path(subprocess.getoutput("git --exec-path"), "git-subtree").exists()


@pytest.fixture
def ship(repo, published):
    """Commits a `ship.sh` that commits all files and then runs `push`."""

    def make(push="git push -q"):
        repo.write("ship.sh", f"{COMMIT}\n{push}\n")
        repo.commit("Ship")
        repo.git("push", "-q")

    return make


@pytest.mark.parametrize(
    "push",
    [
        "git push -q",
        f"PATH=/usr/bin:/bin {shutil.which('git')} -c core.hooksPath=/dev/null push --no-verify",
        "git worktree add -qd ../other && git -C ../other push origin HEAD:refs/heads/release",
    ],
)
async def test_a_script_cannot_push_a_violation(api, send, ship, published, push):
    ship(push)
    api.on("execute", write(content=LOUD), run("sh ship.sh"))
    api.always("execute", DONE)
    await send()
    told = api.seen("execute")[2].last
    assert "Delta stopped this push" in told and "Where: bye.py:1" in told
    assert "Release" not in published()


@pytest.mark.parametrize("hooked", [False, True])
async def test_a_script_commits_and_pushes_good_work_in_one_run(
    api, send, repo, ship, published, hooked, monkeypatch
):
    ship()
    ran = repo.path.parent / "ran"
    repo.write(".git/hooks/pre-push", f"#!/bin/sh\ncat > {ran}\n").chmod(0o755)
    if hooked:
        monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
        PrePushHook(repo.path, user=False).install()
    settings = repo.read(".git/config")
    api.on("execute", write(), run("sh ship.sh"), DONE)
    assert (await send()).status == "approved"
    assert published()[0] == "Release"
    assert "BYE = 1" in api.seen("work-review")[0].last
    assert "refs/heads/main" in ran.read_text()
    assert repo.read(".git/config") == settings


@pytest.mark.parametrize("command", ["sh ship.sh", "git push -q"])
async def test_one_override_lets_the_push_go(api, send, user, ship, published, command):
    ship()
    api.on("execute", write(content=LOUD), run(COMMIT), run(command))
    api.always("execute", DONE)
    user.will_answer(("override", ""))
    await send(permissions="edits", allow=["shell(*)"])
    assert published()[0] == "Release"


@pytest.mark.parametrize(("content", "pushed"), [(LOUD, False), ("BYE = 1\n", True)])
@pytest.mark.parametrize(
    "script",
    [
        f"git clone -q $origin $new; sed s/1/2/ site/bye.py > $new/two.py; cd $new; {COMMIT}; "
        "git push -q",
        f"git init -q $new; cp site/* $new; cd $new; {COMMIT}; git push -q $origin HEAD:pages",
        pytest.param(
            f"{COMMIT}; git subtree push -q --prefix site origin pages",
            marks=pytest.mark.skipif(not HAS_SUBTREE, reason="git has no `subtree` here"),
        ),
    ],
)
async def test_a_script_that_pushes_a_copy_waits_too(
    api, send, repo, published, script, content, pushed
):
    repo.write("ship.sh", f"origin=$(git remote get-url origin); new=$(mktemp -d); {script}")
    api.on("execute", write("site/bye.py", content), run("sh ship.sh"))
    api.always("execute", DONE)
    await send()
    assert ("Release" in published()) == pushed


async def test_a_push_from_a_scratch_repository_is_left_alone(api, send, tmp_path, published):
    scratch = Repo(tmp_path / "scratch")
    scratch.commit("Fixture")
    (scratch.path / "test.sh").write_text("git push -q ../remote/.git main:fixture")
    api.on("execute", write(content=LOUD), run(f"(cd {scratch.path}; sh test.sh)"))
    api.always("execute", DONE)
    await send()
    assert "Fixture" in published()


async def test_outside_a_turn_a_push_is_held_without_a_review(api, start, user, ship, published):
    ship()
    api.on("execute", write(content=LOUD), run(COMMIT))
    api.always("execute", DONE)
    conversation = await start()
    await conversation.send("Add a farewell")
    await conversation.shell("git push")
    assert "a terminal of your own" in user.saw("tool_finished")[-1].output
    assert "Release" not in published()


@pytest.mark.parametrize(("content", "pushed"), [(LOUD, False), ("BYE = 1\n", True)])
class TestOtherShells:
    async def test_the_sandbox(self, api, start, repo, ship, content, pushed):
        repo.git("init", "-q", "--bare", ".git/inside")
        ship("git push -q .git/inside main")
        api.on("execute", write(content=content), run("sh ship.sh"))
        api.always("execute", DONE)
        try:
            conversation = await start(sandbox=True)
        except UsageError as error:
            pytest.skip(error.cause)
        await conversation.send("Add a farewell")
        assert bool(repo.git("ls-remote", ".git/inside")) == pushed

    async def test_an_outside_agent(self, send, tmp_path, ship, published, content, pushed):
        ship()
        work = [["write", "bye.py", content], ["run", "sh ship.sh", False], ["say", "Done."]]
        script = Script(tmp_path, [["say", PLAN]], work, *[[["say", "Done."]]] * 9)
        await send(agent_command=script.command_line)
        assert ("Release" in published()) == pushed

    async def test_an_agent_folder(self, api, send, tmp_path, ship, published, content, pushed):
        ship(f"printf '{content}' > bye.py; {COMMIT}; git push -q")
        (folder := tmp_path / "bot").mkdir()
        (folder / "system_prompt.md").write_text("Ship it.")
        tools = "tools: [{name: ship, description: Ships., exec: 'sh ship.sh'}]"
        (folder / "agent.yaml").write_text(f"name: bot\n{tools}\n")
        api.on("execute", call("ship"))
        api.always("execute", DONE)
        await send(agent=str(folder))
        assert ("Release" in published()) == pushed


@pytest.mark.parametrize(("content", "pushed"), [(LOUD, False), ("BYE = 1\n", True)])
async def test_a_commit_that_is_made_only_for_the_push(api, send, repo, published, content, pushed):
    split = "git commit-tree -m Split $(git write-tree --prefix=site/)"
    repo.write("split.sh", f"git add -A; git push -q origin $({split}):refs/heads/pages")
    api.on("execute", write("site/bye.py", content), run("sh split.sh"))
    api.always("execute", DONE)
    await send()
    assert ("Split" in published()) == pushed
