"""Ways to time things so that a busy machine slows both sides of a ratio alike."""

import math
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

Trial = Callable[[], float]


def medians(rounds: int, *trials: Trial) -> list[float]:
    """Return each trial's median. The order alternates, after a round that warms the caches."""
    results_by_trial: list[list[float]] = [[] for _ in trials]
    turns = list(zip(trials, results_by_trial, strict=True))
    for _ in range(1 + rounds):
        for trial, results in turns:
            results.append(trial())
        turns.reverse()
    return [median(results[1:]) for results in results_by_trial]


def percentile(samples: Sequence[float], share: float) -> float:
    """Return the sample that `share` of the samples, such as 0.95, do not exceed."""
    return sorted(samples)[math.ceil(share * len(samples)) - 1]


def timed(work: Callable[[], object]) -> Trial:
    """Wrap `work` as a trial that returns the seconds that it took."""

    def trial() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return trial


def run(*argv: str, cwd: Path | None = None, stdin: str = "") -> str:
    """Run a program and return its output. A failure raises, since its time would mean nothing."""
    done = subprocess.run(argv, cwd=cwd, input=stdin, capture_output=True, text=True)
    require(done.returncode == 0, f"{' '.join(argv)} exited {done.returncode}: {done.stderr}")
    return done.stdout


def time_bare_python() -> float:
    """Return the seconds that `python -c pass` takes, the least that any Python program can."""
    return timed(lambda: run(sys.executable, "-c", "pass"))()


def require(condition: object, reason: str) -> None:
    """Stop the benchmark with `reason` if a condition that it relies on is false."""
    if not condition:
        raise RuntimeError(f"The measurement is void: {reason}")
