import asyncio
import os

import pytest

from tests.changes.views import LINES, added, edit, resumed, statuses, subjects


async def test_a_step_is_the_agents_and_the_rest_is_the_users(repo, begin):
    repo.write("earlier.txt", "mine\n")
    tracker = await begin()
    repo.write("before.txt", "mine\n")
    async with tracker.step() as touched:
        repo.write("new.py", "x = 1\n")
        (repo.path / "app.py").unlink()
    repo.write("after.txt", "mine\n")
    assert touched == ["app.py", "new.py"]
    assert statuses(await tracker.change()) == {"app.py": "deleted", "new.py": "added"}
    assert [state.stepping for state in begin.saved[:3]] == [False, True, False]


async def test_an_edit_to_the_agents_line_is_kept_as_uncertain(repo, begin):
    repo.write("a.txt", LINES)
    tracker = await begin()
    async with tracker.step():
        edit(repo, "a.txt", "line 2\n", "agent\n")
    edit(repo, "a.txt", "agent\n", "both\n")
    change = await tracker.change()
    assert added(change.files) == ["both"]
    assert change.files[0].uncertain


async def test_the_agents_work_is_still_its_own_after_the_user_stashes_and_pops(repo, begin):
    tracker = await begin()
    async with tracker.step():
        edit(repo, "app.py", '"hello"', '"bye"')
        repo.write("new.py", "x\n")
    repo.git("stash", "-u")
    assert (await tracker.change()).files == []
    repo.git("stash", "pop")
    assert statuses(await tracker.change()) == {"app.py": "modified", "new.py": "added"}


async def test_what_a_job_wrote_before_it_ended_is_uncertain(repo, begin):
    tracker = await begin()
    tracker.background = True
    repo.write("job.txt", "x\n")
    tracker.background = False
    await tracker.change()
    repo.write("user.txt", "mine\n")
    assert [(f.path, f.uncertain) for f in (await tracker.change()).files] == [("job.txt", True)]


async def test_a_crash_in_a_step_leaves_an_uncertain_change(repo, begin):
    tracker = await begin()
    await tracker.begin_step("never ended")
    repo.write("new.py", "x\n")
    repo.commit("Add")
    change = await (await resumed(repo, tracker.state)).change()
    assert [(file.path, file.uncertain) for file in change.files] == [("new.py", True)]
    assert subjects(change) == ["Add"]


async def test_a_step_finishes_its_books_however_often_it_is_cancelled(repo, begin):
    tracker = await begin()
    working = asyncio.Event()
    seen = []

    async def work():
        async with tracker.step() as touched:
            seen.append(touched)
            repo.write("new.py", "x\n")
            working.set()
            await asyncio.Event().wait()

    task = asyncio.create_task(work())
    await working.wait()
    for _ in range(3):
        task.cancel()
        await asyncio.sleep(0)
    with pytest.raises(asyncio.CancelledError):
        await task
    assert seen == [["new.py"]]
    assert not begin.saved[-1].stepping


async def test_reviews_and_checks_can_run_inside_a_step(repo, begin):
    tracker = await begin()
    async with tracker.step() as touched:
        repo.write("one.py", "1\n")
        assert statuses(await tracker.change()) == {"one.py": "added"}
        async with tracker.checkout() as folder:
            (folder / "two.py").write_text("2\n")
        assert begin.saved[-1].stepping
        repo.write("three.py", "3\n")
    assert touched == ["one.py", "three.py", "two.py"]
    assert [file.uncertain for file in (await tracker.change()).files] == [False] * 3


async def test_a_recorded_change_survives_edits_rewritten_history_and_gc(repo, begin):
    tracker = await begin()
    async with tracker.step():
        edit(repo, "app.py", '"hello"', '"bye"')
        repo.write("gone.py", "leak\n")
        repo.commit("Change")
        (repo.path / "gone.py").unlink()
    finished = await tracker.change()
    repo.git("checkout", "-q", "--orphan", "fresh")
    repo.git("rm", "-qrf", ".")
    repo.commit("Again")
    repo.git("branch", "-D", "main")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")
    assert await (await resumed(repo, tracker.state)).describe_recorded() == finished
    assert added(finished.only_in_commits) == ["leak"]


async def test_it_works_with_no_repository_and_notices_a_new_one(tmp_path, begin):
    from tests.support.repo import Repo

    (folder := tmp_path / "plain").mkdir()
    (folder / "old.txt").write_text("old\n")
    tracker = await begin(folder)
    async with tracker.step():
        repo = Repo(folder)
        repo.write("new.txt", "new\n")
        repo.commit("First")
    change = await tracker.change()
    assert statuses(change) == {"new.txt": "added"}
    assert subjects(change) == ["First"]
    assert added(change.only_in_commits) == ["old"]


@pytest.mark.parametrize(
    "name", ["a b.txt", "line\nbreak", "日本語.md", "-rf", ":(top)x", "*", '"q"']
)
async def test_odd_names(repo, begin, name):
    tracker = await begin()
    async with tracker.step():
        repo.write(name, "x\n")
        repo.commit()
    change = await tracker.change()
    assert statuses(change) == {name: "added"}
    assert change.commits[0].paths == [name]
    assert await begin.workspace.search(change.after, "^x$") == [(name, 1, "x")]


async def test_a_name_that_is_not_utf8_can_be_stored_and_read(repo, begin):
    tracker = await begin()
    async with tracker.step():
        try:
            repo.write(os.fsdecode(b"caf\xe9"), "x\n")
        except OSError:
            pytest.skip("This file system takes only UTF-8 names.")
    change = await tracker.change()
    change = change.model_validate_json(change.model_dump_json())
    assert await begin.workspace.read(change.after, change.files[0].path) == b"x\n"
