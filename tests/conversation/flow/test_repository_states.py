"""Whole requests, and their undo, in every state that a repository can be in."""

import shutil
import subprocess

import pytest

from tests.support.repo import RULES, Repo
from tests.support.user import DONE, run, write

COMMIT = "git add -A && git commit -qm 'Add a farewell'"
FROM_FILES = "git -c protocol.file.allow=always"


def no_repository(repo):
    shutil.rmtree(repo.path / ".git")


def no_commit(repo):
    no_repository(repo)
    Repo(repo.path)


def detached(repo):
    repo.git("checkout", "-q", "--detach")


def linked(repo):
    repo.git("worktree", "add", "-q", "../linked")
    repo.path = repo.path.with_name("linked")


def with_submodule(repo):
    library = Repo(repo.path.with_name("library"))
    library.write("lib.py", "print('theirs')\n")
    library.commit()
    repo.git(*FROM_FILES.split()[1:], "submodule", "add", "-q", "../library", "lib")
    repo.commit()


def diverged(repo):
    """`side` and `main` disagree about app.py, and `side` also adds theirs.py."""
    repo.git("checkout", "-qb", "side")
    repo.write("app.py", "print('side')\n")
    repo.write("theirs.py", "print('theirs')\n")
    repo.commit("Theirs")
    repo.git("checkout", "-q", "main")
    repo.write("app.py", "MAIN = 1\n")
    repo.commit("Ours")


def merging(repo):
    diverged(repo)
    subprocess.run(["git", "merge", "side"], cwd=repo.path, capture_output=True)


def forbid_print(repo):
    repo.write(".git/info/exclude", ".delta.yaml\n")
    repo.write(".delta.yaml", "checks: [{rule: '1.1', forbid_added: 'print\\(', files: '*.py'}]")


@pytest.mark.parametrize(
    "state", [no_repository, no_commit, detached, linked, with_submodule, merging]
)
async def test_a_request_is_approved_and_undone(api, start, repo, user, state):
    state(repo)
    repo.write("draft.txt", "mine\n")
    odd = "a b\n名.txt"
    api.on("execute", write(), run(f"echo x > '{odd}'"), DONE)
    conversation = await start(work_dir=repo.path)
    result = await conversation.send("Go")
    assert (result.status, result.review.files) == ("approved", [odd, "bye.py"])
    user.will_answer(("yes", ""))
    await conversation.undo()
    assert [repo.has(name) for name in (odd, "bye.py", "draft.txt")] == [False, False, True]
    assert repo.read("AGENTS.md") == RULES


@pytest.mark.parametrize("state", [no_commit, detached, linked])
async def test_a_commit_is_evidence(api, send, repo, state):
    state(repo)
    api.on("execute", write(), run(COMMIT), DONE)
    result = await send("Go", work_dir=repo.path)
    assert result.review.snapshot.head == repo.git("rev-parse", "HEAD")
    assert f"commit {result.review.snapshot.head[:12]}" in api.seen("work-review")[0].text


async def test_finishing_the_users_merge_is_blamed_for_neither_side(api, send, repo):
    merging(repo)
    forbid_print(repo)
    resolve = "sed '/^[<=>]/d' app.py > both && mv both app.py"
    api.on("execute", run(resolve), run("git commit -qa --no-edit"), DONE)
    result = await send()
    assert (result.status, result.review.files) == ("approved", ["app.py"])


async def test_aborting_the_users_merge_can_be_undone(api, start, repo, user):
    merging(repo)
    repo.write("app.py", "RESOLVED = 1\n")
    repo.git("add", "app.py")
    api.on("execute", run("git merge --abort"), DONE)
    conversation = await start()
    assert (await conversation.send("Go")).review.files == ["app.py", "theirs.py"]
    user.will_answer(("yes", ""))
    await conversation.undo()
    assert repo.read("app.py") == "RESOLVED = 1\n"


@pytest.mark.parametrize(
    ("then", "files"),
    [
        ("true", ["app.py"]),
        ("git merge --abort", []),
        ("echo 'BOTH = 1' > app.py; git commit -qa --no-edit", ["app.py"]),
        ("echo 'MORE = 1' >> theirs.py", ["app.py", "theirs.py"]),
    ],
)
async def test_a_merge_that_the_agent_starts_brings_only_its_conflicts(
    api, send, repo, then, files
):
    diverged(repo)
    api.on("execute", run("git merge side"), run(then), DONE)
    assert (await send()).review.files == files
    assert "+print('theirs')" not in api.seen("work-review")[0].text


async def test_a_rebase_that_stops_leaves_the_users_other_commits_theirs(api, start, repo):
    diverged(repo)
    repo.write("later.py", "print('later')\n")
    repo.commit("Later")
    resolve = "echo 'BOTH = 1' > app.py && git add -u && GIT_EDITOR=true git rebase --continue"
    api.on("execute", run("git rebase side"), run(resolve), DONE)
    conversation = await start()
    assert (await conversation.send("Rebase")).review.files == ["app.py"]
    assert [commit.subject for commit in (await conversation.change()).commits] == ["Ours"]


async def test_checking_out_a_submodule_is_not_writing_it(api, send, repo):
    with_submodule(repo)
    repo.git("submodule", "deinit", "-q", "lib")
    api.on("execute", run(f"{FROM_FILES} submodule update -q --init"), write("lib/new.py"), DONE)
    result = await send()
    assert result.review.files == ["lib/new.py"]
    assert "The submodule lib" in "".join(result.review.notes)


async def test_a_commit_in_a_submodule_is_evidence(api, send, repo):
    with_submodule(repo)
    api.on("execute", run(f"cd lib && echo x > new.py && {COMMIT}"), DONE)
    result = await send("Go")
    assert result.review.files == ["lib/new.py"]
    assert "Add a farewell" in "".join(result.review.notes)


async def test_a_commit_in_another_worktree_meanwhile_is_not_the_agents(api, start, repo):
    repo.git("worktree", "add", "-q", "../other")
    # The script stands in for someone at work over there.
    repo.write("meanwhile.sh", f"cd ../other && echo x > theirs.py && {COMMIT}")
    api.on("execute", write(), run("bash meanwhile.sh"), DONE)
    conversation = await start()
    await conversation.send("Go")
    change = await conversation.change()
    assert (change.paths, change.commits, change.notes) == (["bye.py"], [], [])


async def test_a_worktree_of_the_agents_own_hides_no_commit(api, send):
    work = f"(cd ../own && echo HIDDEN > a.py && {COMMIT})"
    api.on("execute", run("git worktree add -q ../own"), run(work), run("git merge -q own"), DONE)
    assert (await send()).review.files == ["../own/a.py", "a.py"]
