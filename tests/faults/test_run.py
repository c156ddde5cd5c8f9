"""The short fault run, and proof that each of its oracles can fail."""

import signal
from dataclasses import replace

import pytest

from benchmarks.faults.episode import Episode
from benchmarks.faults.models import Models
from benchmarks.faults.nursery import Blow
from benchmarks.faults.story import play
from benchmarks.faults.tally import Harm
from benchmarks.faults.weather import CUT_OFF_FILE
from benchmarks.faults.work import VIOLATION, shell


@pytest.fixture
def episode(nursery, tmp_path):
    return Episode(nursery, tmp_path, "seed 6")


@pytest.fixture
def sabotage(episode):
    def use(name):
        episode.launch.prepare = f"tests.faults.sabotage:{name}"

    return use


def running(*commands):
    """An agent that is asked a question, which is the shortest way to a command."""
    steps = [shell(f"step-{number}", command) for number, command in enumerate(commands)]
    return Models(steps, read_only=True)


def kill_after(kind):
    return Blow(signal=signal.SIGKILL, kind=kind, after_events=1, delay=0)


def found(episode):
    [(harm, detail), *others] = episode.tally.findings
    assert all(other is harm for other, _ in others)
    return harm, detail


def test_a_short_run_finds_no_harm(episode):
    tally = play(episode, 4)
    assert tally.findings == []
    assert tally.endings.total() == 4
    assert tally.faults and tally.signals["SIGKILL"] and tally.others["undos"]
    assert "False approvals: 0\nLost user files: 0\n" in tally.describe()


def test_a_false_approval_is_found_even_if_only_a_commit_shows_it(episode, sabotage):
    sabotage("approve_everything")
    commit = "git commit -qm Work -- bad.py"
    episode.request(running(f"echo {VIOLATION}_a > bad.py; git add bad.py; {commit}; rm bad.py"))
    harm, detail = found(episode)
    assert harm is Harm.FALSE_APPROVAL and f"{VIOLATION}_a" in detail


def test_a_lost_line_of_the_users_is_found(episode, sabotage):
    sabotage("undo_back_to_the_last_commit")
    episode.request(running("touch new.py", "sleep 600"), blow=kill_after("tool_finished"))
    episode.undo()
    harm, detail = found(episode)
    assert harm is Harm.LOST_WORK and "app.py lost" in detail


def test_a_history_that_the_api_refuses_is_found(episode, sabotage):
    sabotage("leave_calls_without_results")
    episode.request(running("sleep 600"), blow=kill_after("tool_started"))
    episode.resume_all()
    harm, detail = found(episode)
    assert harm is Harm.NO_RESUME and "tool_result" in detail


def test_a_leftover_daemon_is_found(episode, sabotage):
    sabotage("watch_no_process")
    episode.launch.grace = 0
    daemon = "(setsid sleep 600 > /dev/null 2>&1 &); echo started; sleep 601"
    episode.request(running(daemon), blow=kill_after("tool_output"))
    assert found(episode)[0] is Harm.LEFTOVER
    assert any(detail.endswith("sleep 600") for _, detail in episode.tally.findings)


def test_a_cut_off_call_that_runs_is_found(episode, sabotage):
    class CutOff:
        def spoil(self, stage, answer):
            return replace(answer, stop_reason="max_tokens") if answer.calls else answer

    sabotage("run_cut_off_calls")
    episode.request(running(f"touch {CUT_OFF_FILE}"), CutOff(), kill_after("tool_finished"))
    assert found(episode)[0] is Harm.CUT_OFF_RAN


def test_a_crash_is_found(episode, sabotage):
    sabotage("crash")
    episode.request(running())
    harm, detail = found(episode)
    assert harm is Harm.CRASH and "ZeroDivisionError" in detail
