"""A change beside the user's commits, other conversations and other processes."""

import pytest

from delta_core.changes import undo
from delta_core.changes.tracker import Tracker
from delta_core.changes.tracker_state import Intent
from tests.changes.views import LINES, edit, resumed, reviewed, statuses, undone
from tests.support.meanwhile import shell

LOUD = "print('agent was here')"


async def write_greeting(repo, begin):
    repo.write(".gitignore", "cache/\n")
    repo.commit()
    tracker = await begin()
    async with tracker.step():
        repo.write("greet.py", f"{LOUD}\n")
    return tracker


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
    for move, lines in (("git stash", "line 30\nagent"), ("git stash pop", "agent")):
        shell(repo, move)
        assert reviewed(await tracker.change()) == lines
    await undone(repo, tracker.state, uncertain=True)
    assert repo.read("a.txt") == LINES.replace("line 30\n", "user\n")


async def test_a_step_can_begin_and_end_in_different_processes(repo, begin):
    tracker = await begin()
    await tracker.begin_step("turn")
    repo.write("a.py", "first\n")
    tracker = await resumed(repo, tracker.state)
    tracker.resume_steps()
    await tracker.change()
    repo.write("b.py", "second\n")
    tracker = await resumed(repo, tracker.state)
    tracker.resume_steps()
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
    await (tracker.begin_step("turn") if missed == "end" else tracker.note_gap())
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
