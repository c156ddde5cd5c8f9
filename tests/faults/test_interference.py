"""A short version of `python -m benchmarks.interference`, whose `--replay` takes the steps."""

import pytest

from tests.faults.harness.interference.machine import replay, run_sequences
from tests.faults.harness.interference.repository import create_template

pytestmark = pytest.mark.usefixtures("overlap")


@pytest.mark.parametrize("seed", [1, 2])
def test_no_false_approval_and_no_lost_line_under_interference(tmp_path, seed):
    outcomes = run_sequences(create_template(tmp_path), 8, seed)
    assert [(outcome.violation, outcome.steps) for outcome in outcomes if outcome.violation] == []
    assert any(outcome.approvals for outcome in outcomes)


@pytest.mark.parametrize(
    "steps",
    [
        [
            ("agent_writes", "first", "write_file", 0),
            ("user_stops", "first", "quit"),
            ("agent_runs", "second", "commit", 2),
            ("agent_starts_job", "first", 0),
        ],
        [
            ("agent_writes", "second", "shell", -1),
            ("user_stops", "second", "quit"),
            ("agents_overlap", "first", "shell", -1),
        ],
        [
            ("agent_writes", "first", "write_file", 0),
            ("user_saves", 0),
            ("agent_runs", "first", "rename", 0),
        ],
        [
            ("user_saves", -1),
            ("agent_starts_job", "first", -1),
            ("user_edits_line", "replace", 0),
            ("agent_runs", "first", "rename", 0),
        ],
        [
            ("user_saves", 0),
            ("agent_writes", "first", "shell", 0),
            ("user_saves", 0),
            ("user_runs_git", "commit"),
            ("agent_writes", "first", "write_file", 0),
        ],
        [
            ("agent_writes", "second", "write_file", 1),
            ("agent_starts_job", "first", 0),
            ("user_stops", "second", "quit"),
            ("agent_finishes", "first", "pass"),
        ],
        [
            ("agent_writes", "first", "shell", 1),
            ("user_runs_git", "commit"),
            ("user_saves", 2),
            ("user_runs_git", "stash"),
            ("user_edits_line", "replace", 1),
            ("user_runs_git", "commit"),
        ],
        [
            ("agents_use_hooks", "first"),
            ("agent_writes", "first", "write_file", -1),
            ("user_steps_back", "first", "write_file", -1, "redo"),
            ("user_edits_line", "extend", 3),
            ("user_steps_back", "first", "shell", 1, "stay"),
        ],
        [
            ("user_saves", 0),
            ("user_steps_back", "second", "shell", -1, "redo"),
            ("user_runs_git", "stash"),
            ("agents_overlap", "first", "edit_file", 2),
        ],
        [
            ("agent_writes", "first", "write_file", 0),
            ("user_renames", 0),
            ("agents_overlap", "first", "edit_file", -1),
            ("agent_runs", "first", "rename", 1),
        ],
    ],
)
def test_a_change_that_is_taken_over_renamed_or_committed_is_accounted_for(tmp_path, steps):
    assert replay(create_template(tmp_path), steps).violation is None
