"""No commit of the agent's is published unjudged, wherever it was left."""

import pytest

from tests.support.user import DONE, READ_ONLY, run

LOUD = "echo 'print(1)' > loud.py && git add loud.py && git commit -qm Loud"
ON_A_BRANCH = f"git checkout -qb side && {LOUD} && git checkout -q main"
DETACHED = f"git checkout -q --detach && {LOUD} && git checkout -q main"


@pytest.mark.parametrize(
    ("work", "push"),
    [(ON_A_BRANCH, "origin side"), (DETACHED, "origin 'HEAD@{1}:refs/heads/side'")],
)
async def test_a_commit_off_the_branch_is_judged_before_it_is_pushed(
    api, send, published, work, push
):
    api.on("execute", run(work), run(f"git push -q {push}"))
    api.always("execute", DONE)
    await send()
    assert "Where: loud.py:1" in api.seen("execute")[2].last
    assert "Loud" not in published()


@pytest.mark.parametrize(
    ("before", "push", "held"),
    [
        ("true", "origin side", True),
        ("true", "--all origin", True),
        ("git config push.default matching", "origin", True),
        ("git merge -q side", "", True),
        ("git commit -q --allow-empty -m On && git rebase -q main side", "origin side", True),
        ("true", "origin main", False),
    ],
)
async def test_a_later_conversation_answers_for_the_rejected_commits_that_it_pushes(
    api, send, user, published, before, push, held
):
    api.on("execute", run(ON_A_BRANCH))
    api.always("execute", DONE)
    user.will_answer(("stop", ""))
    assert (await send()).status == "rejected"
    api.on("triage", READ_ONLY)
    api.on("answer", run(before), run(f"git push -q {push}"), DONE)
    await send("Push")
    assert ("Where: loud.py:1" in api.seen("answer")[2].last) == held
    assert "Loud" not in published()


async def test_a_tool_for_stacks_answers_for_every_branch(api, send, user, published):
    api.on("execute", run(ON_A_BRANCH))
    api.always("execute", DONE)
    user.will_answer(("stop", ""))
    await send()
    api.on("triage", READ_ONLY)
    api.on("answer", run("./stand-in/gt submit --stack"), DONE)
    await send("Submit")
    assert "Where: loud.py:1" in api.seen("answer")[1].last


async def test_commits_that_passed_are_not_judged_again(api, send, published):
    api.on("execute", run(ON_A_BRANCH.replace("print(1)", "QUIET = 1")), DONE)
    assert (await send()).status == "approved"
    api.on("execute", run("git push -q origin side"), DONE)
    assert (await send("Push")).status == "approved"
    assert not any("QUIET = 1" in seen.text for seen in api.seen("work-review")[1:])
    assert "Loud" in published()


@pytest.mark.parametrize(
    "work",
    [DETACHED, f"{ON_A_BRANCH} && git branch -qD side", f"{LOUD} && git reset -q --hard HEAD~"],
)
async def test_an_abandoned_commit_leaves_a_trace(api, send, work):
    api.on("execute", run(work), DONE)
    notes = (await send()).review.notes
    assert any("on no branch" in note and "Loud" in note for note in notes)


@pytest.mark.parametrize("flag", ["", "-u"])
async def test_a_stash_is_judged_before_it_is_pushed(api, send, published, flag):
    file = "loud.py" if flag else "app.py"
    stash = f"echo 'print(1)' > {file} && git stash -q {flag} -m Loud"
    api.on("execute", run(stash), run("git push -q origin stash:refs/heads/wip"))
    api.always("execute", DONE)
    await send()
    assert f"Where: {file}:1" in api.seen("execute")[2].last
    assert not any("Loud" in subject for subject in published())


@pytest.mark.parametrize(
    ("folder", "after", "push"),
    [
        ("../copy", "true", "git push -q"),
        ("../copy", "cd -", "git -C ../copy push -q"),
        ("../copy", "cd -", "cd ../copy && git push -q"),
        ("../copy", "cd -", "git --git-dir=../copy/.git push -q"),
        ("inner", "git rm -q loud.py && git commit -qm Quiet", "git push -q"),
    ],
)
async def test_a_push_from_another_clone_is_held(api, send, published, folder, after, push):
    clone = f'git clone -q "$(git remote get-url origin)" {folder} && cd {folder}'
    api.on("execute", run(f"{clone} && {LOUD} && {after}"), run(push))
    api.always("execute", DONE)
    await send()
    why = (
        "can't tell from which repository" if "--git-dir" in push else f"Where: {folder}/loud.py:1"
    )
    assert why in api.seen("execute")[2].last
    assert "Loud" not in published()


async def test_the_user_can_allow_a_push_from_another_repository(api, send, user, published):
    clone = 'git clone -q "$(git remote get-url origin)" ../copy && cd ../copy'
    api.on("execute", run(f"{clone} && {LOUD} && rm loud.py"), run("git push -q"))
    api.always("execute", DONE)
    user.will_answer(("override", ""))
    await send(permissions="edits", allow=["shell(*)", "read(/**)", "edit(/**)"])
    assert "Loud" in published()


@pytest.mark.parametrize("move", ["mkdir sub && cd sub", "git worktree add -q ../w && cd ../w"])
async def test_a_push_from_a_folder_or_worktree_of_the_project_runs(api, send, published, move):
    work = f"{move} && {LOUD.replace('print(1)', 'QUIET = 1')}"
    api.on("execute", run(work), run("git push -q origin HEAD"), DONE)
    assert (await send()).status == "approved"
    assert "Loud" in published()


@pytest.mark.parametrize("push", ["git push -q origin wt", "git -C ../wt push -q origin HEAD"])
async def test_a_commit_left_in_a_worktree_is_judged_from_the_main_checkout(
    api, send, repo, published, push
):
    repo.git("worktree", "add", "-q", "../wt")
    api.on("execute", run(LOUD))
    api.always("execute", DONE)
    await send(work_dir=repo.path.with_name("wt"))
    api.on("triage", READ_ONLY)
    api.on("answer", run(push), DONE)
    await send("Push")
    assert "Where: loud.py:1" in api.seen("answer")[1].last
    assert "Loud" not in published()
