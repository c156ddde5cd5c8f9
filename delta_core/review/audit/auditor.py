"""Puts past commits through the same review that any change gets."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from delta_core.base.schema.changes import Commit
from delta_core.base.schema.report import Report
from delta_core.base.tasks import run_together
from delta_core.changes.snapshots.limits import Oversized
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.errors import DeltaError
from delta_core.events import Emit
from delta_core.frontend import Ask
from delta_core.model.base import Model, ModelError
from delta_core.model.meter import OverBudget
from delta_core.model.opening import open_model
from delta_core.review.audit.history import PastCommit, list_commits, require_repository
from delta_core.review.audit.tally import CommitOutcome, Tally
from delta_core.review.judge.verdict_store import VerdictStore
from delta_core.review.project import Project, open_project
from delta_core.review.reviewers import make_reviewer, open_verdict_store
from delta_core.review.work import Work
from delta_core.settings import Options

USUAL_JOBS = 4
MAX_UNANSWERED = 5
"""After this many commits in a row with no verdict from the model, the audit stops."""


def choose_jobs(project: Project) -> int:
    """How many commits to review at once, unless the user says.

    Reviews that overlap would overrun a budget, and `run` checks may share ports or databases.
    """
    settings = project.settings
    alone = settings.max_cost is not None or any(check.run for check in settings.checks)
    return 1 if alone else USUAL_JOBS


class Auditor:
    """Reviews past commits. A pass here clears no commit for publishing."""

    def __init__(
        self,
        project: Project,
        model: Model | None,
        store: VerdictStore | None,
        *,
        each_commit: bool = False,
    ) -> None:
        """With no `model`, only the checks run. With no `store`, no verdict is reused or kept.

        A merge is judged with its whole branch, or with `each_commit` for its own edits alone.
        """
        self._each_commit = each_commit
        self._project = project
        self._reviewer = make_reviewer(project, model, lambda event: None, store)
        self._unanswered = 0

    async def review(self, oid: str) -> tuple[Commit, Report | str]:
        """Returns a commit with its report, or with the reason why it could not be reviewed."""
        source = await asyncio.to_thread(
            PastCommit, self._project, oid, each_commit=self._each_commit
        )
        work = Work(source, author="anyone")
        try:
            return source.commit, await self._reviewer.review_work(work, {}, round=1)
        except OverBudget:
            raise
        except Oversized as error:
            # Its remedy is to split the change, and it is too late for that.
            return source.commit, error.cause
        except DeltaError as error:
            return source.commit, str(error)
        finally:
            self._project.workspace.trees.clear_cache()

    async def run(
        self,
        commits: Sequence[str],
        tally: Tally,
        jobs: int,
        finished: Callable[[CommitOutcome], None],
    ) -> None:
        """Adds each commit to `tally` as its review ends, so that a stop loses no finished one.

        Raises OverBudget, or ModelError if the model has stopped answering.
        """

        async def work_through(queue: Iterator[tuple[int, str]]) -> None:
            for position, oid in queue:
                commit, report = await self.review(oid)
                if isinstance(report, str):
                    finished(tally.add_unreviewed(position, commit, report))
                else:
                    outcome = tally.add(position, commit, report)
                    finished(outcome)
                    self._stop_if_model_is_down(report, outcome)

        waiting = enumerate(commits)
        # The first commit goes alone, so that the others read the rules from the prompt cache.
        await work_through(islice(waiting, 1))
        await run_together(work_through(waiting) for _ in range(jobs))

    def _stop_if_model_is_down(self, report: Report, outcome: CommitOutcome) -> None:
        asked = [rule for rule in report.rules if rule.by == "model" and not rule.reused]
        if asked and not report.checks_only:
            answered = any(rule.state != "unreviewed" for rule in asked)
            self._unanswered = 0 if answered else self._unanswered + 1
        if self._unanswered >= MAX_UNANSWERED:
            raise ModelError(
                f"The reviewer gave no verdict on {MAX_UNANSWERED} commits in a row.",
                outcome.reason,
            )


async def open_history(
    options: Options, ask: Ask, revisions: str | None, last: int | None, *, each_commit: bool
) -> tuple[Project, list[str]]:
    """Returns the project with today's rules, and the ids of the commits to judge."""
    workspace = await Workspace.open(options.work_dir)
    repository = require_repository(workspace)
    commits = await asyncio.to_thread(
        list_commits, repository, revisions, last, each_commit=each_commit
    )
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
    each_commit: bool,
) -> None:
    """Judges the commits into `tally`, which says whether only the checks run."""
    await project.workspace.learn_secrets()
    store = open_verdict_store(project, fresh=fresh)
    async with open_model(project.settings, emit) as model:
        tally.usage = model.usage
        reviewing_model = None if tally.checks_only else model
        auditor = Auditor(project, reviewing_model, store, each_commit=each_commit)
        await auditor.run(commits, tally, jobs or choose_jobs(project), finished)
