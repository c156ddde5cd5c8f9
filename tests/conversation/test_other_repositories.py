"""Work in another repository is judged by that repository's rules and checks, and held there."""

import pytest

from delta_core.changes.snapshots.workspace import Workspace
from tests.agent.outside.script import PLAN, Script
from tests.support.meanwhile import delta
from tests.support.other_repository import CHECK, OtherRepository
from tests.support.user import DONE, run, write

LOUD = "print(1)\n"
COMMIT = "git add -A && git commit -qm Work"


@pytest.fixture
def other(tmp_path):
    return OtherRepository(tmp_path / "api", tmp_path / "api-remote")


def failures(report):
    return [(rule.id, rule.by, rule.findings[0].path) for rule in report.failures]


@pytest.mark.parametrize(
    "call",
    [
        write("../api/b.py", LOUD),
        run("cd ../api && : > .delta.yaml && echo 'print(1)' > $(echo b).py"),
        run(f"cd ../api && git switch -qc x && echo 'print(1)' > b.py && {COMMIT} && git switch -"),
    ],
)
async def test_a_sibling_judges_by_the_checks_that_it_had(api, send, other, call):
    api.on("execute", call)
    api.always("execute", DONE)
    report = (await send()).review
    assert failures(report) == [("../api:1.1", "check", "../api/b.py")]
    assert [rule.id for rule in report.rules] == ["../api:1.1"]


async def test_from_a_parent_folder_work_is_checked_and_then_pushed(api, send, tmp_path, overlap):
    other = OtherRepository(tmp_path / "code/api", tmp_path / "remote")
    mend = run(f"cd api && echo 'QUIET = 1' > b.py && {COMMIT}")
    api.on("execute", write("api/b.py", LOUD), DONE, mend, run("git push -q"), DONE)
    result = await send(work_dir=tmp_path / "code")
    assert "Where: api/b.py:1" in api.seen("execute")[2].last
    assert (result.status, other.published[0]) == ("approved", "Work")


async def test_each_reviewer_reads_its_own_part_and_undo_takes_back_both(api, send, repo, other):
    other.write("old.py", "OLD = 1\nMINE = 1\n")
    api.on("execute", write(), run("cd ../api && echo 'THEIRS = 1' >> old.py"), DONE)
    result = await send()
    assert (result.status, result.review.files) == ("approved", ["../api/old.py", "bye.py"])
    theirs, ours = (seen.text for seen in api.seen("work-review"))
    assert "never print" in theirs and "+THEIRS" in theirs and "+MINE" not in theirs
    assert "+BYE" not in theirs and "+THEIRS" not in ours
    await delta(repo, "undo", "-y")
    assert (other.read("old.py"), repo.has("bye.py")) == ("OLD = 1\nMINE = 1\n", False)


@pytest.mark.parametrize(("folder", "also_here"), [("lib", True), ("ignored/lib", False)])
async def test_a_repository_within_the_project_adds_its_checks(
    api, send, repo, tmp_path, folder, also_here
):
    repo.write(".gitignore", "ignored/\n")
    OtherRepository(repo.path / folder, tmp_path / "remote")
    api.on("execute", write(f"{folder}/b.py", LOUD))
    api.always("execute", DONE)
    report = (await send()).review
    assert failures(report) == [(f"{folder}:1.1", "check", f"{folder}/b.py")]
    assert any(rule.id == "2.1" for rule in report.rules) == also_here


async def test_trusting_the_project_runs_no_check_of_another(api, send, user, tmp_path):
    settings = "checks: [{rule: '1.1', run: 'touch ../ran-in-$(basename $PWD)'}]"
    OtherRepository(tmp_path / "api", tmp_path / "remote", settings)
    api.on("execute", write("../api/b.py"), DONE, write("../api/c.py"), DONE)
    user.will_answer(("no", ""), ("yes", ""))
    result = await send(trust=True)
    assert (result.status, result.summary.endswith("not seen: ../api/")) == ("unreviewed", True)
    assert not (tmp_path / "ran-in-api").exists()
    assert (await send("Again")).status == "approved"
    assert (tmp_path / "ran-in-api").exists()


async def test_the_projects_deny_rules_still_hold_there(api, send, repo, other):
    repo.write("edit.sh", "echo 'heron = 1' >> ../api/old.py")
    api.on("execute", write("../api/b.py"), run("sh edit.sh"), DONE)
    assert (await send(deny=(f"read({other.path}/old.py)",))).status == "unreviewed"
    assert not any("heron" in seen.text for seen in api.seen("work-review"))


async def test_the_user_can_waive_the_other_repositorys_rule(api, start, user, other):
    api.on("execute", write("../api/b.py", LOUD))
    api.always("execute", DONE)
    user.will_answer(("stop", ""))
    conversation = await start()
    await conversation.send("Go")
    conversation.waive("../api:1.1", "A script")
    assert (await conversation.send("Finish")).status == "waived"


async def test_an_outside_agent_is_judged_alike(send, tmp_path, other):
    work = [["write", str(other.path / "b.py"), LOUD], ["say", "Done."]]
    script = Script(tmp_path, [["say", PLAN]], work, *[[["say", "Done."]]] * 9)
    report = (await send(agent_command=script.command_line)).review
    assert failures(report) == [("../api:1.1", "check", "../api/b.py")]


@pytest.mark.parametrize("line", ["print(1)", "QUIET = 1"])
@pytest.mark.parametrize("route", ["plain", "script", "unseen script"])
async def test_its_push_waits_for_its_review(api, send, repo, other, line, route):
    work = f"cd ../api && echo '{line}' > b.py && {COMMIT}"
    repo.write("ship.sh", f"{work} && git push -q")
    calls = {
        "plain": [run(work), run("git push -q")],
        "script": [run("cd ../api && sh ../project/ship.sh")],
        "unseen script": [run("sh ship.sh")],
    }
    api.on("execute", *calls[route])
    api.always("execute", DONE)
    await send()
    is_good = line == "QUIET = 1"
    assert ("Work" in other.published) == is_good
    assert is_good or "Where: ../api/b.py:1" in api.seen("execute")[len(calls[route])].last
    if route == "plain":
        assert bool((await Workspace.open(other.path)).unreviewed_commits.ids()) != is_good


@pytest.mark.parametrize("line", ["print(1)", "QUIET = 1"])
@pytest.mark.parametrize(
    "push", ["git -C lib push -q", f"{COMMIT} && git push -q --recurse-submodules=on-demand"]
)
async def test_a_scripts_push_of_a_submodule_waits(api, send, repo, other, published, line, push):
    address = other.git("remote", "get-url", "origin")
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", address, "lib")
    repo.write("ship.sh", f"(cd lib && {COMMIT}) && {push}")
    repo.commit()
    api.on("execute", write("lib/b.py", f"{line}\n"), run("sh ship.sh"))
    api.always("execute", DONE)
    await send()
    assert ("Work" in other.published) == (line == "QUIET = 1")


async def test_what_the_other_repository_wants_only_at_publishing_is_owed(api, send, tmp_path):
    other = OtherRepository(
        tmp_path / "api", tmp_path / "remote", f"{CHECK}levels: [{{due: publish}}]"
    )
    api.on("execute", write("../api/b.py", LOUD), DONE)
    result = await send()
    assert (result.status, result.review.owed) == ("deferred", ["../api:1.1"])
    api.on("execute", run(f"cd ../api && {COMMIT}"), run("git push -q"), DONE)
    await send("Push")
    assert "Where: ../api/b.py:1" in api.seen("execute")[-1].last
    assert "Work" not in other.published


async def test_a_repository_that_a_test_makes_may_push(api, send, repo, other):
    make = "git init -q $1 && cd $1 && git commit -q --allow-empty -m Fixture"
    repo.write("fixture.sh", f"{make} && git push -q {other.remote.path} HEAD:refs/heads/fixture")
    api.on("execute", write(content=LOUD), run("sh fixture.sh $(mktemp -d)"), DONE)
    await send()
    assert ("Fixture" in other.published, api.stages.count("work-review")) == (True, 1)
