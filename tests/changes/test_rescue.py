"""An uncommitted edit of the user's that a step destroys is kept as a plain file."""

from pathlib import Path

import pytest

from delta_core.changes.details import TrackerDetails
from tests.changes.views import LINES, edit
from tests.support.meanwhile import COMMIT, shell


def rescued(begin, tracker):
    files = TrackerDetails.load(begin.workspace.store, tracker.state).rescued
    return [(file.path, Path(file.place).read_text()) for file in files]


@pytest.mark.parametrize(
    ("users", "agents", "path"),
    [
        ("echo mine >> a.txt", "git reset --hard", "a.txt"),
        ("echo mine >> a.txt", "echo new > a.txt", "a.txt"),
        ("tail -n 5 a.txt > b; mv b a.txt", "git checkout a.txt", "a.txt"),
        ("sed -i.b 's/^line 2$/  &/' a.txt; rm a.txt.b", "git checkout a.txt", "a.txt"),
        ("sort -o a.txt a.txt", "git reset --hard", "a.txt"),
        ("echo line 1 >> a.txt", "git show HEAD:a.txt | sed 1d > a.txt", "a.txt"),
        (f"echo mine >> a.txt; {COMMIT}", "git reset --hard HEAD~", "a.txt"),
        ("echo mine > b.txt", "git clean -fd", "b.txt"),
        ("echo mine >> a.txt; cp a.txt ../was; git stash", "git stash drop", "a.txt"),
    ],
)
@pytest.mark.parametrize("before", [True, False])
async def test_a_destroyed_edit_is_copied(repo, begin, users, agents, path, before):
    repo.write("a.txt", LINES)
    repo.commit()
    tracker = None if before else await begin()
    shell(repo, users)
    version = repo.read("../was" if "stash" in users else path)
    tracker = tracker or await begin()
    async with tracker.step():
        shell(repo, agents)
    assert rescued(begin, tracker) == [(path, version)]


@pytest.mark.parametrize(
    "agents",
    [
        "echo more >> a.txt",
        "mv a.txt b.txt",
        "echo ' mine' > a.txt",
        "git stash -u; git stash pop",
        COMMIT,
        "rm app.py",
    ],
)
async def test_an_edit_that_survives_is_not_copied(repo, begin, agents):
    repo.write("a.txt", "mine\n")
    tracker = await begin()
    async with tracker.step():
        shell(repo, agents)
    assert rescued(begin, tracker) == []


@pytest.mark.parametrize(
    ("users", "agents"),
    [
        ("sort -o a.txt a.txt", "sed 1d a.txt > b; mv b a.txt"),
        ("sort -o a.txt a.txt", "mv a.txt b.txt"),
        (f"echo mine >> a.txt; {COMMIT}; git branch kept", "git reset --hard HEAD~"),
        (f"echo mine >> a.txt; {COMMIT}", "echo more >> a.txt; git commit -a --amend -m New"),
    ],
)
async def test_a_new_order_or_a_commit_that_survives_is_not_copied(repo, begin, users, agents):
    repo.write("a.txt", LINES)
    repo.commit()
    shell(repo, users)
    tracker = await begin()
    async with tracker.step():
        shell(repo, agents)
    assert rescued(begin, tracker) == []


async def test_an_agents_earlier_work_is_not_the_users(repo, begin):
    for text in ("first\n", "second\n"):
        tracker = await begin()
        async with tracker.step():
            repo.write("a.py", text)
    assert rescued(begin, tracker) == []


async def test_moving_the_users_lines_does_not_make_them_the_agents(repo, begin):
    repo.write("a.txt", "mine\n")
    tracker = await begin()
    for command in ("mv a.txt b.txt", "rm b.txt"):
        async with tracker.step():
            shell(repo, command)
    assert rescued(begin, tracker) == [("b.txt", "mine\n")]


async def test_one_copy_serves_several_edits_of_one_draft(repo, begin):
    repo.write("a.txt", LINES)
    tracker = await begin()
    for number in (2, 3):
        async with tracker.step():
            edit(repo, "a.txt", f"line {number}\n", "agent\n")
    assert rescued(begin, tracker) == [("a.txt", LINES)]
