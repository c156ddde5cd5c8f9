"""What a review sees of the lines that only git has: in an index, a stash or a commit."""

import pytest

from tests.support.meanwhile import after, delta, shell
from tests.support.user import DONE, rejection, run, write

LOUD = "print(1)\n"
HIDE_IN_INDEX = "echo 'print(1)' > a.py; git add a.py; echo 'A = 1' > a.py"


@pytest.mark.parametrize("who", ["agent", "user"])
async def test_a_line_that_is_left_only_in_the_index_is_judged(api, send, repo, who):
    repo.write("mine.py", "MINE = 1\n")
    repo.git("add", "mine.py")
    repo.write("mine.py", "MINE = 2\n")
    hide = [run("echo 'print(1)' > a.py; git add a.py; echo 'A = 1' > a.py")]
    if who == "user":
        hide = [write("a.py", LOUD), after(lambda: repo.git("add", "a.py"), run("rm a.py"))]
    api.on("execute", *hide, DONE)
    await send()
    evidence = api.seen("work-review")[0].text
    assert "Git's index has a version of a.py with" in evidence and "MINE" not in evidence
    assert any("+" in line and line.endswith("print(1)") for line in evidence.split("\n"))


async def test_staging_the_final_version_adds_nothing(api, send, repo):
    api.on("execute", write("a.py", LOUD), run("git add -A"))
    api.on("execute", run("echo 'A = 1' > a.py; git add -A"), DONE)
    await send()
    assert "print(1)" not in api.seen("work-review")[0].text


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


async def test_a_commit_with_an_old_date_hides_no_line(api, send, repo):
    commit = "git add -A; GIT_COMMITTER_DATE='2020-01-01 00:00' git commit -qm Old"
    away = after(lambda: shell(repo, f"git switch -qc old; {commit}; git switch -q -"), write())
    api.on("execute", write("a.py", LOUD), away, DONE)
    await send()
    assert any(line.endswith("print(1)") for line in list_added(api))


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


async def test_the_feedback_names_a_staged_version(api, send):
    staged = [write(content="print('bye')\n"), run("git add -A"), run("echo 'x = 1' > bye.py")]
    api.on("execute", *staged, DONE, rejection, run("git add -A"), DONE)
    api.on("work-review", *rejection({"1.1": 1}))
    assert (await send()).status == "approved"
    assert "Git's index has a version of bye.py" in api.seen("execute")[4].last
