"""`python -m benchmarks.faults`: exits with 1 if any oracle found harm."""

import argparse
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.faults.episode import Episode
from benchmarks.faults.nursery import Nursery
from benchmarks.faults.story import play
from benchmarks.faults.tally import Tally

REQUESTS_PER_PROJECT = 10


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults")
    parser.add_argument("--requests", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the number of the first project")
    parser.add_argument("--jobs", type=int, default=2, help="projects at a time")
    arguments = parser.parse_args()
    if arguments.requests < 1 or arguments.jobs < 1:
        parser.error("--requests and --jobs must be at least 1")
    if sys.platform != "linux":
        parser.error("only Linux can account for every orphaned process")

    began, total = time.monotonic(), Tally()
    scratch = Path(tempfile.mkdtemp(prefix="delta-faults-")).resolve()
    remaining = range(arguments.requests, 0, -REQUESTS_PER_PROJECT)
    projects = enumerate(remaining, arguments.first)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        jobs = [
            pool.submit(_work, projects, scratch, arguments.seed) for _ in range(arguments.jobs)
        ]
        for job in jobs:
            total.add(job.result())
    print(f"Seed {arguments.seed}, {time.monotonic() - began:.0f} s\n{total.describe()}")
    if total.findings:
        print(f"The projects with findings are kept in {scratch}.")
        return 1
    scratch.rmdir()
    return 0


def _work(projects: Iterator[tuple[int, int]], scratch: Path, seed: int) -> Tally:
    total = Tally()
    with Nursery() as nursery:
        for number, remaining in projects:
            folder = scratch / str(number)
            episode = Episode(nursery, folder, f"seed {seed}, project {number}")
            tally = play(episode, min(remaining, REQUESTS_PER_PROJECT))
            total.add(tally)
            print(f"{folder}: {len(tally.findings)} findings", file=sys.stderr)
            if not tally.findings:
                shutil.rmtree(folder)
    return total


if __name__ == "__main__":
    sys.exit(main())
