"""Draws what happens in a project: the requests, their faults, and what the user does between."""

import re
from random import Random

from tests.faults.harness.fault_run import FaultRun
from tests.faults.harness.fault_schedule import FaultSchedule, draw_early_signal, draw_signal
from tests.faults.harness.models import ScriptedModels
from tests.faults.harness.tally import FaultTally
from tests.faults.harness.work import draw_work, shell

FAULT_RATE = 0.12
VIOLATION_RATE = 0.35
ODDS = {
    "signal": 0.5,
    "question": 0.15,
    "question that only reads": 0.4,
    "stubborn agent": 0.08,
    "retry": 0.3,
    "new conversation": 0.25,
    "user edit": 0.6,
    "user commit": 0.15,
    "undo": 0.2,
    "signal in undo": 0.25,
    "older conversation": 0.2,
}


def run_scenario(fault_run: FaultRun, requests: int) -> FaultTally:
    """Run random requests, then resume every conversation. The run's name seeds the draws."""
    for number in range(requests):
        # One generator a request, so that timing in one cannot shift the draws of the next.
        seed = f"{fault_run.name}/{number}"
        random = Random(seed)
        drawn = {name for name, chance in ODDS.items() if random.random() < chance}
        if "older conversation" in drawn and fault_run.latest:
            fault_run.conversation = Random(f"{seed}/older").choice(list(fault_run.latest))
        if not fault_run.conversation or fault_run.latest[fault_run.conversation].finished:
            drawn.discard("retry")
        _run_request(fault_run, Random(f"{seed}/request"), drawn)
        _act_as_user(fault_run, random, drawn)
    fault_run.resume_all()
    return fault_run.tally


def _run_request(fault_run: FaultRun, random: Random, drawn: set[str]) -> None:
    tally, question = fault_run.tally, "question" in drawn
    steps = draw_work(random, fault_run.number + 1, VIOLATION_RATE, edits=not question)
    if question and "question that only reads" in drawn:
        steps = [shell(f"r{fault_run.number + 1}-look", "git status --short")]
    models = ScriptedModels(steps, read_only=question, stubborn="stubborn agent" in drawn)
    planned_signal = draw_signal(random) if "signal" in drawn else None
    fault_schedule = FaultSchedule(random, FAULT_RATE, tally.faults)
    if "retry" in drawn:
        tally.others["retries"] += 1
    elif "new conversation" in drawn:
        fault_run.conversation = None
    status = fault_run.request(
        None if "retry" in drawn else models, fault_schedule, planned_signal
    ).status
    tally.endings[status] += 1
    tally.others["endings with a violation in place"] += bool(fault_run.project.violations())


def _act_as_user(fault_run: FaultRun, random: Random, drawn: set[str]) -> None:
    counts = fault_run.tally.others
    if "user commit" in drawn:
        counts["user commits"] += 1
        fault_run.project.commit()
    if "user edit" in drawn:
        counts["user edits"] += 1
        fault_run.project.edit(random)
    if "undo" in drawn and fault_run.conversation:
        outcome = fault_run.undo(draw_early_signal(random) if "signal in undo" in drawn else None)
        counts["undos"] += 1
        counts["undos that reverted files"] += bool(re.search("Reverted [1-9]", outcome.text))
