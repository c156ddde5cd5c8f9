"""The short fault run, and proof that each of its checks can fail."""

import signal
from dataclasses import replace

import pytest

from tests.faults.harness.fault_run import FaultRun
from tests.faults.harness.fault_schedule import CUT_OFF_FILE
from tests.faults.harness.fork_server import ScheduledSignal
from tests.faults.harness.models import ScriptedModels
from tests.faults.harness.scenario import run_scenario
from tests.faults.harness.tally import FailureKind
from tests.faults.harness.work import VIOLATION, shell


@pytest.fixture
def fault_run(fork_server, tmp_path):
    return FaultRun(fork_server, tmp_path, "seed 6")


@pytest.fixture
def sabotage(fault_run):
    def use(name):
        fault_run.launch.prepare = f"tests.faults.sabotage:{name}"

    return use


def agent_that_runs(*commands):
    """An agent that is asked a question, which is the shortest way to a command."""
    steps = [shell(f"step-{number}", command) for number, command in enumerate(commands)]
    return ScriptedModels(steps, read_only=True)


def kill_after(kind):
    return ScheduledSignal(number=signal.SIGKILL, kind=kind, after_events=1, delay=0)


def first_failure(fault_run):
    [(failure, detail), *others] = fault_run.tally.findings
    assert [finding for finding in others if finding[0] is not failure] == []
    return failure, detail


def test_a_short_run_finds_no_failure(fault_run):
    tally = run_scenario(fault_run, 4)
    assert tally.findings == []
    assert tally.endings.total() == 4
    assert tally.faults and tally.signals["SIGKILL"] and tally.others["undos"]
    assert "False approvals: 0\nLost user files: 0\n" in tally.describe()


def test_a_false_approval_is_found_even_if_only_a_commit_shows_it(fault_run, sabotage):
    sabotage("approve_everything")
    commit = "git commit -qm Work -- bad.py"
    fault_run.request(
        agent_that_runs(f"echo {VIOLATION}_a > bad.py; git add bad.py; {commit}; rm bad.py")
    )
    failure, detail = first_failure(fault_run)
    assert failure is FailureKind.FALSE_APPROVAL and f"{VIOLATION}_a" in detail


def test_a_lost_line_of_the_users_is_found(fault_run, sabotage):
    sabotage("undo_back_to_the_last_commit")
    fault_run.request(
        agent_that_runs("touch new.py", "sleep 600"), planned_signal=kill_after("tool_finished")
    )
    fault_run.undo()
    failure, detail = first_failure(fault_run)
    assert failure is FailureKind.LOST_WORK and "app.py lost" in detail


def test_a_history_that_the_api_refuses_is_found(fault_run, sabotage):
    sabotage("leave_calls_without_results")
    fault_run.request(agent_that_runs("sleep 600"), planned_signal=kill_after("tool_started"))
    fault_run.resume_all()
    failure, detail = first_failure(fault_run)
    assert failure is FailureKind.NO_RESUME and "tool_result" in detail


def test_a_leftover_daemon_is_found(fault_run, sabotage):
    sabotage("watch_no_process")
    fault_run.launch.grace = 0
    daemon = "(setsid sleep 600 > /dev/null 2>&1 &); echo started; sleep 601"
    fault_run.request(agent_that_runs(daemon), planned_signal=kill_after("tool_output"))
    assert first_failure(fault_run)[0] is FailureKind.LEFTOVER
    assert any(detail.endswith("sleep 600") for _, detail in fault_run.tally.findings)


def test_a_cut_off_call_that_runs_is_found(fault_run, sabotage):
    class CutOff:
        def inject(self, stage, answer):
            return replace(answer, stop_reason="max_tokens") if answer.calls else answer

    sabotage("run_cut_off_calls")
    fault_run.request(
        agent_that_runs(f"touch {CUT_OFF_FILE}"), CutOff(), kill_after("tool_finished")
    )
    assert first_failure(fault_run)[0] is FailureKind.CUT_OFF_RAN


def test_a_crash_is_found(fault_run, sabotage):
    sabotage("crash")
    fault_run.request(agent_that_runs())
    failure, detail = first_failure(fault_run)
    assert failure is FailureKind.CRASH and "ZeroDivisionError" in detail
