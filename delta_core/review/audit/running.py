"""`delta audit`: opens the project and the model, and judges the chosen commits."""

import asyncio
from collections.abc import Callable, Sequence

from delta_core.changes.snapshots.workspace import Workspace
from delta_core.events import Emit
from delta_core.frontend import Ask
from delta_core.model.opening import open_model
from delta_core.review.audit.auditor import Auditor, choose_jobs
from delta_core.review.audit.history import list_commits, require_repository
from delta_core.review.audit.tally import CommitOutcome, Tally
from delta_core.review.project import Project, open_project
from delta_core.review.reviewers import open_verdict_store
from delta_core.settings import Options


async def open_history(
    options: Options, ask: Ask, revisions: str | None, last: int | None
) -> tuple[Project, list[str]]:
    """Returns the project with today's rules, and the ids of the commits to judge."""
    workspace = await Workspace.open(options.work_dir)
    commits = await asyncio.to_thread(list_commits, require_repository(workspace), revisions, last)
    return await open_project(options, ask, workspace=workspace), commits


async def run_audit(
    project: Project,
    commits: Sequence[str],
    tally: Tally,
    emit: Emit,
    finished: Callable[[CommitOutcome], None],
    *,
    jobs: int | None,
    fresh: bool,
) -> None:
    """Judges the commits into `tally`, which says whether only the checks run."""
    await project.workspace.learn_secrets()
    store = open_verdict_store(project, fresh=fresh)
    async with open_model(project.settings, emit) as model:
        tally.usage = model.usage
        auditor = Auditor(project, None if tally.checks_only else model, store)
        await auditor.run(commits, tally, jobs or choose_jobs(project), finished)
