"""Builds the reviewer for a project. Every route to a review comes through here."""

from collections.abc import Mapping
from functools import cache

from delta_core.events import Emit
from delta_core.model.base import Model
from delta_core.project import Project
from delta_core.review.reviewer import Reviewer
from delta_core.review.work import Denials, Work
from delta_core.schema.changes import ChangeSource
from delta_core.schema.report import Report


def make_reviewer(project: Project, model: Model | None, emit: Emit) -> Reviewer:
    """Returns a reviewer for the project's rules. With no `model`, only the checks run."""
    judge = None
    if model:
        # Imported late, to keep `--checks-only` quick.
        from delta_core.review.model_judge import ModelJudge

        judge = ModelJudge(model, project.settings.models.reviewer)
    get_policy = cache(project.make_policy)
    denials = Denials(
        read=lambda path: (
            bool(project.settings.permissions.deny) and get_policy().denies_read(path)
        ),
        edit=lambda path: get_policy().denies_edit(path),
    )
    return Reviewer(judge, project.workspace, project.rulebook, project.suite, denials, emit)


async def review_work(
    project: Project,
    model: Model | None,
    emit: Emit,
    work: Work,
    waivers: Mapping[str, str],
    round: int = 1,
) -> Report:
    """Reviews `work`. If it passes, its commits no longer hold up a push."""
    report = await make_reviewer(project, model, emit).review_work(work, waivers, round)
    if report.passed:
        project.workspace.unreviewed_commits.remove(report.commits)
    return report


async def review_existing_change(
    project: Project,
    model: Model | None,
    emit: Emit,
    source: ChangeSource,
    waivers: Mapping[str, str],
) -> Report:
    """Reviews a change that Delta did not watch being made, so that anyone may have made it."""
    if model:
        # A tracked change reads the files of secrets when it begins. This one had no beginning.
        await project.workspace.learn_secrets()
    return await review_work(project, model, emit, Work(source, author="anyone"), waivers)
