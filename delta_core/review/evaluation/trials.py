"""Runs cases through the real reviewer."""

import asyncio
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from delta_core.base.schema.changes import ChangeSet, Commit, Snapshot
from delta_core.base.storage import project_dir, report_write_errors
from delta_core.base.tasks import run_together
from delta_core.base.text import replace_surrogates
from delta_core.changes.snapshots.trees import FILE, TreeEntry
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.model.base import Model, ModelError, ModelRequest, PromptTooLong, Reply
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.evaluation.labelled import Case
from delta_core.review.evaluation.tally import Trial, grade
from delta_core.review.judge.verdict_store import digest
from delta_core.review.project import Project, Standards
from delta_core.review.reviewers import make_reviewer
from delta_core.review.work import Work
from delta_core.settings import Models, Settings


async def run_trials(
    cases: Sequence[Case],
    model: Model,
    model_name: str,
    *,
    repeats: int,
    at_once: int,
    finished: Callable[[Trial], None],
) -> None:
    """Reviews each case `repeats` times, and hands each trial to `finished` as it ends.

    A failure of the API is raised, since it says nothing about the reviewer.
    """
    slots, watched = asyncio.Semaphore(at_once), _WatchedModel(model)

    async def run_trial(workspace: Workspace, case: Case) -> None:
        async with slots:
            rulebook, started = case.rulebook, time.monotonic()
            suite = CheckSuite([], rulebook, workspace.root)
            settings = Settings(models=Models(reviewer=model_name))
            standards = Standards(rulebook=rulebook, project_settings="")
            project = Project(workspace, standards, settings, suite, (settings, settings))
            source = _CaseSource(workspace, case)
            work = Work(source, "agent", case.activity) if case.activity else Work(source, "anyone")
            report = await make_reviewer(project, watched, lambda _: None).review_work(work, {}, 1)
            if watched.failure:
                raise watched.failure
            finished(grade(case, report, time.monotonic() - started))

    async with _open_scratch_workspace() as workspace:
        await run_together(run_trial(workspace, case) for case in list(cases) * repeats)


@dataclass
class _WatchedModel:
    """Remembers an API failure, which a reviewer turns into a mere status."""

    inner: Model
    failure: ModelError | None = None

    async def complete(self, request: ModelRequest) -> Reply:
        try:
            return await self.inner.complete(request)
        except PromptTooLong:
            raise  # The reviewer answers this by splitting the change.
        except ModelError as error:
            self.failure = error
            raise

    async def close(self) -> None:
        await self.inner.close()


@dataclass(frozen=True)
class _CaseSource:
    """A case's change. Its files exist only as snapshots, so cases can share a workspace."""

    workspace: Workspace
    case: Case

    async def change(self) -> ChangeSet:
        return await asyncio.to_thread(self._compare)

    @asynccontextmanager
    async def checkout(self) -> AsyncIterator[Path]:
        yield self.workspace.root

    def _compare(self) -> ChangeSet:
        before = self._make_snapshot(self.case.before)
        after = self._make_snapshot(self.case.files_after)
        files, notes = self.workspace.differ.between(before.tree, after.tree)
        commits = []
        for number, message in enumerate(self.case.commits):
            commits.append(Commit(id=digest(number, message), message=message))
        return ChangeSet(before=before, after=after, files=files, commits=commits, notes=notes)

    def _make_snapshot(self, files: Mapping[str, str]) -> Snapshot:
        entries = {}
        for path, text in files.items():
            blob = self.workspace.store.write(replace_surrogates(text).encode())
            entries[path] = TreeEntry(FILE, blob)
        return Snapshot(tree=self.workspace.trees.build(entries), branch="work")


@asynccontextmanager
async def _open_scratch_workspace() -> AsyncIterator[Workspace]:
    with report_write_errors(Path(tempfile.gettempdir())):
        scratch = tempfile.TemporaryDirectory(prefix="delta-eval-")
    with scratch as name:
        workspace = await Workspace.open(Path(name))
        folder = workspace.work_dir
        try:
            yield workspace
        finally:
            # The temporary folder may lie inside a repository, whose state is not ours to remove.
            if workspace.root == folder:
                await asyncio.to_thread(shutil.rmtree, project_dir(folder), ignore_errors=True)
