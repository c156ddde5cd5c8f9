"""The long model-based run, `python -m benchmarks.interference`. Exits with 1 on a violation."""

import argparse
import ast
import itertools
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.lab import use_scratch_home
from tests.faults.harness.interference.machine import Outcome, replay, run_sequences, shorten
from tests.faults.harness.interference.repository import create_template

SEQUENCES_PER_SEED = 50
_NEEDED_VARIABLES = ("PATH", "HOME", "TMPDIR", "LANG", "LC_", "LD_", "DELTA_", "GIT_", "ANTHROPIC_")


def main() -> int:
    """Run the sequences, print what was found, and return the exit code."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.interference")
    parser.add_argument("--sequences", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1, help="the first of the seeds to use")
    parser.add_argument("--jobs", type=int, default=2, help="seeds at a time")
    parser.add_argument("--show", type=int, default=3, help="violations of each kind to shorten")
    parser.add_argument("--replay", type=ast.literal_eval, help="run only this list of steps")
    arguments = parser.parse_args()
    if arguments.sequences < 1 or arguments.jobs < 1:
        parser.error("--sequences and --jobs must be at least 1")
    return _run(arguments)


def _run(arguments: argparse.Namespace) -> int:
    began = time.monotonic()
    with use_scratch_home() as folder:
        _shrink_environment()
        template = create_template(folder / "sequences")
        if arguments.replay:
            outcomes = [replay(template, arguments.replay)]
        else:
            outcomes = _run_distinct(template, arguments.sequences, arguments.seed, arguments.jobs)
        print(
            f"{len(outcomes)} different sequences from seed {arguments.seed}, "
            f"{sum(len(outcome.steps) for outcome in outcomes)} steps, "
            f"{sum(outcome.approvals for outcome in outcomes)} approvals, "
            f"{time.monotonic() - began:.0f} s"
        )
        outcomes.sort(key=lambda outcome: len(outcome.steps))
        for kind in ("False approval", "Lost line", "Wrong undo", "Error"):
            found = [o for o in outcomes if o.violation and o.violation.kind == kind]
            print(f"{kind}: {len(found)}", flush=True)
            # Neighbours in length are often variants of one sequence, so take them far apart.
            step = max(1, len(found) // max(1, arguments.show))
            for outcome in found[::step][: arguments.show]:
                short = shorten(template, outcome)
                assert short.violation
                print(f'  --replay "{short.steps}"\n    {short.violation.detail}', flush=True)
    return 1 if any(outcome.violation for outcome in outcomes) else 0


def _shrink_environment() -> None:
    """Drop the variables that a run does not need, since each of its git processes copies them."""
    for name in list(os.environ):
        if not name.startswith(_NEEDED_VARIABLES):
            del os.environ[name]


def _run_distinct(template: Path, count: int, first_seed: int, jobs: int) -> list[Outcome]:
    """Run one seed after another until `count` different sequences have run."""
    distinct: dict[str, Outcome] = {}
    seeds = itertools.count(first_seed)
    per_seed = min(count, SEQUENCES_PER_SEED)
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as pool:
        while (missing := count - len(distinct)) > 0:
            batch = itertools.islice(seeds, -(-missing // per_seed))
            for outcomes in pool.map(partial(run_sequences, template, per_seed), batch):
                for outcome in outcomes:
                    # Where a sequence ran twice, a run with a violation is the one that counts.
                    if outcome.violation or repr(outcome.steps) not in distinct:
                        distinct[repr(outcome.steps)] = outcome
                    if outcome.violation:
                        print(f"{outcome.violation.kind}: {outcome.steps}", file=sys.stderr)
                print(f"{len(distinct)} sequences", file=sys.stderr)
    return list(distinct.values())


if __name__ == "__main__":
    sys.exit(main())
