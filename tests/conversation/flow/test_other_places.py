"""What a review sees of worktrees, git's index and files outside the project."""

import pytest

from tests.conversation.flow.test_interference import after
from tests.support.replies import call
from tests.support.user import DONE, run, write

LOUD = "print(1)\n"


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
