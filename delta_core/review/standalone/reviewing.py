"""`delta review`: judges a change that exists already, and keeps what the user rules about it."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from delta_core.base.rule_sources import PROJECT_FILE
from delta_core.base.schema.changes import ChangeSet, ChangeSource, Snapshot
from delta_core.base.schema.report import Report
from delta_core.base.schema.rulebook import Rulebook
from delta_core.base.text import decode
from delta_core.changes.caller import may_be_run_by_agent, refuse_if_run_by_agent
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.sources import Branch, Staged, WorkingTree, open_for_pre_commit
from delta_core.errors import DeltaError, UsageError
from delta_core.events import Emit, Notice
from delta_core.frontend import Ask
from delta_core.review.project import Project, load_rulebook, open_project
from delta_core.review.report.annotations import FindingLocator
from delta_core.review.reviewers import review_existing_change
from delta_core.review.rules.comparison import describe_ignored
from delta_core.review.rules.levels import apply_levels
from delta_core.review.rules.lookup import require_rule
from delta_core.review.waivers.store import WaiverStore
from delta_core.review.waivers.trailers import read_trailers
from delta_core.settings import Options
from delta_core.settings.config import load_settings


class Rulings(NamedTuple):
    """What the user wants kept beyond one review. Each mapping gives a reason for a rule's id."""

    never: Mapping[str, str] = {}
    """Precedents to save."""
    confirm: Mapping[str, str] = {}
    """Findings to save as cases that violate their rule."""
    dismiss: Mapping[str, str] = {}
    """Findings to save as cases that do not."""
    never_files: Sequence[str] = ()


_NO_RULINGS = Rulings()


async def review_existing(
    options: Options,
    emit: Emit,
    ask: Ask,
    *,
    staged: bool,
    base: str | None,
    checks_only: bool,
    waivers: Mapping[str, str],
    rulings: Rulings = _NO_RULINGS,
    request: str = "",
    accept_until: str | None = None,
    list_deferred: Callable[[Path], Collection[str]] = lambda _: (),
) -> tuple[Report, Callable[[], Awaitable[FindingLocator]]]:
    """Reviews the working tree, what is `staged`, or the branch since `base`.

    The `Delta-Waive` trailers count in the commit named `accept_until`, and in those before it.
    Every rule is due, except in a commit hook, since a commit publishes nothing. There,
    `list_deferred` gives the ids of the rules that the user has put off in a checkout.

    Returns the report, and a function that gives a `FindingLocator` for its findings. That reads
    the change again, so it is left to the callers that need one.
    """
    workspace = await Workspace.open(options.work_dir)
    source = await _open_source(workspace, staged, base)
    rules_at = None
    if isinstance(source, Branch):
        # Not the merge base: a branch could start from a commit with looser rules.
        rules_at, base, staged = await source.tip(), source.base, False
    project = await open_project(options, ask, workspace=workspace, at=rules_at)
    waivers = {require_rule(project.rulebook, name).id: why for name, why in waivers.items()}
    labels = _list_labels(rulings, project.rulebook, waivers)
    if rulings.never:
        project, ruled = await _save_precedents(project, rulings, emit)
        waivers |= ruled
    binding = not await _may_be_steered_by_agent(options, workspace, source, waivers)
    await asyncio.to_thread(_refresh_waivers, workspace)
    accepted = await asyncio.to_thread(_find_commit, workspace, accept_until)
    may_wait = []
    if isinstance(source, Staged) and _is_in_commit_hook():
        may_wait = [rule.id for rule in project.rulebook.rules if rule.due == "publish"]
        may_wait += await asyncio.to_thread(list_deferred, workspace.root)
    review = partial(
        review_existing_change,
        request=request,
        accepted_until=accepted,
        may_wait=may_wait,
        fresh=options.fresh,
        binding=binding,
    )
    if checks_only:
        report = await review(project, None, emit, source, waivers)
    else:
        from delta_core.model import access, opening  # late, to keep `--checks-only` quick

        missing = access.find_missing_access(project.settings.models.reviewer)
        if missing and not (await source.change()).empty:
            raise missing
        async with opening.open_model(project.settings, emit) as model:
            report = await review(project, model, emit, source, waivers)
    may_stay_held = report.passed and not binding
    if may_stay_held and set(report.commits) & set(workspace.unreviewed_commits.ids()):
        report.notes.append(
            "A push of these commits stays held, because an agent is at work here and may have "
            "chosen this review's waivers or rules."
        )
    if accept_until and not accepted and report.requested_waivers:
        report.notes.append(f"No waiver was accepted, as there is no commit {accept_until} here.")
    if labels:
        await _save_cases(project, await source.change(), report, labels, emit)
    if staged and report.status != "empty" and report.snapshot:
        report.notes += await _note_unstaged_rules(project, report.snapshot)
    if base is not None:
        report.notes += await asyncio.to_thread(_note_rules_not_on_base, project, options, base)

    async def open_locator() -> FindingLocator:
        return FindingLocator(workspace, await source.change(), project.rulebook)

    return report, open_locator


async def _open_source(workspace: Workspace, staged: bool, base: str | None) -> ChangeSource:
    if base is not None:
        return await Branch.open(workspace, base)
    if staged and os.environ.get("PRE_COMMIT") == "1":
        return await asyncio.to_thread(open_for_pre_commit, workspace)
    return Staged(workspace) if staged else WorkingTree(workspace)


def _is_in_commit_hook() -> bool:
    return bool(os.environ.get("GIT_INDEX_FILE") or os.environ.get("PRE_COMMIT"))


def _refresh_waivers(workspace: Workspace) -> None:
    """Blocks. Ends the waivers of lines that have gone, unless a commit hook is running.

    The programs that run those hooks take unstaged lines out of the files for a moment.
    """
    if not _is_in_commit_hook():
        with suppress(DeltaError):
            WaiverStore(workspace).refresh()


def _find_commit(workspace: Workspace, name: str | None) -> str | None:
    return workspace.repository.resolve(name) if name and workspace.repository else None


async def _may_be_steered_by_agent(
    options: Options, workspace: Workspace, source: ChangeSource, waivers: Mapping[str, str]
) -> bool:
    """Whether an agent may be freeing its commits with waivers, trailers or rules of its choice."""
    if waivers or options.agents_md:
        return may_be_run_by_agent(workspace.root)
    if not (isinstance(source, Branch) and may_be_run_by_agent(workspace.root)):
        return False
    return any(read_trailers(commit.message) for commit in (await source.change()).commits)


async def _note_unstaged_rules(project: Project, staged: Snapshot) -> list[str]:
    """Returns a note for each file of rules or settings that has edits which are not staged.

    Rules are read from the working files, since they are often not tracked at all.
    """
    workspace, notes = project.workspace, []
    for path in (*project.rulebook.sources, *project.rulebook.documents, PROJECT_FILE):
        file = workspace.root / path
        if file.is_symlink() or (held := await workspace.read(staged, path)) is None:
            continue
        on_disk = file.read_bytes() if file.is_file() else b""
        if decode(held) != decode(on_disk):
            notes.append(f"This review followed edits to {path} that are not staged.")
    return notes


def _note_rules_not_on_base(project: Project, options: Options, base: str) -> list[str]:
    """Blocks. Returns notes on the rules and checks that were ignored, as `base` lacks them."""
    root = project.workspace.root
    try:
        settings = load_settings(root, options)
        rulebook = apply_levels(load_rulebook(options), settings.levels)
    except UsageError as error:
        return [f"The rules and checks come from {base}. Those here can't be read: {error.cause}"]
    return describe_ignored(
        project.rulebook, rulebook, project.settings.checks, settings.checks, base
    )


async def _save_precedents(
    project: Project, rulings: Rulings, emit: Emit
) -> tuple[Project, dict[str, str]]:
    """Saves the new precedents. Returns the project with them in force, and their waivers."""
    from delta_core.review.precedents import save_precedent

    refuse_if_run_by_agent(project.workspace.root, "a precedent")
    reasons = {require_rule(project.rulebook, name).id: why for name, why in rulings.never.items()}
    waivers = {}
    for rule_id, reason in reasons.items():
        files = rulings.never_files
        saved = await asyncio.to_thread(save_precedent, project, rule_id, reason, files=files)
        emit(Notice(text=saved.message))
        project = project.with_precedent(saved.precedent)
        if saved.waives:
            waivers[rule_id] = reason
    return project, waivers


def _list_labels(
    rulings: Rulings, rulebook: Rulebook, waivers: Mapping[str, str]
) -> dict[str, tuple[bool, str]]:
    """For each finding to save, by rule id: whether it is a violation, and why."""
    labels = {}
    waived = {*waivers, *(require_rule(rulebook, name).id for name in rulings.never)}
    for verb, reasons in (("confirm", rulings.confirm), ("dismiss", rulings.dismiss)):
        for name, why in reasons.items():
            rule_id = require_rule(rulebook, name, verb).id
            if rule_id in labels or rule_id in waived:
                raise UsageError(
                    f"Cannot {verb} rule {rule_id}, which another flag rules on too.",
                    "Save the finding first. A waived rule has none.",
                )
            labels[rule_id] = verb == "confirm", why
    return labels


async def _save_cases(
    project: Project,
    change: ChangeSet,
    report: Report,
    labels: Mapping[str, tuple[bool, str]],
    emit: Emit,
) -> None:
    """Saves the finding of each rule in `labels`. Raises UsageError if one of them has none."""
    from delta_core.review.evaluation.saving import FailedReview, save_case

    failures = {result.id: result for result in report.rules if result.failed}
    if passed := [rule_id for rule_id in labels if rule_id not in failures]:
        raise UsageError(
            f"This review did not fail rule {passed[0]}, so there is no finding to save.",
            "Run it without --confirm and --dismiss to see its findings.",
        )
    if change.after != report.snapshot:
        raise UsageError("The files changed during the review.", "Run it again.")
    for rule_id, (violates, why) in labels.items():
        failed = FailedReview(failures[rule_id], change, project.rulebook)
        message = await asyncio.to_thread(save_case, project, failed, violates=violates, why=why)
        emit(Notice(text=message))
