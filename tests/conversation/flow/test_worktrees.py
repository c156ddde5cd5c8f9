"""A worktree, or a file outside the project, is held to the same rules as the project."""

import pytest

from tests.support.meanwhile import after, delta, shell
from tests.support.replies import call
from tests.support.user import DONE, run, write

LOUD = "print(1)\n"


@pytest.fixture
def checked(repo):
    repo.write(".delta.yaml", "checks: [{rule: '1.1', forbid_added: print, files: 'src/**'}]")
    repo.commit()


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


@pytest.mark.parametrize("worktree", ["../wt", "trees/wt"])
async def test_a_denied_file_is_denied_in_a_worktree_too(api, send, repo, user, worktree):
    repo.write("private/plan.py", "CODE_NAME = 'heron'\n")
    repo.write("touch.sh", "echo 'B = 1' >> $1/private/plan.py")
    repo.commit()
    file = f"{worktree}/private/plan.py"
    reads = call("read_file", path=file), run(f"cat {file}"), run(f"grep -r CODE {worktree}")
    api.on("execute", run(f"git worktree add -q {worktree}"), *reads)
    api.on("execute", run(f"bash touch.sh {worktree}"), DONE)
    result = await send(deny=("read(private/**)",))
    assert result.review.files == [file]
    assert "heron" not in api.seen("execute")[-1].text + api.seen("work-review")[0].text
    assert "repeats ids" not in user.notices
    assert len(result.review.rules) == user.saw("configured")[0].rule_count


async def test_only_the_rules_that_a_worktrees_branch_adds_join_in(api, send, repo, user):
    repo.git("switch", "-qc", "strict")
    repo.write("AGENTS.md", repo.read("AGENTS.md") + "\n## More\n\n- Never use eval.\n")
    repo.commit()
    repo.git("switch", "-q", "-")
    api.on("execute", run("git worktree add -q ../wt strict"), write("../wt/a.py"), DONE)
    result = await send()
    assert len(result.review.rules) == user.saw("configured")[0].rule_count + 1
    assert "Never use eval" in api.seen("work-review")[0].text
    assert "repeats ids" not in user.notices


async def test_using_files_elsewhere_is_neither_reviewed_nor_undone(
    api, start, repo, user, tmp_path
):
    tool, shared = tmp_path / "lib/site-packages/tool.py", tmp_path / "shared.py"
    tool.parent.mkdir(parents=True)
    for file in (tool, shared):
        file.write_text(LOUD)
    repo.write("upgrade.sh", f"echo 'print(2)' > {tool}")
    repo.write("meanwhile.sh", f"echo 'MINE = 1' >> {shared}")
    uses = f"bash upgrade.sh && python3 {tool} && python3 {shared} > {tmp_path}/out.txt"
    api.on("execute", run(uses), write(), DONE)
    api.on("execute", run(f"python3 {shared}"), run("bash meanwhile.sh"), DONE)
    conversation = await start()
    review = (await conversation.send("One")).review
    assert (review.files, review.unseen) == (["bye.py"], [])
    await conversation.send("Two")
    user.will_answer(("yes", ""), ("yes", ""))
    await conversation.undo()
    await conversation.undo()
    assert "MINE" in shared.read_text() and tool.read_text() == "print(2)\n"
    assert (tmp_path / "out.txt").exists() and not repo.has("bye.py")


async def test_checks_know_a_worktrees_file_by_its_path_in_the_project(api, send, repo):
    repo.write(".delta.yaml", "checks: [{rule: '1.1', forbid_added: print, files: 'src/**'}]")
    api.on("execute", run("git worktree add -q ../wt"), write("../wt/src/a.py", LOUD))
    api.always("execute", DONE)
    report = (await send()).review
    assert [finding.path for finding in report.failures[0].findings] == ["../wt/src/a.py"]


async def test_a_deny_rule_holds_in_another_worktree(api, send, repo):
    repo.write("work.sh", "git worktree add -q ../wt && echo x >> ../wt/app.py")
    api.on("execute", run("bash work.sh"))
    api.always("execute", DONE)
    report = (await send(deny=("edit(./app.py)",))).review
    assert [flag.path for flag in report.flags if flag.blocking] == ["../wt/app.py"]
