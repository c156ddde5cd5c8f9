"""The long fault run, `python -m benchmarks.faults`. Exits with 1 if it finds any failure."""

import argparse
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.faults.harness.fault_run import SERVERS, FaultRun
from tests.faults.harness.fork_server import ForkServer
from tests.faults.harness.scenario import run_scenario
from tests.faults.harness.tally import FaultTally

REQUESTS_PER_PROJECT = 10


def main() -> int:
    """Run the requests, print what was found, and return the exit code."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults")
    parser.add_argument("--requests", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the number of the first project")
    parser.add_argument("--jobs", type=int, default=2, help="projects at a time")
    parser.add_argument("--provider", choices=list(SERVERS), default="anthropic")
    arguments = parser.parse_args()
    if arguments.requests < 1 or arguments.jobs < 1:
        parser.error("--requests and --jobs must be at least 1")
    if sys.platform != "linux":
        parser.error("only Linux can account for every orphaned process")

    began, total = time.monotonic(), FaultTally()
    scratch = Path(tempfile.mkdtemp(prefix="delta-faults-")).resolve()
    remaining = range(arguments.requests, 0, -REQUESTS_PER_PROJECT)
    projects = enumerate(remaining, arguments.first)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        jobs = [
            pool.submit(_run_projects, projects, scratch, arguments.seed, arguments.provider)
            for _ in range(arguments.jobs)
        ]
        for job in jobs:
            total.add(job.result())
    print(f"Seed {arguments.seed}, {time.monotonic() - began:.0f} s\n{total.describe()}")
    if total.findings:
        print(f"The projects with findings are kept in {scratch}.")
        return 1
    scratch.rmdir()
    return 0


def _run_projects(
    projects: Iterator[tuple[int, int]], scratch: Path, seed: int, provider: str
) -> FaultTally:
    """Run projects from an iterator that the threads share. Keep the folders with findings."""
    total = FaultTally()
    with ForkServer() as fork_server:
        for number, remaining in projects:
            folder = scratch / str(number)
            fault_run = FaultRun(fork_server, folder, f"seed {seed}, project {number}", provider)
            tally = run_scenario(fault_run, min(remaining, REQUESTS_PER_PROJECT))
            total.add(tally)
            print(f"{folder}: {len(tally.findings)} findings", file=sys.stderr)
            if not tally.findings:
                shutil.rmtree(folder)
    return total


if __name__ == "__main__":
    sys.exit(main())
