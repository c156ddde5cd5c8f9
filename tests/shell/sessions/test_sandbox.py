import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

from delta_core.base.git.repository import Repository
from delta_core.base.storage import private_dir, state_dir
from delta_core.errors import DeltaError, UsageError
from delta_core.settings import Sandbox
from delta_core.shell.sessions import process_tree
from delta_core.shell.sessions.sessions import ShellSessions
from tests.shell.sessions.watching import interrupted


@pytest.fixture
async def confined(repo, tmp_path):
    opened = []

    async def start(root=repo.path, **settings):
        sandbox = Sandbox(enabled=True, **settings)
        opened.append(sessions := ShellSessions(root, tmp_path / "logs", sandbox=sandbox))
        try:
            await sessions.check()
        except UsageError as error:
            pytest.skip(error.cause)
        return sessions, lambda command, **options: sessions.execute(command, timeout=20, **options)

    yield start
    for sessions in opened:
        await sessions.close()


async def test_only_the_workspace_and_a_private_tmp_are_writable(confined, repo, tmp_path):
    (tmp_path / "outside").write_text("mine")
    _, sh = await confined()
    await sh(f"echo in >inside; echo private >/tmp/note; echo changed >{tmp_path}/outside")
    assert repo.read("inside") == "in\n" and (tmp_path / "outside").read_text() == "mine"
    assert (await sh("cat $TMPDIR/note")).stdout == "private\n"
    assert (await sh("test -w /etc || test -w /usr")).exit_code == 1


async def test_git_works_but_its_hooks_and_settings_are_fixed(confined, repo):
    _, sh = await confined()
    for command in ("touch .git/hooks/pre-commit", "git config a.b c", "mv .git elsewhere"):
        assert (await sh(command)).exit_code != 0
    await sh("git commit --allow-empty -m Inside")
    assert repo.git("log", "-1", "--format=%s") == "Inside"


async def test_git_outside_cannot_be_led_to_other_settings(confined, repo, tmp_path):
    repo.git("config", "extensions.worktreeConfig", "true")
    repo.git("worktree", "add", "-q", str(tmp_path / "linked"))
    repository = Repository.at(repo.path)
    _, sh = await confined()
    await sh("cp -r .git other; git config -f other/config planted.key yes")
    for name in ("config.worktree", "worktrees/linked/config.worktree"):
        assert (await sh(f"cat other/config >.git/{name}")).exit_code == 1
    assert (await sh("echo ../../../other >.git/worktrees/linked/commondir")).exit_code == 1
    result = await sh("echo ../other >.git/commondir; chmod a-w .git")
    assert "redirect git" in result.for_model() and not repo.has(".git/commondir")
    # A job could write it between two commands.
    repo.write(".git/commondir", "../other")
    assert repo.git("config", "planted.key") == "yes"
    assert repository.git.text("config", "planted.key", ok=(0, 1)) == ""


async def test_submodules_are_fixed_too_and_a_symlink_opens_nothing(confined, repo, tmp_path):
    repo.write(".git/modules/libs/one/HEAD", "ref: refs/heads/main")
    (outside := tmp_path / "outside").mkdir()
    (outside / "HEAD").write_text("mine")
    (repo.path / ".git/modules/link").symlink_to(outside)
    _, sh = await confined()
    assert (await sh("touch .git/modules/libs/one/hooks/pre-commit")).exit_code == 1
    await sh("touch .git/modules/link/new")
    assert [path.name for path in outside.iterdir()] == ["HEAD"]


async def test_deltas_state_is_out_of_reach_even_inside_the_workspace(confined):
    (private_dir(state_dir()) / "trust.json").write_text("mine")
    _, sh = await confined(Path.home())
    assert (await sh("cat $DELTA_HOME/trust.json; echo x >$DELTA_HOME/trust.json")).stdout == ""
    assert (state_dir() / "trust.json").read_text() == "mine"


@pytest.mark.parametrize("network", [False, True])
async def test_the_network_is_there_only_if_allowed(confined, network):
    _, sh = await confined(network=network)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = await sh(f"(: </dev/tcp/127.0.0.1/{listener.getsockname()[1]})")
    assert (result.exit_code == 0) == network


async def test_interrupts_jobs_and_restarts_work_as_outside(confined):
    sessions, sh = await confined()
    await sh("true")
    assert not sessions.has_jobs()
    await sh("kept=yes; export LAST=1; sleep 987 &")
    await interrupted(sh, "echo ready; while :; do sleep 100; done")
    assert (await sh("kill -0 $! && echo $kept")).stdout == "yes\n"
    assert (await sh("exit 3")).exit_code == 3
    assert (await sh("echo $LAST")).stdout == "1\n" and sessions.has_jobs()
    mark = (await sh("env | grep -o '^DELTA_PROCESS_[0-9a-f]*' | sort")).stdout.split()
    own = [name for name in mark if name not in os.environ]
    await sessions.close()
    assert own and not any(process_tree.ProcessTree(-1, name, 0).members() for name in own)


@pytest.mark.skipif(sys.platform != "linux", reason="The sandbox needs Linux.")
@pytest.mark.parametrize(
    ("broken", "cause"), [(False, "needs bubblewrap"), (True, "no namespaces")]
)
async def test_nothing_runs_if_the_sandbox_cannot_start(work, tmp_path, monkeypatch, broken, cause):
    (programs := tmp_path / "bin").mkdir()
    (programs / "bash").symlink_to(shutil.which("bash"))
    if broken:
        (programs / "bwrap").write_text("#!/bin/sh\necho no namespaces >&2; exit 1")
        (programs / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(programs))
    sessions = ShellSessions(work, tmp_path / "logs", sandbox=Sandbox(enabled=True))
    with pytest.raises(UsageError, match=cause):
        await sessions.check()
    with pytest.raises(DeltaError, match=cause):
        await sessions.execute(": >ran", timeout=20)
    await sessions.close()
    assert not (work / "ran").exists()
