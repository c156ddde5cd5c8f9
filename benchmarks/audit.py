"""The memory of an audit of ten times the commits."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from benchmarks import projects
from benchmarks.figures import Figure
from benchmarks.lab import Lab
from benchmarks.scaling import InstantReviewer, measure_peak
from benchmarks.timing import require, run
from delta_core.review.audit.auditor import Auditor
from delta_core.review.audit.history import list_commits, require_repository
from delta_core.review.audit.tally import Tally
from delta_core.review.project import open_project
from delta_core.review.reviewers import open_verdict_store
from delta_core.settings import Options

_MODULES = 100


def measure_audit(lab: Lab) -> Iterator[Figure]:
    many = lab.sizes.requests
    root = projects.create_project(lab.folder / "history", modules=_MODULES, checks=projects.CHECKS)
    for number in range(many):
        module = number % _MODULES
        projects.write(root, projects.module_path(module), projects.module_text(module, number + 1))
        run("git", "commit", "-q", "-a", "-m", f"Change fee {number}", cwd=root)

    def measure(count: int) -> int:
        return measure_peak(lambda: asyncio.run(_audit(root, count)))

    measure(1)  # The first audit imports modules, which would swell the baseline.
    few = measure(many // 10)
    label = f"An audit of {many} commits, against {many // 10}, memory"
    yield Figure(label, measure(many), few, "bytes", at_most=1.5)


async def _audit(root: Path, count: int) -> None:
    project = await open_project(Options(work_dir=root), None)
    commits = list_commits(require_repository(project.workspace), None, count)
    tally = Tally.start(project, count, checks_only=False)
    auditor = Auditor(project, InstantReviewer(), open_verdict_store(project, fresh=True))
    await auditor.run(commits, tally, 1, lambda outcome: None)
    require(tally.count_statuses()["approved"] == count, "some commits were not approved")
