"""Has each repository that a change reaches judge its own part, and makes one report of that."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from delta_core.base.git import file_names
from delta_core.base.git.file_names import is_outside
from delta_core.base.rule_sources import PROJECT_FILE
from delta_core.base.schema.changes import ChangeSet, Unseen
from delta_core.base.schema.report import Report
from delta_core.changes.details import TrackerDetails
from delta_core.changes.places import RepositoryFinder
from delta_core.changes.repository_parts import (
    Remainder,
    RepositoryPart,
    list_other_repositories,
    may_span_repositories,
)
from delta_core.changes.tracker import Tracker
from delta_core.conversation.journal.entries import ChangeRecord
from delta_core.conversation.runtime import Runtime
from delta_core.errors import UsageError
from delta_core.events import (
    Emit,
    Event,
    QuestionAnswered,
    QuestionAsked,
    Reviewed,
    ReviewStarted,
    SectionOutline,
    VerdictsArrived,
)
from delta_core.review.evidence.last_round import list_overturned
from delta_core.review.project import NotTrusted, Project, load_standards, open_project
from delta_core.review.report.combining import combine_reports, name_rule, relocate_report
from delta_core.review.reviewers import make_denials, review_work
from delta_core.review.work import Work


@dataclass(frozen=True)
class ChangeReview:
    """One review of a tracked change. `project` is the one in which the change began."""

    runtime: Runtime
    project: Project
    tracker: Tracker
    work: Work
    record: ChangeRecord
    """Has the rules that the user has waived or put off."""
    number: int
    published: Mapping[Path, Sequence[str]] = field(default_factory=dict)
    """The top of each repository that a command publishes from, with its unreviewed commits."""

    async def run(self) -> Report:
        """Reviews the change, and emits one report however many repositories it reaches."""
        workspace, emit = self.project.workspace, self.runtime.log.emit
        tops = set(self.published) - {workspace.root}
        may_span = await asyncio.to_thread(may_span_repositories, workspace, self.tracker.state)
        if tops or may_span:
            whole, state = await self.work.source.change(), self.tracker.state
            tops.update(await asyncio.to_thread(list_other_repositories, workspace, state, whole))
            details = TrackerDetails.load(workspace.store, state)
            shared = {top for top in tops if self._is_governed_here(top, details)}
            judging = tops - shared
            judging.update(top for top in shared if self._needs_own_review(top, whole, details))
            if judging:
                return await self._review_each(whole, sorted(judging), shared)
        return await self._review_at_home(self.work, emit)

    async def _review_each(self, whole: ChangeSet, tops: list[Path], shared: set[Path]) -> Report:
        """The repositories at `tops` judge their parts. This project judges the `shared` too."""
        workspace, emit = self.project.workspace, self.runtime.log.emit
        reports, unjudged = [], []
        emit(ReviewStarted(subject="work", round=self.number, sections=[]))
        for top in tops:
            try:
                reports.append(await self._review_part(top, whole, is_shared=top in shared))
            except UsageError as error:
                unjudged.append(_describe_unjudged(top, self._name_folder(top), error))

        finder, denials = RepositoryFinder(workspace), make_denials(self.project)
        elsewhere = set(tops) - shared
        remainder = Remainder(
            workspace,
            self.work.source,
            # An edit that this project denies must still raise its flag here.
            lambda path: finder.find_top(path) in elsewhere and not denials.edit(path),
        )
        rest = await asyncio.to_thread(remainder.cut, whole)
        is_blocked = any(place.blocking for place in rest.unseen)
        has_work = rest.files or rest.commits or rest.only_in_commits or rest.hooks or is_blocked
        if has_work or workspace.root in self.published:
            work = replace(self.work, source=remainder)
            reports.insert(0, await self._review_at_home(work, _drop_event))

        report = combine_reports(reports, whole, unjudged)
        report.overturned = await asyncio.to_thread(
            list_overturned, workspace, self.work.last_report, report, whole
        )
        outline = []
        for section in report.sections:
            ids = [rule.id for rule in section.rules]
            outline.append(SectionOutline(id=section.id, title=section.title, rule_ids=ids))
        emit(ReviewStarted(subject="work", round=self.number, sections=outline))
        emit(VerdictsArrived(subject="work", rules=report.rules))
        emit(Reviewed(subject="work", round=self.number, report=report))
        return report

    def _is_governed_here(self, top: Path, details: TrackerDetails) -> bool:
        """Whether this project's own rules cover a repository too, as they do a submodule."""
        folder, standards = self._name_folder(top), self.project.standards
        if is_outside(folder) or file_names.is_covered(f"{folder}/", set(details.ignored)):
            return False
        return bool(standards.project_settings) or not standards.rulebook.bundled

    def _needs_own_review(self, top: Path, whole: ChangeSet, details: TrackerDetails) -> bool:
        """Whether a repository has settings or commits, which this project's review would miss."""
        folder = self._name_folder(top)
        has_settings = (top / PROJECT_FILE).exists() or f"{folder}/{PROJECT_FILE}" in whole.paths
        return has_settings or folder in details.inner_commits or top in self.published

    async def _review_at_home(self, work: Work, emit: Emit) -> Report:
        rulebook = self.project.rulebook
        waivers = {name: why for name, why in self.record.waivers.items() if rulebook.find(name)}
        return await self._review(self.project, work, waivers, emit)

    async def _review_part(self, top: Path, whole: ChangeSet, *, is_shared: bool) -> Report:
        """Raises UsageError if the repository, its rules or its settings can't be used."""
        home, folder = self.project.workspace, self._name_folder(top)
        outgoing = self.published.get(top, ())
        part = await asyncio.to_thread(RepositoryPart, home, self.tracker, top, outgoing)
        change = await asyncio.to_thread(part.cut, whole)
        project = await self._open_project(part, change, is_shared=is_shared)
        await self._pass_on_secrets(part, change)
        publishing = self.work.activity.publishing if top in self.published else ""
        activity = self.work.activity.model_copy(
            update={"publishing": publishing, "approved": None}
        )
        waivers, may_wait = {}, []
        for rule in project.rulebook.rules:
            renamed = rule.model_copy(update={"id": name_rule(folder, rule.id)})
            if reason := self.record.waivers.get(renamed.id):
                waivers[rule.id] = reason
            if not self.work.activity.publishing and self.record.list_waiting([renamed]):
                may_wait.append(rule.id)
        work = Work(part, "agent", activity, may_wait=may_wait)
        report = await self._review(project, work, waivers, _drop_event)
        return relocate_report(report, folder, part.to_outer_path)

    async def _open_project(
        self, part: RepositoryPart, change: ChangeSet, *, is_shared: bool
    ) -> Project:
        """The other repository's rules and checks, as they were before the change."""
        other, log = part.workspace, self.runtime.log
        # `--trust` and `--agents-md` speak only of the project that the user started in.
        options = replace(
            self.runtime.project.options, work_dir=other.root, trust=False, agents_md=None
        )

        async def ask(question: QuestionAsked) -> QuestionAnswered | None:
            text = f"The change reaches the repository {other.root}. {question.text}"
            return await log.ask(question.model_copy(update={"text": text}))

        start = await asyncio.to_thread(part.find_start, change)
        standards = await load_standards(options, other, start)
        if is_shared and standards.rulebook.bundled and not standards.project_settings:
            standards.rulebook = self.project.rulebook
        project = await open_project(options, ask, workspace=other, pinned=standards)
        # The user chose who reviews, and so who gets to read the code.
        models = self.project.settings.models
        return replace(project, settings=project.settings.model_copy(update={"models": models}))

    async def _pass_on_secrets(self, part: RepositoryPart, change: ChangeSet) -> None:
        """Keeps from each reviewer what either project would keep from its own."""
        home, other = self.project.workspace, part.workspace
        await asyncio.gather(home.learn_secrets(), other.learn_secrets())
        known = home.secret_lines.known | other.secret_lines.known
        home.secret_lines.known, other.secret_lines.known = known, dict(known)
        if not self.project.settings.permissions.deny:
            return
        denies = make_denials(self.project).read
        paths = {*await other.files(change.after), *change.paths}
        denied = {path for path in paths if denies(part.to_outer_path(path))}
        other.protected_files.withheld.update(denied)
        if changed := denied.intersection(change.paths):
            raise UsageError(
                f"A deny rule keeps {file_names.format_names(changed)} from the reviewer.",
                "Narrow that rule, or take the edit back.",
            )

    async def _review(
        self, project: Project, work: Work, waivers: Mapping[str, str], emit: Emit
    ) -> Report:
        model, fresh = self.runtime.model, self.runtime.project.options.fresh
        return await review_work(project, model, emit, work, waivers, self.number, fresh=fresh)

    def _name_folder(self, top: Path) -> str:
        return file_names.from_disk(self.project.workspace.root, top)


def _describe_unjudged(top: Path, folder: str, error: UsageError) -> Unseen:
    """Names a repository whose review failed with `error`, which keeps the change from a pass."""
    remedy = error.remedy
    if isinstance(error, NotTrusted):
        remedy = f"Read it, then accept it in a terminal: `delta review -w {top}`."
    reason = f"its own rules and checks could not judge it. {error.cause} {remedy}"
    return Unseen(path=f"{folder}/", reason=reason.rstrip(". "), blocking=True)


def _drop_event(event: Event) -> None:
    """Front ends and the journal learn only of the combined review."""
