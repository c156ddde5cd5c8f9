"""A worktree or a submodule is held to what the project's own checkout is held to."""

import pytest

from tests.changes.test_moved_lines import shell
from tests.conversation.flow.test_interference import after, delta
from tests.support.user import DONE, run, write

LOUD = "print(1)\n"
HIDE_IN_INDEX = "echo 'print(1)' > a.py; git add a.py; echo 'A = 1' > a.py"


@pytest.fixture
def checked(repo):
    repo.write(".delta.yaml", "checks: [{rule: '1.1', forbid_added: print, files: 'src/**'}]")
    repo.commit()


def list_added(api):
    return [line for line in api.seen("work-review")[0].text.split("\n") if "+" in line]


@pytest.mark.parametrize(
    ("setup", "command"),
    [
        ("git worktree add -q ../wt", f"cd ../wt; {HIDE_IN_INDEX}"),
        ("git clone -q . lib", f"cd lib; {HIDE_IN_INDEX}"),
        ("true", f"{HIDE_IN_INDEX}; git stash -q"),
    ],
)
async def test_a_line_that_is_left_in_any_index_is_judged(api, send, repo, setup, command):
    shell(repo, setup)
    folder = command.partition(";")[0] if command.startswith("cd") else "true"
    shell(repo, f"{folder}; echo 'MINE = 1' > b.py; git add b.py; echo 'B = 2' > b.py")
    api.on("execute", run(command), write(), DONE)
    await send()
    assert any(line.endswith("print(1)") for line in list_added(api))
    assert not any("MINE" in line for line in list_added(api))


@pytest.mark.parametrize(
    "moves",
    [
        ["mkdir ../wt/src; mv src/a.py ../wt/src"],
        ["git stash -qu", "cd ../wt; git stash pop -q"],
    ],
)
async def test_lines_that_the_user_takes_to_their_worktree_stay_pending(
    api, send, repo, checked, moves
):
    shell(repo, "git worktree add -q ../wt")
    api.on("execute", write("src/a.py", LOUD))
    for move in (*moves, "echo 'MINE = 1' > ../wt/mine.py"):
        api.on("execute", after(lambda move=move: shell(repo, move), run("date >> log.txt")))
    api.always("execute", DONE)
    report = (await send()).review
    assert report.files == ["../wt/src/a.py", "log.txt"]
    assert [finding.path for finding in report.failures[0].findings] == ["../wt/src/a.py"]
    await delta(repo, "undo", "-y")
    assert [repo.has(path) for path in (*report.files, "../wt/mine.py")] == [True, False, True]


async def test_a_commit_with_an_old_date_hides_no_line(api, send, repo):
    commit = "git add -A; GIT_COMMITTER_DATE='2020-01-01 00:00' git commit -qm Old"
    away = after(lambda: shell(repo, f"git switch -qc old; {commit}; git switch -q -"), write())
    api.on("execute", write("a.py", LOUD), away, DONE)
    await send()
    assert any(line.endswith("print(1)") for line in list_added(api))


@pytest.mark.parametrize(
    ("setup", "command"),
    [
        ("git branch other; git reset -q --hard HEAD~", "git merge --no-ff --no-commit other"),
        ("git sparse-checkout set docs", "git sparse-checkout add src"),
    ],
)
async def test_what_git_shows_in_a_worktree_is_nobodys(api, send, repo, setup, command):
    repo.write("src/old.py", LOUD)
    repo.commit()
    shell(repo, setup)
    api.on("execute", run("git worktree add -q ../wt"), run(f"cd ../wt; {command}"), write(), DONE)
    assert (await send()).review.files == ["bye.py"]
    await delta(repo, "undo", "-y")
    assert repo.has("../wt/src/old.py")


@pytest.mark.parametrize("command", ["git merge --squash other", "git cherry-pick -n other"])
async def test_undoing_copied_commits_loses_nothing(api, send, repo, capsys, command):
    shell(repo, "git switch -qc other; echo 'THEIRS = 1' > b.py; git add -A; git commit -qm B")
    shell(repo, "git switch -q -; echo '# mine' >> app.py")
    mine = repo.read("app.py")
    api.on("execute", run(f"{command}; git branch -D other"), DONE)
    assert (await send()).review.files == ["b.py"]
    await delta(repo, "undo", "-y")
    copies = "".join(capsys.readouterr()).partition("undo removed are in ")[2].split()[0]
    assert (repo.read("app.py"), repo.has("b.py")) == (mine, False)
    assert repo.read(f"{copies.rstrip('.')}/b.py") == "THEIRS = 1\n"
