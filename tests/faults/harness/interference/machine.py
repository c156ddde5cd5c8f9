"""The Hypothesis state machine that puts the steps in order."""

import asyncio
import shutil
import tempfile
import traceback
from collections.abc import Coroutine
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.faults.harness.interference.invariants import Violation
from tests.faults.harness.interference.world import AGENT_COMMANDS, NEW_FILE, World

STEPS = 12
Step = tuple[Any, ...]
"""The name of a method of `World`, and then its arguments."""


def _choose(*values: object) -> st.SearchStrategy[object]:
    return st.sampled_from(values)


def _draw_step(name: str, *arguments: st.SearchStrategy[object]) -> st.SearchStrategy[Step]:
    return st.tuples(st.just(name), *arguments)


# Most steps go to one conversation and to few files, so that they meet each other.
_WHO = _choose("first", "first", "first", "second")
_OLD_FILE = _choose(0, 0, 1, 2, 3)
_FILE = _choose(NEW_FILE, NEW_FILE, 0, 0, 1, 2)
_TOOL = _choose("edit_file", "shell", "write_file")


@dataclass
class Outcome:
    """What one sequence did. `violation` is None if every invariant held."""

    steps: list[Step] = field(default_factory=list)
    approvals: int = 0
    violation: Violation | None = None


class Sequence:
    """Runs steps in a fresh world, and checks the invariants after each, up to a violation."""

    def __init__(self, template: Path) -> None:
        self.outcome = Outcome()
        self._folder = Path(tempfile.mkdtemp(dir=template.parent))
        self._loop = asyncio.Runner()
        self._world = World(template, self._folder)

    def take(self, step: Step) -> None:
        if self.outcome.violation:
            return
        self.outcome.steps.append(step)
        self._run(getattr(self._world, step[0])(*step[1:]))

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            self._loop.run(work)
            self._world.check()
        except Violation as violation:
            self.outcome.violation = violation
        except Exception:
            self.outcome.violation = Violation("Error", traceback.format_exc())

    def end(self) -> Outcome:
        with self._loop:
            if not self.outcome.violation:
                self._run(self._world.conclude())
            self._loop.run(self._world.close())
        self.outcome.approvals = self._world.lines.approvals
        shutil.rmtree(self._folder)
        return self.outcome


def replay(template: Path, steps: list[Step]) -> Outcome:
    """Run the steps of a reported sequence again."""
    sequence = Sequence(template)
    for step in steps:
        sequence.take(step)
    return sequence.end()


def shorten(template: Path, outcome: Outcome) -> Outcome:
    """Leave out each step in turn that the same kind of violation does not need.

    This takes one run for each step, where Hypothesis's own shrinking takes hundreds.
    """
    assert outcome.violation
    kind = outcome.violation.kind
    for index in reversed(range(len(outcome.steps))):
        shorter = replay(template, outcome.steps[:index] + outcome.steps[index + 1 :])
        if shorter.violation and shorter.violation.kind == kind:
            outcome = shorter
    return outcome


class Interference(RuleBasedStateMachine):
    """Draws and runs one sequence, and adds its outcome to `outcomes`."""

    def __init__(self, template: Path, outcomes: list[Outcome]) -> None:
        super().__init__()
        self._sequence = Sequence(template)
        self._outcomes = outcomes

    @initialize(
        hooked=_choose((), (), ("first",), ("second",), ("first", "second")),
        save=_draw_step("user_saves", _FILE),
        write=_draw_step("agent_writes", _WHO, _TOOL, _FILE),
    )
    def begin(self, hooked: tuple[str, ...], save: Step, write: Step) -> None:
        """Gives both the user and an agent something to lose."""
        if hooked:
            self._sequence.take(("agents_use_hooks", *hooked))
        self._sequence.take(save)
        self._sequence.take(write)

    @rule(step=_draw_step("agent_writes", _WHO, _TOOL, _FILE))
    def write(self, step: Step) -> None:
        self._sequence.take(step)

    @rule(step=_draw_step("agent_runs", _WHO, _choose(*AGENT_COMMANDS), _OLD_FILE))
    def run_command(self, step: Step) -> None:
        self._sequence.take(step)

    @rule(
        step=_draw_step("agent_changes_checkout", _WHO)
        | _draw_step("agent_starts_job", _WHO, _FILE)
        | _draw_step("job_writes")
        | _draw_step("agents_overlap", _WHO, _TOOL, _FILE)
    )
    def work_elsewhere_or_meanwhile(self, step: Step) -> None:
        self._sequence.take(step)

    @rule(step=_draw_step("user_saves", _FILE))
    def save_as_user(self, step: Step) -> None:
        self._sequence.take(step)

    @rule(
        step=_draw_step("user_edits_line", _choose("extend", "replace", "delete"), _OLD_FILE)
        | _draw_step("user_renames", _OLD_FILE)
    )
    def edit_as_user(self, step: Step) -> None:
        self._sequence.take(step)

    @rule(step=_draw_step("user_runs_git", _choose("commit", "stash", "pop", "switch", "pull")))
    def run_git_as_user(self, step: Step) -> None:
        self._sequence.take(step)

    @rule(
        step=_draw_step("agent_finishes", _WHO, _choose("pass", "fail", "wait"))
        | _draw_step("user_stops", _WHO, _choose("interrupt", "quit"))
        | _draw_step("user_undoes", _WHO, _choose("yes", "yes", "all"))
    )
    def end_or_undo(self, step: Step) -> None:
        self._sequence.take(step)

    @rule(
        step=_draw_step("user_steps_back", _WHO, _TOOL, _FILE, _choose("stay", "undo", "redo"))
        | _draw_step("user_redoes", _WHO)
    )
    def step_back_or_redo(self, step: Step) -> None:
        self._sequence.take(step)

    def teardown(self) -> None:
        self._outcomes.append(self._sequence.end())


def run_sequences(template: Path, count: int, seed_value: int) -> list[Outcome]:
    """Run `count` sequences. A violation ends its own sequence, and the others still run."""
    outcomes: list[Outcome] = []

    @seed(seed_value)
    def make_machine() -> Interference:
        return Interference(template, outcomes)

    run_state_machine_as_test(  # type: ignore[no-untyped-call]
        make_machine,
        settings=settings(
            max_examples=count,
            stateful_step_count=STEPS,
            phases=[Phase.generate],
            derandomize=False,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    return outcomes
