"""Snapshots, a review's context and the loading of rules, in a project of 50,000 files."""

import asyncio
import itertools
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import projects
from benchmarks.figures import Figure
from benchmarks.lab import ROOT, Lab
from benchmarks.timing import Trial, medians, require, run, timed
from delta_core.base.schema.rulebook import Rulebook
from delta_core.changes.snapshots.disk import MIN_CACHE_AGE_NS
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.sources import WorkingTree
from delta_core.changes.tracker import Tracker
from delta_core.review.evidence.context.gather import gather_context
from delta_core.review.evidence.context.render import render_files

_CHANGED_FILES = 10
_FILE_CHARACTERS = 2000
_MODULES_IN_LONG_FILE = 20
_FIRST_RELEASE = "f9e7690"
_FILES_PER_RULE_FILE = 125
_RULES_PER_FOLDER = 12
_TIME_LOADING = """
import sys, time
from pathlib import Path
import {package}.loader
from {package}.discovery import load_rules
began = time.perf_counter()
rulebook = load_rules(Path(sys.argv[1]))
print(time.perf_counter() - began, len(rulebook.sources))
"""


def _write_source_files(root: Path, count: int) -> list[str]:
    """Write source files, twenty to a folder, and return their paths."""
    paths = [f"part_{n // 1000}/folder_{n // 20}/file_{n}.py" for n in range(count)]
    for number, path in enumerate(paths):
        projects.write(root, path, projects.module_text(number)[:_FILE_CHARACTERS])
    return paths


def measure_snapshots(lab: Lab) -> Iterator[Figure]:
    """Time the first snapshot, a later one and those around a call, against `git status`."""
    root, count = lab.folder / "project", lab.sizes.files
    changed = _write_source_files(root, count)[:: count // _CHANGED_FILES]
    # Git and Delta both read a file again while it is too young for its time to be trusted.
    time.sleep(MIN_CACHE_AGE_NS / 1e9)
    projects.init_repository(root)
    versions = itertools.count(1)

    def edit() -> None:
        for path in changed:
            projects.write(root, path, projects.module_text(0, next(versions)))

    def time_status() -> float:
        edit()
        return timed(lambda: run("git", "status", cwd=root))()

    with asyncio.Runner() as loop:
        workspace = loop.run(Workspace.open(root))
        time_snapshot = timed(lambda: loop.run(workspace.snapshot()))
        first = time_snapshot()
        tracker = loop.run(Tracker.begin(workspace, lambda _: None))

        def time_later_snapshot() -> float:
            edit()
            return time_snapshot()

        async def take_step() -> None:
            async with tracker.step() as touched:
                edit()
            require(set(touched) == set(changed), f"the step saw {touched}")

        time_step = timed(lambda: loop.run(take_step()))
        git, later, step = medians(lab.sizes.rounds, time_status, time_later_snapshot, time_step)
    yield Figure(f"A snapshot of {count:,} files, ten changed", later, git, at_most=1.5)
    yield Figure("All the snapshots around one changing call", step, git)
    yield Figure("The first snapshot of that repository", first, git)


def measure_context(lab: Lab) -> Iterator[Figure]:
    """Time gathering a review's context, against `git grep` of one word.

    Each edit renames a function, and a parameter that every file has. One edited file is long.
    """
    root, count = lab.folder / "project", lab.sizes.files
    changed = _write_source_files(root, count)[:: count // _CHANGED_FILES]
    long_text = "".join(map(projects.module_text, range(_MODULES_IN_LONG_FILE)))
    projects.write(root, changed[0], long_text)
    projects.init_repository(root)
    for path in changed:
        text = (root / path).read_text().replace("_5(order, discount", "_five(order, rebate", 1)
        projects.write(root, path, text)
    workspace = Workspace(root)
    change = asyncio.run(WorkingTree(workspace).change())
    no_rules = Rulebook(sources=[], sections=[])

    def gather() -> None:
        # Otherwise each round after the first would only reuse its search.
        workspace.trees.clear_cache()
        context = gather_context(workspace, change, no_rules, hides=lambda _: False)
        text = render_files(change, context, workspace.secret_lines.mask).text()
        require(text.count("Found in no other file") == _CHANGED_FILES, "no name was searched for")

    time_grep = timed(lambda: run("git", "grep", "-nw", "total_7_7", cwd=root))
    git, gathered = medians(lab.sizes.long_rounds, time_grep, timed(gather))
    yield Figure(f"A review's context for ten of {count:,} files", gathered, git, at_most=5)


def measure_rule_loading(lab: Lab) -> Iterator[Figure]:
    """Time loading a rule file in each of many folders, against Delta's first release."""
    release, root = lab.folder / "release", lab.folder / "project"
    release.mkdir()
    run("git", "archive", "-o", str(release / "code.tar"), _FIRST_RELEASE, "delta_core", cwd=ROOT)
    run("tar", "-xf", "code.tar", cwd=release)
    folders = max(1, lab.sizes.files // _FILES_PER_RULE_FILE)
    projects.write(root, "AGENTS.md", projects.guidelines_text(projects.USUAL_RULES))
    for folder_number in range(folders):
        folder = f"part_{folder_number // 20}/folder_{folder_number}"
        text = projects.guidelines_text(_RULES_PER_FOLDER).replace(": ", f": Under {folder}: ")
        projects.write(root, f"{folder}/AGENTS.md", text)
        for number in range(_FILES_PER_RULE_FILE - 1):
            projects.write(root, f"{folder}/pack_{number % 5}/file_{number}.py", "pass\n")
    projects.init_repository(root)

    def time_loading(code: Path, package: str) -> Trial:
        """Return a trial in a new process, which imports `package` from the folder `code`."""

        def trial() -> float:
            program = _TIME_LOADING.format(package=package)
            seconds, found = run(sys.executable, "-c", program, str(root), cwd=code).split()
            require(int(found) == 1 + folders, f"{code} read {found} rule files")
            return float(seconds)

        return trial

    now, before = medians(
        lab.sizes.long_rounds,
        time_loading(ROOT, "delta_core.review.rules"),
        time_loading(release, "delta_core.rules"),
    )
    yield Figure(f"Loading {folders} nested rule files", now, before, at_most=2)
