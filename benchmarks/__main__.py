"""Prints each figure as a ratio to a baseline from the same run. Exits 1 if a goal is missed."""

import os
import platform
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterable

from benchmarks import app, commands, growth, hooks, journeys, large_project, simulated
from benchmarks.figures import HEADER, Figure
from benchmarks.lab import Lab, Sizes, open_lab

BENCHMARKS: dict[str, Callable[[Lab], Iterable[Figure]]] = {
    "fix": simulated.measure_fix,
    "cache": simulated.measure_long_request,
    "journeys": journeys.measure_journeys,
    "start": app.measure_start,
    "resume": app.measure_resuming,
    "use": app.measure_use,
    "idle": app.measure_waiting,
    "quick": commands.measure_quick_commands,
    "launch": commands.measure_launch,
    "shell": commands.measure_shell,
    "hooks": hooks.measure_hooks,
    "snapshot": large_project.measure_snapshots,
    "context": large_project.measure_context,
    "rules": large_project.measure_rule_loading,
    "scaling": growth.measure_scaling,
    "audit": growth.measure_audit,
    "stats": growth.measure_stats,
    "state": growth.measure_state,
}
"""Every benchmark, by the name that the command line takes."""


def main(argv: list[str] | None = None) -> int:
    """Run the benchmarks that `argv` names, or all of them, and return the exit code."""
    parser = ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args(argv).names or list(BENCHMARKS)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(BENCHMARKS)}")
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, load {os.getloadavg()[0]:.2f}\n\n{HEADER}"
    )
    missed = False
    for name in names:
        with open_lab(Sizes()) as lab:
            for figure in BENCHMARKS[name](lab):
                print(figure.format_row(name), flush=True)
                missed |= figure.missed
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
