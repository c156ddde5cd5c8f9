"""The agent's unreviewed lines stay in the change wherever somebody takes them."""

import subprocess

import pytest

from delta_core.changes import undo
from delta_core.changes.tracker import Tracker
from delta_core.changes.tracker_state import Intent
from tests.changes.test_tracker import resumed
from tests.changes.test_undo import undone
from tests.changes.views import LINES, added, edit, statuses

LOUD = "print('agent was here')"
COMMIT = "git add -A && git commit -qm Mine"


def shell(repo, script):
    subprocess.run(["bash", "-ec", script], cwd=repo.path, check=True, capture_output=True)


def reviewed(change):
    return "\n".join(added([*change.files, *change.transient]))


async def write_greeting(repo, begin):
    repo.write(".gitignore", "cache/\n")
    repo.commit()
    tracker = await begin()
    async with tracker.step():
        repo.write("greet.py", f"{LOUD}\n")
    return tracker


@pytest.mark.parametrize(
    "moves",
    [
        ["mv greet.py hello.py"],
        ["mkdir pkg; cat greet.py app.py > pkg/all.py; rm greet.py"],
        ["cat greet.py >> app.py", "rm greet.py"],
        ["sed 's/$/  # moved/' greet.py > hello.py; rm greet.py"],
        ["mv greet.py ../away", "mv ../away back.py"],
        ["mkdir cache; mv greet.py cache/greet.txt"],
        ["git stash -u"],
        ["mv greet.py hello.py; git stash -u"],
        ["git stash -u", "git checkout -b other", "git stash pop; mv greet.py hello.py"],
        [f"git checkout -b side; {COMMIT}; git checkout main"],
        [f"git checkout -b side; {COMMIT}", "git commit --amend -m Again", "git checkout main"],
        [COMMIT, "rm greet.py"],
    ],
)
async def test_the_user_moves_the_agents_line(repo, begin, moves):
    tracker = await write_greeting(repo, begin)
    for move in moves:
        shell(repo, move)
        change = await tracker.change()
    assert LOUD in reviewed(change)
    assert all(file.uncertain for file in change.files)


@pytest.mark.parametrize(
    "moves",
    [["rm greet.py"], ["git stash -u", "git stash drop"], [COMMIT, f"rm greet.py; {COMMIT}"]],
)
async def test_a_line_that_is_gone_for_good_is_not_reviewed(repo, begin, moves):
    tracker = await write_greeting(repo, begin)
    for move in moves:
        shell(repo, move)
        change = await tracker.change()
    assert change.empty


async def test_one_shared_line_does_not_make_the_users_file_the_agents(repo, begin):
    tracker = await write_greeting(repo, begin)
    repo.write("mine.py", f"{LOUD}\n{LINES}")
    assert statuses(await tracker.change()) == {"greet.py": "added"}


async def test_the_agent_stashes_its_own_line_and_the_users(repo, begin):
    repo.write("draft.py", "mine\n")
    tracker = await begin()
    async with tracker.step():
        shell(repo, f'echo "{LOUD}" > greet.py; git stash -u')
    assert reviewed(await tracker.change()) == LOUD


async def test_switching_back_to_the_users_commit_launders_nothing(repo, begin):
    tracker = await write_greeting(repo, begin)
    shell(repo, f"git checkout -b side; echo mine > mine.py; {COMMIT}; git checkout main")
    async with tracker.step():
        repo.git("checkout", "-q", "side")
    change = await tracker.change()
    assert (added(change.files), change.transient) == ([LOUD], [])


async def test_the_agent_can_fix_what_the_user_committed_but_not_publish_that(repo, begin):
    tracker = await write_greeting(repo, begin)
    commit = repo.commit()
    assert (await tracker.change()).held_in == [commit]
    async with tracker.step():
        repo.write("greet.py", "QUIET = 1\n")
    assert LOUD in reviewed(await tracker.change())
    async with tracker.step():
        fix = repo.commit("Fix")
    change = await tracker.change()
    assert (reviewed(change), change.held_in) == ("QUIET = 1", [])
    assert begin.workspace.unreviewed_commits.ids() == {commit, fix}


@pytest.mark.parametrize(
    "moves",
    [
        ["git mv greet.py hello.py; git commit -qm Rename", "echo 'QUIET = 1' > hello.py"],
        ["git switch -c fix", f"echo 'QUIET = 1' > greet.py; {COMMIT}"],
    ],
)
async def test_a_committed_line_counts_while_any_branch_has_it_anywhere(repo, begin, moves):
    tracker = await write_greeting(repo, begin)
    repo.commit()
    for script in moves:
        async with tracker.step():
            shell(repo, script)
    assert LOUD in reviewed(await tracker.change())


async def test_a_commit_holds_the_agents_line_among_many_of_the_users(repo, begin):
    repo.write("a.txt", LINES)
    repo.commit()
    tracker = await begin()
    async with tracker.step():
        repo.write("a.txt", f"{LOUD}\n{LINES}")
    repo.write("a.txt", f"{LOUD}\n{LINES}mine\nalso mine\nmine too\n")
    commit = repo.commit()
    change = await tracker.change()
    assert (reviewed(change), change.held_in) == (LOUD, [commit])
    assert begin.workspace.unreviewed_commits.ids() == {commit}
    async with tracker.step():
        repo.write("a.txt", repo.read("a.txt").replace(f"{LOUD}\n", ""))
    assert reviewed(await tracker.change()) == LOUD


async def test_a_stash_and_a_pop_leave_the_users_lines_theirs(repo, begin):
    repo.write("a.txt", LINES)
    repo.commit()
    edit(repo, "a.txt", "line 30\n", "user\n")
    tracker = await begin()
    async with tracker.step():
        edit(repo, "a.txt", "line 2\n", "agent\n")
    for move in ("git stash", "git stash pop"):
        shell(repo, move)
        assert reviewed(await tracker.change()) == "agent"
    await undone(repo, tracker.state)
    assert repo.read("a.txt") == LINES.replace("line 30\n", "user\n")


async def test_a_step_can_begin_and_end_in_different_processes(repo, begin):
    tracker = await begin()
    await tracker.begin_step("turn")
    repo.write("a.py", "first\n")
    tracker = await resumed(repo, tracker.state)
    await tracker.change()
    repo.write("b.py", "second\n")
    tracker = await resumed(repo, tracker.state)
    assert await tracker.end_step("turn") == ["a.py", "b.py"]
    repo.write("user.py", "mine\n")
    await tracker.change()
    assert (await undone(repo, tracker.state)).delete == ["a.py", "b.py"]


@pytest.mark.parametrize("missed", ["beginning", "end"])
async def test_a_step_with_a_missed_edge_is_uncertain(repo, begin, missed):
    tracker = await begin()
    if missed == "end":
        await tracker.begin_step("turn")
    repo.write("a.py", "whose\n")
    await (tracker.begin_step("turn") if missed == "end" else tracker.end_step("turn"))
    assert [(f.path, f.uncertain) for f in (await tracker.change()).files] == [("a.py", True)]


@pytest.mark.parametrize(
    ("kind", "intent", "seen"),
    [
        ("editing", Intent(["b.py"]), ["a.py"]),
        ("working", Intent(command="echo > b.py"), ["a.py", "b.py"]),
        ("working", Intent(command="make"), ["a.py", "b.py"]),
    ],
)
async def test_a_second_conversations_file_survives_an_undo(repo, begin, kind, intent, seen):
    first, second = await begin(), await begin()
    async with first.step():
        repo.write("a.py", "first\n")
        async with second.step(kind, intent):
            repo.write("b.py", "second\n")
    assert list(statuses(await first.change())) == seen
    assert (await undone(repo, first.state)).delete == ["a.py"]
    assert repo.has("b.py") and list(statuses(await second.change())) == ["b.py"]


async def test_a_second_conversation_cannot_claim_the_firsts_line(repo, begin):
    repo.write("a.txt", LINES)
    first, second = await begin(), await begin()
    async with first.step():
        edit(repo, "a.txt", "line 2\n", "first\n")
        async with second.step("editing", Intent(["a.txt"])):
            edit(repo, "a.txt", "line 30\n", "second\n")
    assert reviewed(await first.change()) == "first"
    await undone(repo, first.state)
    assert "second" in repo.read("a.txt")


async def test_a_save_while_the_agent_reads_or_edits_another_file_is_not_undone(repo, begin):
    tracker = await write_greeting(repo, begin)
    async with tracker.step("reading"):
        repo.write("notes.md", "mine\n")
    async with tracker.step("editing", Intent(["b.py"])):
        repo.write("b.py", "agent\n")
        repo.write("greet.py", f"{LOUD}\nmine\n")
    plan = await undo.preview(begin.workspace, tracker.state)
    assert (plan.delete, plan.uncertain) == (["b.py"], ["greet.py", "notes.md"])


async def test_what_a_job_writes_after_a_change_is_part_of_the_next(repo, begin):
    ended = (await write_greeting(repo, begin)).state
    repo.write("late.py", "job\n")
    tracker = await Tracker.begin(begin.workspace, begin.saved.append, ended)
    assert [(f.path, f.uncertain) for f in (await tracker.change()).files] == [("late.py", True)]


@pytest.mark.parametrize("by_user", [True, False])
@pytest.mark.parametrize("move", ["git stash -u", f"git switch -c side; {COMMIT}; git switch -"])
async def test_a_nested_repository_hides_no_line(repo, begin, move, by_user):
    repo.git("clone", "-q", ".", "lib")
    tracker = await begin()
    async with tracker.step():
        repo.write("lib/greet.py", f"{LOUD}\n")
        shell(repo, "true" if by_user else f"cd lib; {move}")
    shell(repo, f"cd lib; {move}" if by_user else "true")
    assert reviewed(await tracker.change()) == LOUD


async def test_undo_keeps_a_moved_file_when_it_cannot_restore_the_source(repo, begin):
    repo.write("draft.py", "mine\n")
    tracker = await begin()
    async with tracker.step():
        shell(repo, "mv draft.py moved.py; echo agent > new.py")
    repo.write("draft.py", "another\n")
    plan = await undone(repo, tracker.state)
    assert (plan.delete, plan.uncertain) == (["new.py"], ["moved.py"])


async def test_looking_at_a_running_conversations_change_does_not_end_its_step(repo, begin):
    first, second = await begin(), await begin()
    async with first.step():
        await Tracker(begin.workspace, first.state, None).change()
        async with second.step():
            repo.write("a.py", "whose\n")
    assert (await undone(repo, second.state)).uncertain == ["a.py"]


async def test_the_user_amends_a_commit_that_never_was_in_a_snapshot(repo, begin):
    tracker = await begin()
    async with tracker.step():
        shell(repo, f'git switch -c side; echo "{LOUD}" > greet.py; {COMMIT}; git switch main')
    shell(repo, "git switch side; git commit --amend -m Reworded; git switch main")
    assert reviewed(await tracker.change()) == LOUD
