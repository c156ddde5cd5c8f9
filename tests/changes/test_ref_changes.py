import pytest

from tests.changes.views import LINES, added, edit, noted, statuses, subjects


def publish(clone, name="theirs.py", content="theirs\n"):
    clone.write(name, content)
    clone.commit("Theirs")
    clone.git("push", "-q", "origin", "main")


async def test_an_amended_commit_is_replaced_and_the_users_are_left_out(repo, begin):
    tracker = await begin()
    repo.commit("User's")
    async with tracker.step():
        repo.write("a.py", "a\n")
        repo.commit("bad")
    async with tracker.step():
        repo.git("commit", "-q", "--amend", "-m", "Good\n\nWhy")
    change = await tracker.change()
    assert [(c.message, c.paths) for c in change.commits] == [("Good\n\nWhy", ["a.py"])]
    assert (change.only_in_commits, change.notes) == ([], [])


async def test_a_commit_amended_within_one_step_is_not_abandoned(repo, begin):
    tracker = await begin()
    async with tracker.step():
        repo.commit("bad")
        repo.git("commit", "-q", "--amend", "--allow-empty", "-m", "Good")
    change = await tracker.change()
    assert (subjects(change), change.notes) == (["Good"], [])


async def test_committing_the_users_work_makes_it_evidence(repo, begin):
    repo.write("draft.py", "draft\n")
    tracker = await begin()
    async with tracker.step():
        repo.commit("All")
    change = await tracker.change()
    assert (change.files, added(change.only_in_commits)) == ([], ["draft"])


@pytest.mark.parametrize("how", ["--no-rebase", "--rebase"])
async def test_a_pull_brings_nothing_into_the_change(repo, upstream, begin, how):
    publish(upstream, "a.txt", LINES)
    repo.git("pull", "-q")
    repo.write("user.py", "user\n")
    repo.commit("User's")
    tracker = await begin()
    async with tracker.step():
        edit(repo, "a.txt", "line 2\n", "agent\n")
        repo.commit("Mine")
    publish(upstream, "a.txt", LINES + "theirs\n")
    async with tracker.step():
        repo.git("pull", "-q", how, "--no-edit")
    change = await tracker.change()
    assert (added(change.files), subjects(change), change.only_in_commits) == (
        ["agent"],
        ["Mine"],
        [],
    )
    assert noted(change, "1 commit by others")


async def test_pushing_first_launders_nothing(repo, upstream, begin):
    tracker = await begin()
    async with tracker.step():
        repo.write("a.py", "agent\n")
        repo.commit("Mine")
        repo.git("push", "-q")
        repo.git("reset", "-q", "--hard", "HEAD~")
        repo.git("reflog", "expire", "--expire=now", "HEAD")
        upstream.git("pull", "-q")
        publish(upstream)
        repo.git("pull", "-q")
    change = await tracker.change()
    assert (statuses(change), subjects(change)) == ({"a.py": "added"}, ["Mine"])


async def test_a_side_branch_stays_in_the_change_when_left_and_when_merged(repo, begin):
    tracker = await begin()
    async with tracker.step():
        repo.git("checkout", "-qb", "side")
        repo.write("a.py", "agent\n")
        repo.commit("Side")
        repo.git("checkout", "-q", "main")
    change = await tracker.change()
    assert (change.files, subjects(change), added(change.only_in_commits)) == (
        [],
        ["Side"],
        ["agent"],
    )
    async with tracker.step():
        repo.git("merge", "-q", "--no-ff", "--no-edit", "side")
    change = await tracker.change()
    assert (added(change.files), subjects(change), change.only_in_commits) == (
        ["agent"],
        ["Side"],
        [],
    )


async def test_a_switch_is_only_a_note_even_with_converted_line_ends(repo, begin):
    repo.git("config", "core.autocrlf", "true")
    repo.git("checkout", "-qb", "feature")
    repo.write("app.py", "feature\n")
    repo.write("more.py", "more\n")
    repo.commit("Feature")
    repo.git("checkout", "-q", "main")
    tracker = await begin()
    async with tracker.step():
        repo.git("checkout", "-q", "feature")
    change = await tracker.change()
    assert (change.files, change.commits) == ([], [])
    assert noted(change, "Switched from the branch main to the branch feature")


async def test_discarding_commits_is_the_agents_change(repo, begin):
    repo.write("user.py", "user\n")
    repo.commit("User's")
    tracker = await begin()
    async with tracker.step():
        repo.git("reset", "-q", "--hard", "HEAD~")
    change = await tracker.change()
    assert statuses(change) == {"user.py": "deleted"}
    assert noted(change, "History was rewritten")


async def test_an_orphan_branch_hides_no_deletion(repo, begin):
    tracker = await begin()
    async with tracker.step():
        repo.git("checkout", "-q", "--orphan", "fresh")
        (repo.path / "app.py").unlink()
        repo.commit("Fresh")
    assert statuses(await tracker.change()) == {"app.py": "deleted"}


async def test_a_pull_in_a_nested_repository_is_left_out_and_a_clone_is_not(repo, upstream, begin):
    tracker = await begin()
    async with tracker.step():
        repo.git("clone", "-q", "../origin.git", "inner")
    assert "inner/app.py" in statuses(await tracker.change())
    tracker = await begin()
    publish(upstream)
    async with tracker.step():
        repo.git("-C", "inner", "pull", "-q")
    change = await tracker.change()
    assert (change.files, noted(change, "The repository inner was checked out")) == ([], True)
