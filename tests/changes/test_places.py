"""Worktrees, links, sparse checkouts, filters and the folders that a change leaves out."""

import pytest

from delta_core.changes.details import TrackerDetails
from delta_core.changes.snapshots import limits
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.sources import Staged, WorkingTree
from delta_core.changes.tracker_state import Intent
from tests.changes.views import LINES, reviewed, statuses, subjects, undone
from tests.support.meanwhile import COMMIT, shell


async def run(tracker, repo, command):
    async with tracker.step("working", Intent(command=command)):
        shell(repo, command)


def unseen(change):
    return [(place.path, place.blocking) for place in change.unseen]


@pytest.mark.parametrize("folder", ["../wt", "inner", "ignored/wt"])
@pytest.mark.parametrize("is_older", [False, True])
async def test_work_in_a_worktree_is_reviewed_and_undone(repo, begin, folder, is_older):
    repo.write(".gitignore", "ignored/\n")
    repo.commit()
    add = f"git worktree add --detach {folder}"
    if is_older:
        shell(repo, f"{add}; echo mine > {folder}/draft.txt")
    tracker = await begin()
    work = f"cd {folder} && echo agent >> app.py && echo new > b.txt"
    await run(tracker, repo, work if is_older else f"{add} && {work}")
    change = await tracker.change()
    assert statuses(change) == {f"{folder}/app.py": "modified", f"{folder}/b.txt": "added"}
    assert (reviewed(change), change.unseen) == ("agent\nnew", [])
    assert [file.project_path for file in change.files] == ["app.py", "b.txt"]
    await undone(repo, tracker.state)
    left = "?? draft.txt" if is_older else ""
    assert repo.git("-C", folder, "status", "--porcelain") == left


async def test_a_commit_outlives_its_worktree_and_is_known_in_every_checkout(repo, begin):
    repo.git("worktree", "add", "-q", "../third")
    tracker = await begin()
    await run(tracker, repo, f"git worktree add ../wt; cd ../wt; echo agent > a.py; {COMMIT}")
    await run(tracker, repo, "git worktree remove ../wt")
    change = await tracker.change()
    assert (change.files, subjects(change), reviewed(change)) == ([], ["Mine"], "agent")
    third = await Workspace.open(repo.path.with_name("third"))
    assert third.unreviewed_commits.ids() == {change.commits[0].id}


@pytest.mark.parametrize("link", ["before", "in the step"])
async def test_work_through_a_link_is_reviewed_and_undone(repo, begin, tmp_path, link):
    shell(repo, "mkdir ../shared; echo old > ../shared/old.txt; echo old > ../one.txt")
    shell(repo, "ln -s ../one.txt one")
    make = "ln -s ../shared shared"
    shell(repo, make if link == "before" else "sleep 0.02")
    tracker = await begin()
    async with tracker.step():
        shell(repo, make if link != "before" else "true")
        shell(repo, "echo first >> one; echo second > shared/new.txt")
    assert reviewed(await tracker.change()).startswith("first\nsecond")
    plan = await undone(repo, tracker.state)
    assert (tmp_path / "one.txt").read_text() == (tmp_path / "shared/old.txt").read_text()
    assert plan.kept == ([] if link == "before" else ["../shared/new.txt"])
    assert (tmp_path / "shared/new.txt").exists() == (link != "before")


async def test_a_large_linked_folder_is_named_and_named_code_in_it_is_seen(
    repo, begin, monkeypatch
):
    monkeypatch.setattr(limits, "MAX_LINKED_FILES", 1)
    shell(repo, "mkdir ../big; touch ../big/{a,b}; ln -s ../big big")
    tracker = await begin()
    await run(tracker, repo, "echo agent > big/c.py")
    change = await tracker.change()
    assert (reviewed(change), unseen(change)) == ("agent", [("../big/", False)])


async def test_files_that_a_sparse_checkout_shows_or_hides_are_nobodys(repo, begin):
    for name in ("a/x.py", "b/y.py", "b/AGENTS.md"):
        repo.write(name, "old\n")
    repo.commit()
    repo.git("sparse-checkout", "set", "a")
    tracker = await begin()
    await run(tracker, repo, "git sparse-checkout set b && echo agent >> b/y.py")
    change = await tracker.change()
    assert (statuses(change), reviewed(change)) == ({"b/y.py": "modified"}, "agent")
    assert await begin.workspace.read(change.before, "b/AGENTS.md") == b"old\n"
    await run(tracker, repo, "git sparse-checkout disable")
    assert (await undone(repo, tracker.state)).restore == ["b/y.py"]
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("edited", [False, True])
async def test_undo_never_writes_a_blob_that_a_filter_would_change(repo, upstream, begin, edited):
    for clone in (repo, upstream):
        clone.git("config", "filter.case.clean", "tr A-Z a-z")
        clone.git("config", "filter.case.smudge", "tr a-z A-Z")
    shell(upstream, f"echo '*.up filter=case' > .gitattributes; echo A | tee a.up c.up; {COMMIT}")
    shell(upstream, "git push; cd -- " + str(repo.path) + "; git pull")
    shell(upstream, f"echo TWO | tee a.up b.up; git rm c.up; {COMMIT}; git push")
    tracker = await begin()
    await run(tracker, repo, "git pull" + ("; echo MORE >> b.up" if edited else ""))
    assert list(statuses(await tracker.change())) == (["b.up"] if edited else [])
    plan = await undone(repo, tracker.state, uncertain=True)
    assert (plan.empty, repo.read("a.up"), repo.read("b.up")[:3]) == (True, "TWO\n", "TWO")
    assert TrackerDetails.load(begin.workspace.store, tracker.state).rescued == []


@pytest.mark.parametrize("source", [Staged, WorkingTree])
async def test_only_the_resolution_of_a_merge_is_judged(repo, source):
    repo.write("a.txt", LINES)
    repo.commit()
    shell(repo, "git checkout -b side; echo theirs | tee app.py new.py >> a.txt;" + COMMIT)
    shell(repo, f"git checkout main; echo ours > app.py; sed -i.bak 1d a.txt; rm *.bak; {COMMIT}")
    shell(repo, r"git merge side || printf 'ours\ntheirs\nfix\n' > app.py; git add -A")
    change = await source(await Workspace.open(repo.path)).change()
    assert (statuses(change), reviewed(change)) == ({"app.py": "modified"}, "fix")


async def test_a_tagged_cache_is_named_and_hides_no_code(repo, begin):
    build = "mkdir target; touch target/CACHEDIR.TAG target/{a,b}.o; echo agent > target/$0.py"
    tracker = await begin()
    await run(tracker, repo, build)
    change = await tracker.change()
    assert (list(statuses(change)), unseen(change)) == (["target/bash.py"], [("target/", False)])
    change = await WorkingTree(begin.workspace).change()
    assert (list(statuses(change)), unseen(change)) == (["target/bash.py"], [("target/", False)])


async def test_code_that_a_command_writes_among_installed_packages_is_seen(repo, begin):
    tracker = await begin()
    await run(tracker, repo, "mkdir node_modules; echo agent > node_modules/x.js")
    assert reviewed(await tracker.change()) == "agent"


@pytest.mark.parametrize(("folder", "blocking"), [("gen", True), ("dist", False)])
async def test_much_newly_ignored_code_blocks_approval(repo, begin, monkeypatch, folder, blocking):
    monkeypatch.setattr(limits, "MAX_NEWLY_IGNORED_FILES", 1)
    tracker = await begin()
    async with tracker.step():
        shell(repo, f"mkdir {folder}; cd {folder}; echo '*' > .gitignore; touch a.py b.py")
    change = await tracker.change()
    assert (unseen(change), change.empty) == ([(f"{folder}/", blocking)], not blocking)


async def test_a_new_ignore_rule_hides_nothing_in_a_worktree(repo, begin):
    tracker = await begin()
    async with tracker.step():
        shell(repo, "git worktree add ../wt; cd ../wt; echo '*.py' > .gitignore; echo x > new.py")
    assert list(statuses(await tracker.change())) == ["../wt/.gitignore", "../wt/new.py"]
