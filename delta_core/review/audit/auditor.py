"""Puts past commits through the same review that any change gets."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from delta_core.base.cancellation import run_together
from delta_core.base.schema.changes import Commit
from delta_core.base.schema.report import Report
from delta_core.changes.snapshots.limits import Oversized
from delta_core.errors import DeltaError
from delta_core.model.base import Model, ModelError
from delta_core.model.meter import OverBudget
from delta_core.review.audit.history import PastCommit
from delta_core.review.audit.tally import CommitOutcome, Tally
from delta_core.review.judge.verdict_store import VerdictStore
from delta_core.review.project import Project
from delta_core.review.reviewers import make_reviewer
from delta_core.review.work import Work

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

    def __init__(self, project: Project, model: Model | None, store: VerdictStore | None) -> None:
        """With no `model`, only the checks run. With no `store`, no verdict is reused or kept."""
        self._project = project
        self._reviewer = make_reviewer(project, model, lambda event: None, store)
        self._unanswered = 0

    async def review(self, oid: str) -> tuple[Commit, Report | str]:
        """Returns a commit with its report, or with the reason why it could not be reviewed."""
        source = await asyncio.to_thread(PastCommit, self._project, oid)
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
                    finished(outcome := tally.add(position, commit, report))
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
