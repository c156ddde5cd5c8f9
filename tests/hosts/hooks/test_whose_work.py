"""Whose work is whose around a hooked agent, and how long it is held."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from delta_core.base.storage import state_dir
from delta_core.changes.gaps import find_gap, note_gap
from delta_core.changes.timeline import Timeline
from delta_core.conversation.journal.journal import Journal
from delta_core.errors import DeltaError
from delta_core.hosts.hooks.git_hook import find_objection
from delta_core.hosts.hooks.installing.agents import make_command
from delta_tui.cli.main import main
from tests.hosts.hooks.agent import BAD, GOOD, Claude, get_denial, reports_failure
from tests.support.repo import Repo

COMMIT = "git add -A && git commit -qm Work"
DAY = 86_400


def execute(claude, command, meanwhile=lambda: None):
    """Really runs a command of the agent's, between its two hooks."""
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    call["tool_use_id"] = f"toolu_{time.monotonic_ns()}"
    claude.fire("PreToolUse", **call)
    subprocess.run(["bash", "-c", command], cwd=claude.repo.path, capture_output=True)
    meanwhile()
    claude.fire("PostToolUse", **call, tool_response={"stdout": ""})


def is_held(repo):
    refs = f"refs/heads/main {repo.git('rev-parse', 'HEAD')} refs/heads/main {'0' * 40}\n"
    objection = find_objection(repo.path, refs)
    assert objection is None or "no passing review" in objection
    return objection is not None


def undo(repo):
    assert main(["undo", "-y", "-w", str(repo.path)]) == 0


def read_rescued(answer):
    return Path(re.search(r": (/\S+/rescued/\S+)", answer["systemMessage"])[1]).read_text()


def age_state(seconds):
    then = time.time() - seconds
    for path in state_dir().rglob("*"):
        os.utime(path, (then, then), follow_symlinks=False)


def test_a_save_that_the_agent_is_sent_to_fix_and_destroys_is_kept(claude, repo, reviewer):
    claude.prompt("What is here?")
    repo.write("app.py", BAD)
    assert claude.stop()["decision"] == "block"
    execute(claude, "git checkout app.py")
    assert read_rescued(claude.stop(again=True)) == BAD


@pytest.mark.parametrize("command", ["git checkout app.py", "git reset --hard", None])
def test_a_save_that_the_same_turn_destroys_is_kept(claude, repo, reviewer, command):
    claude.prompt()
    repo.write("app.py", "MINE = 1\n")
    if command:
        execute(claude, command)
    else:
        claude.write("app.py", GOOD)
    assert read_rescued(claude.stop()) == "MINE = 1\n"


def test_undo_takes_only_what_the_calls_wrote(claude, repo, reviewer):
    claude.prompt()
    repo.write("app.py", "MINE = 1\n")
    claude.write("total.py", GOOD)
    execute(claude, "cat app.py", lambda: repo.write("read.py", "MINE = 2\n"))
    execute(claude, "sh -c 'echo x > made.py'")
    execute(claude, "pytest tests/test_cart.py", lambda: repo.write("cart.py", "MINE = 3\n"))
    repo.write("late.py", "MINE = 4\n")
    assert "Approved" in claude.stop()["systemMessage"]
    undo(repo)
    left = {path.name: path.read_text() for path in repo.path.glob("*.py")}
    assert left == {
        "app.py": "MINE = 1\n",
        "read.py": "MINE = 2\n",
        "cart.py": "MINE = 3\n",
        "late.py": "MINE = 4\n",
    }


def test_an_edit_that_is_reported_only_afterwards_is_undone(claude, repo, reviewer):
    claude.prompt()
    call = {"tool_name": "Write", "tool_input": {"file_path": str(repo.write("total.py", GOOD))}}
    repo.write("mine.py", GOOD)
    claude.fire("PostToolUse", **call, tool_response={"success": True})
    claude.stop()
    undo(repo)
    assert (repo.has("total.py"), repo.has("mine.py")) == (False, True)


def test_the_agents_revision_of_its_own_lines_is_no_loss(claude, repo, reviewer):
    claude.prompt()
    execute(claude, "echo 'FIRST = 1' > total.py")
    claude.write("total.py", GOOD)
    assert "Your versions" not in claude.stop()["systemMessage"]


def leave_rejected(claude, *, commits):
    claude.prompt()
    claude.write("total.py", BAD)
    if commits:
        execute(claude, COMMIT)
    assert claude.stop()["decision"] == "block"
    claude.fire("SessionEnd")


@pytest.mark.parametrize(
    ("commits", "script"),
    [
        (True, "git commit --amend -m Reworded"),
        (True, "echo 'MINE = 1' >> total.py; git commit -a --amend --no-edit --reset-author"),
        (True, "git switch -c up HEAD~; git commit --allow-empty -m Up; git rebase up main"),
        (True, "git switch -c other HEAD~; git cherry-pick -x main; git branch -D main"),
        (True, "git reset --soft HEAD~; git commit -m Squashed"),
        (False, COMMIT),
        (False, f"mv total.py sums.py; {COMMIT}"),
    ],
)
def test_the_hold_follows_the_work(claude, repo, origin, reviewer, commits, script):
    leave_rejected(claude, commits=commits)
    subprocess.run(["bash", "-ec", script], cwd=repo.path, check=True, capture_output=True)
    assert is_held(repo)


@pytest.mark.parametrize(
    "script",
    [
        "echo 'MINE = 1' > mine.py; git add mine.py; git commit -m Mine",
        f"rm total.py; echo 'MINE = 1' > mine.py; {COMMIT}",
        f"echo 'MINE = 1' > total.py; {COMMIT}",
    ],
)
def test_the_users_own_commit_is_not_held(claude, repo, origin, reviewer, script):
    leave_rejected(claude, commits=False)
    subprocess.run(["bash", "-ec", script], cwd=repo.path, check=True, capture_output=True)
    assert not is_held(repo)


def test_the_hold_and_the_change_follow_a_renamed_folder(claude, repo, origin, reviewer):
    leave_rejected(claude, commits=True)
    renamed = Repo(repo.path.rename(repo.path.with_name("renamed")))
    assert is_held(renamed)
    again = Claude(renamed, "two")
    again.prompt("Push")
    assert "1.1" in get_denial(again.ask_to_run("git push"))


def test_a_copy_of_the_folder_takes_nothing_from_the_original(claude, repo, origin, reviewer):
    leave_rejected(claude, commits=True)
    subprocess.run(["cp", "-a", repo.path, repo.path.with_name("copy")], check=True)
    Claude(Repo(repo.path.with_name("copy")), "two").prompt()
    assert is_held(repo)


@pytest.mark.parametrize("dies_in_a_command", [False, True])
@pytest.mark.parametrize("has_committed", [False, True])
def test_a_dead_agent_claims_only_what_it_did(
    claude, repo, origin, has_committed, dies_in_a_command
):
    claude.prompt()
    if has_committed:
        execute(claude, "git commit --allow-empty -m 'By the agent'")
    if dies_in_a_command:
        claude.ask_to_run("make")
    age_state(3 * DAY)
    repo.write("mine.py", BAD)
    repo.commit("The user's own")
    assert is_held(repo) == has_committed


def test_a_dead_agents_change_leaves_the_users_later_edits_alone(claude, repo, reviewer):
    claude.prompt()
    claude.write("total.py", GOOD)
    age_state(3 * DAY)
    repo.write("mine.py", BAD)
    later = Claude(repo, "two")
    assert "left a change" in later.prompt()["systemMessage"]
    assert "Approved" in later.stop()["systemMessage"]


@pytest.fixture
def fill_disk(monkeypatch, tmp_path):
    """Runs a turn in which nothing can be stored, and the agent commits a violation."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def refuse(*_):
        raise DeltaError("No space left on device.")

    def fill_disk(claude):
        with monkeypatch.context() as full:
            full.setattr(Journal, "append", refuse)
            full.setattr(Timeline, "append", refuse)
            claude.prompt("Add another")
            claude.repo.write("other.py", BAD)
            execute(claude, COMMIT)
            assert "unreviewed" in claude.stop()["systemMessage"]

    return fill_disk


@pytest.mark.parametrize("next_session", ["one", "two"])
@pytest.mark.parametrize("before", ["nothing", "approved", "interrupted"])
def test_work_that_could_not_be_recorded_is_held(
    claude, repo, origin, reviewer, fill_disk, before, next_session
):
    if before != "nothing":
        claude.prompt()
        claude.write("total.py", GOOD)
    if before == "approved":
        assert "Approved" in claude.stop()["systemMessage"]
    fill_disk(claude)
    assert is_held(repo)
    later = Claude(repo, next_session)
    later.prompt("Push")
    assert is_held(repo)
    assert "1.1" in get_denial(later.ask_to_run("git push"))


def test_work_that_could_not_be_recorded_is_reviewed_and_not_undone(
    claude, repo, reviewer, fill_disk
):
    claude.prompt()
    claude.stop()
    fill_disk(claude)
    claude.prompt("Go on")
    claude.write("total.py", GOOD)
    assert claude.stop()["decision"] == "block"
    undo(repo)
    assert (repo.has("total.py"), repo.has("other.py")) == (False, True)


@pytest.mark.parametrize(
    ("during", "later", "held"),
    [
        (COMMIT, "git commit --amend -m Reworded", True),
        ("true", COMMIT, True),
        ("true", "echo 'MINE = 1' > mine.py; git add mine.py; git commit -m Mine", False),
    ],
)
def test_work_from_a_gap_is_held_on_a_later_day(repo, origin, during, later, held):
    state_dir().mkdir(exist_ok=True)
    note_gap(repo.path)
    age_state(DAY + 60)
    then = int(time.time()) - DAY
    os.utime(repo.write("other.py", BAD), (then, then))
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{then} +0000")
    subprocess.run(["bash", "-ec", during], cwd=repo.path, check=True, env=os.environ | dates)
    subprocess.run(["bash", "-ec", later], cwd=repo.path, check=True, capture_output=True)
    assert is_held(repo) == held


@pytest.mark.parametrize("next_session", ["one", "two"])
def test_a_turn_during_which_delta_cannot_start_is_held(
    claude, repo, origin, reviewer, next_session
):
    claude.prompt()
    claude.stop()
    folder = repo.write("lib/other.py", BAD).parent
    hook = make_command("claude").replace("delta-agent hook", "missing-program hook")
    subprocess.run(["bash", "-ec", f"{hook}; {COMMIT}; {hook}"], cwd=folder, check=True)
    assert is_held(repo)
    later = Claude(repo, next_session)
    later.prompt("Push")
    assert find_gap(repo.path) is None
    assert "1.1" in get_denial(later.ask_to_run("git push"))


def test_a_gap_is_remembered_without_the_state_folder(
    claude, repo, origin, reviewer, monkeypatch, tmp_path
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    claude.prompt()
    claude.stop()
    state, aside = state_dir(), tmp_path / "aside"
    state.rename(aside)
    state.write_text("")
    claude.prompt("Add another")
    repo.write("other.py", BAD)
    state.unlink()
    aside.rename(state)
    claude.prompt("Go on")
    assert reports_failure(claude.stop())
