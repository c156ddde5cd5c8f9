"""Builds the reviewer for a project. Every route to a review comes through here."""

import asyncio
from collections.abc import Collection, Mapping
from functools import cache

from delta_core.base.schema.activity import AgentActivity
from delta_core.base.schema.changes import ChangeSource
from delta_core.base.schema.report import Report
from delta_core.base.storage import project_dir
from delta_core.events import Emit
from delta_core.model.base import Model
from delta_core.model.identity import identify_model
from delta_core.review.judge.verdict_store import VerdictStore
from delta_core.review.project import Project
from delta_core.review.reviewer import Reviewer
from delta_core.review.waivers.store import WaiverStore
from delta_core.review.work import Denials, Work


def make_reviewer(
    project: Project, model: Model | None, emit: Emit, store: VerdictStore | None = None
) -> Reviewer:
    """Returns a reviewer for the project's rules.

    With no `model`, only the checks run. With no `store`, no verdict is reused or kept.
    """
    judge = None
    if model:
        # Imported late, to keep `--checks-only` quick.
        from delta_core.review.judge.judge import Judge

        settings = project.settings
        judge = Judge(
            model, settings.models.reviewer, settings.review_effort, settings.context_window
        )
    denials = make_denials(project)
    return Reviewer(judge, project.workspace, project.rulebook, project.suite, denials, emit, store)


def make_denials(project: Project) -> Denials:
    """Returns the tests of whether the project's permissions deny reading or editing a path."""
    get_policy = cache(project.make_policy)
    return Denials(
        read=lambda path: (
            bool(project.settings.permissions.deny) and get_policy().denies_read(path)
        ),
        edit=lambda path: get_policy().denies_edit(path),
    )


def open_verdict_store(project: Project, *, fresh: bool) -> VerdictStore:
    """Returns the verdicts that the project's reviewer has given, with its present settings."""
    settings = project.settings
    model = identify_model(settings.models.reviewer)
    reviewer = f"{model} {settings.review_effort} {settings.context_window}"
    return VerdictStore(project_dir(project.workspace.root) / "verdicts", reviewer, fresh=fresh)


async def review_work(
    project: Project,
    model: Model | None,
    emit: Emit,
    work: Work,
    waivers: Mapping[str, str],
    round: int = 1,
    *,
    fresh: bool = False,
    binding: bool = True,
) -> Report:
    """Reviews `work`, and keeps `waivers` with its lines. A pass frees its commits for a push.

    With `fresh`, the model is asked even about rules that have a stored verdict. A review that is
    not `binding`, such as one on an agent's own terms, keeps no waiver and frees no commit.
    """
    reviewer = make_reviewer(project, model, emit, open_verdict_store(project, fresh=fresh))
    kept = WaiverStore(project.workspace, binding=binding)
    report = await reviewer.review_work(work, waivers, round, kept)
    if report.passed and binding:
        await asyncio.to_thread(project.workspace.unreviewed_commits.remove, report.commits)
    return report


async def review_existing_change(
    project: Project,
    model: Model | None,
    emit: Emit,
    source: ChangeSource,
    waivers: Mapping[str, str],
    *,
    request: str = "",
    accepted_until: str | None = None,
    may_wait: Collection[str] = (),
    fresh: bool = False,
    binding: bool = True,
) -> Report:
    """Reviews a change that Delta did not watch being made, so that anyone may have made it."""
    # A tracked change reads the files of secrets when it begins. This one had no beginning.
    await project.workspace.learn_secrets()
    activity = AgentActivity(request=request)
    work = Work(source, "anyone", activity, may_wait=may_wait, accepted_until=accepted_until)
    return await review_work(project, model, emit, work, waivers, fresh=fresh, binding=binding)
