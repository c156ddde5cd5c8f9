"""No commit of the agent's is published unjudged, wherever it was left."""

import pytest

from tests.support.repo import Repo
from tests.support.user import DONE, READ_ONLY, run

LOUD = "echo 'print(1)' > loud.py && git add loud.py && git commit -qm Loud"
ON_A_BRANCH = f"git checkout -qb side && {LOUD} && git checkout -q main"
DETACHED = f"git checkout -q --detach && {LOUD} && git checkout -q main"


@pytest.fixture
def published(repo, tmp_path):
    """The subjects of all commits on the remote."""
    remote = Repo(tmp_path / "remote")
    remote.git("config", "core.bare", "true")
    repo.write(".delta.yaml", "checks: [{rule: '1.1', forbid_added: 'print\\('}]")
    repo.commit("Check")
    repo.git("remote", "add", "origin", str(remote.path / ".git"))
    repo.git("push", "-qu", "origin", "main")
    return lambda: remote.git("log", "--all", "--format=%s").splitlines()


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
