"""Levels, and work that is owed, for an agent with hooks."""

import pytest

from delta_tui.cli.main import main
from tests.hosts.hooks.agent import BAD, GOOD, Claude, ask_git, get_denial
from tests.support.replies import error, verdicts
from tests.support.user import readiness

pytestmark = pytest.mark.usefixtures("reviewer")


def is_held_by_git(repo):
    return bool(ask_git(repo))


def get_message(answer):
    """What the user is told, by a stop that was not blocked."""
    assert "decision" not in answer
    return answer["systemMessage"]


@pytest.fixture
def rejected(claude, origin):
    claude.prompt()
    claude.write("total.py", BAD)
    assert claude.stop()["decision"] == "block"


def test_each_level_from_the_first_stop_to_the_push(api, repo, claude, origin):
    levels = "{rule: '1.1', due: publish}, {rule: '1.2', level: warn}, {rule: '2.1', level: off}"
    repo.write(".delta.yaml", f"levels: [{levels}]")
    repo.commit()
    repo.git("push", "-q")
    api.always("work-review", verdicts({"1.1": 2, "1.2": 3, "2.1": 1}))
    claude.prompt()
    claude.write("total.py", BAD)
    message = get_message(claude.stop())
    assert "Deferred: 1 rule owed" in message and "- 1.1: Never call print" in message
    assert "Approved" not in message and not api.seen("readiness")

    repo.commit("The user commits the draft")
    assert is_held_by_git(repo)
    assert main(["review", "-w", str(repo.path), "--base", "origin/main"]) == 1
    assert "still owes" in str(claude.prompt("Push it"))
    assert "Rule 1.1 scored 2/5:" in get_denial(claude.ask_to_run("git push"))

    api.always("work-review", verdicts({"1.2": 3, "2.1": 1}))
    claude.write("total.py", GOOD)
    repo.commit()
    claude.run("git push")
    message = get_message(claude.stop())
    assert "Approved" in message and "1 warning" in message and not is_held_by_git(repo)
    assert not any("2.1" in seen.rule_ids for seen in api.seen("work-review"))


def test_later_holds_until_publishing_and_passes_to_the_next_session(repo, claude, rejected):
    assert "1.1" in claude.prompt("delta: later, it is a draft")["systemMessage"]
    assert "Deferred" in get_message(claude.stop())
    claude.fire("SessionEnd")
    again = Claude(repo, "two")
    again.prompt("Add more")
    again.write("more.py", GOOD)
    assert "Deferred" in get_message(again.stop())
    again.prompt("Push it")
    repo.commit()
    assert "Rule 1.1" in get_denial(again.ask_to_run("git push"))


def test_a_lone_later_excuses_no_later_turn(claude):
    claude.prompt("delta: later")
    claude.stop()
    claude.prompt()
    claude.write("total.py", BAD)
    assert claude.stop()["decision"] == "block"


def test_an_agent_cannot_put_rules_off(claude, repo, rejected, capsys):
    assert "Only the user" in get_denial(claude.ask_to_run("claude -p 'delta: later'"))
    assert main(["run", "-w", str(repo.path), "-m", "/later"]) == 2
    assert "Only the user" in capsys.readouterr().err
    answer = claude.fire("Stop", stop_hook_active=True, last_assistant_message="delta: later")
    assert answer["decision"] == "block"


def test_waive_takes_several_rules(api, claude):
    api.always("work-review", verdicts({"1.1": 2, "2.1": 2}))
    claude.prompt()
    claude.write("total.py", BAD)
    claude.stop()
    claude.prompt("delta: waive 1.1 2.1 It is a script")
    assert "2 waived" in get_message(claude.stop())


def test_an_agent_that_needs_an_answer_is_not_sent_back_until_it_has_it(api, claude, origin):
    api.on("readiness", readiness("needs_user", "Redis or SQLite?"))
    claude.prompt()
    claude.write("total.py", BAD)
    message = get_message(claude.fire("Stop", last_assistant_message="Redis or SQLite?"))
    assert "needs your answer" in message and "- 1.1: Never call print" in message
    assert "Redis or SQLite?" in api.seen("readiness")[0].last
    claude.prompt("SQLite")
    assert get_denial(claude.ask_to_run("git push"))
    claude.write("store.py", GOOD)
    assert claude.stop()["decision"] == "block"


@pytest.mark.parametrize("reply", [readiness("ready"), readiness("unfinished"), error(400)])
def test_any_other_stop_is_sent_back(api, claude, reply):
    api.always("readiness", reply)
    claude.prompt()
    claude.write("total.py", BAD)
    assert claude.fire("Stop", last_assistant_message="Shall I commit?")["decision"] == "block"


@pytest.mark.parametrize("command", [None, "pytest"])
def test_a_turn_that_changes_nothing_is_not_blocked(api, repo, claude, rejected, command):
    asked = len(api.seen())
    claude.prompt("What does total.py do?")
    if command:
        claude.run(command)
    assert "- 1.1: Never call print" in get_message(claude.stop())
    assert (len(api.seen()) > asked) == bool(command)
    repo.commit()
    assert is_held_by_git(repo)
    claude.prompt("Go on")
    claude.write("total.py", BAD + "X = 1\n")
    assert claude.stop()["decision"] == "block"
