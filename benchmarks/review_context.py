"""Gathering a review's context in a large repository, against `git grep` of one word."""

import asyncio
from collections.abc import Iterator

from benchmarks import projects
from benchmarks.figures import Figure
from benchmarks.lab import Lab
from benchmarks.timing import medians, require, run, timed
from delta_core.base.schema.rulebook import Rulebook
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.sources import WorkingTree
from delta_core.review.evidence.context.gather import gather_context
from delta_core.review.evidence.context.render import render_files

_CHANGED = 10
_FILE_CHARACTERS = 2000
_LONG_FILE_MODULES = 20


def measure_context(lab: Lab) -> Iterator[Figure]:
    """Each edit renames a function, and a parameter that every file has. One file is long."""
    root, count = lab.folder / "project", lab.sizes.files
    paths = [f"part_{n // 1000}/folder_{n // 20}/file_{n}.py" for n in range(count)]
    for number, path in enumerate(paths):
        projects.write(root, path, projects.module_text(number)[:_FILE_CHARACTERS])
    projects.write(root, paths[0], "".join(map(projects.module_text, range(_LONG_FILE_MODULES))))
    projects.init_repository(root)
    for path in paths[:: count // _CHANGED]:
        text = (root / path).read_text().replace("_5(order, discount", "_five(order, rebate", 1)
        projects.write(root, path, text)
    workspace = Workspace(root)
    change = asyncio.run(WorkingTree(workspace).change())
    no_rules = Rulebook(sources=[], sections=[])

    def build() -> None:
        context = gather_context(workspace, change, no_rules, hides=lambda _: False)
        text = render_files(change, context, workspace.secret_lines.mask).text()
        require(text.count("Found in no other file") == _CHANGED, "names were not searched for")

    grep = timed(lambda: run("git", "grep", "-nw", "total_7_7", cwd=root))
    git, built = medians(lab.sizes.rounds, grep, timed(build))
    yield Figure(f"A review's context for ten of {count:,} files", built, git, at_most=5)
