"""Snapshots of a large repository, against `git status` in the same one."""

import asyncio
import itertools
import time
from collections.abc import Iterator

from benchmarks import projects
from benchmarks.figures import Figure
from benchmarks.lab import Lab
from benchmarks.timing import medians, require, run, timed
from delta_core.changes.snapshots.disk import MIN_CACHE_AGE_NS
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker import Tracker

_CHANGED = 10
_FOLDER_FILES = 20
_FILE_CHARACTERS = 2000


def measure_snapshots(lab: Lab) -> Iterator[Figure]:
    """Time the first snapshot, a later one, and those around a tool call that changes files."""
    root, count = lab.folder / "project", lab.sizes.files
    paths = [f"part_{n // 1000}/folder_{n // _FOLDER_FILES}/file_{n}.py" for n in range(count)]
    for number, path in enumerate(paths):
        projects.write(root, path, projects.module_text(number)[:_FILE_CHARACTERS])
    # Git and Delta both read a file again while it is too young for its time to be trusted.
    time.sleep(MIN_CACHE_AGE_NS / 1e9)
    projects.init_repository(root)
    changed, versions = paths[:: count // _CHANGED], itertools.count(1)

    def edit() -> None:
        for path in changed:
            projects.write(root, path, projects.module_text(0, next(versions)))

    def status() -> float:
        edit()
        return timed(lambda: run("git", "status", cwd=root))()

    with asyncio.Runner() as loop:
        workspace = loop.run(Workspace.open(root))
        take = timed(lambda: loop.run(workspace.snapshot()))
        first = take()
        tracker = loop.run(Tracker.begin(workspace, lambda _: None))

        def again() -> float:
            edit()
            return take()

        async def step() -> None:
            async with tracker.step() as touched:
                edit()
            require(set(touched) == set(changed), f"the step saw {touched}")

        git, later, stepped = medians(
            lab.sizes.rounds * 2, status, again, timed(lambda: loop.run(step()))
        )
    yield Figure(f"A snapshot of {count:,} files, ten changed", later, git, at_most=1.5)
    yield Figure("All the snapshots around one changing call", stepped, git)
    yield Figure("The first snapshot of that repository", first, git)
