"""A short version of `python -m benchmarks.interference`, whose `--replay` takes the steps."""

import pytest

from tests.faults.harness.interference.machine import run_sequences
from tests.faults.harness.interference.repository import create_template


@pytest.mark.parametrize("seed", [1, 2])
def test_no_false_approval_and_no_lost_line_under_interference(tmp_path, seed):
    outcomes = run_sequences(create_template(tmp_path), 8, seed)
    assert [(outcome.violation, outcome.steps) for outcome in outcomes if outcome.violation] == []
    assert any(outcome.approvals for outcome in outcomes)
