"""What Delta does outside any conversation: reviewing a change, and drafting checks."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, NamedTuple

from delta_core.base.filenames import PROJECT_FILE
from delta_core.base.text import decode, pluralize
from delta_core.changes.sources import Branch, Staged, WorkingTree
from delta_core.checks.suite import CheckSuite
from delta_core.errors import UsageError
from delta_core.events import Emit, Notice
from delta_core.frontend import Ask
from delta_core.project import Project, load_rulebook, open_project
from delta_core.review.annotations import Placer
from delta_core.rules.comparison import describe_ignored
from delta_core.runtime.caller import may_be_run_by_agent, refuse_if_run_by_agent
from delta_core.runtime.reviewers import review_existing_change
from delta_core.schema.changes import ChangeSet, ChangeSource, Snapshot
from delta_core.schema.report import Report
from delta_core.schema.rulebook import Rulebook
from delta_core.settings import Options
from delta_core.settings.config import load_model_settings, load_settings
from delta_core.workspace.workspace import Workspace

if TYPE_CHECKING:
    from delta_core.checks.drafts import Draft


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
) -> tuple[Report, Callable[[], Awaitable[Placer]]]:
    """Reviews the working tree, what is `staged`, or the branch since `base`.

    Returns the report, and a function that gives a `Placer` for its findings. That reads the
    change again, so it is left to the callers that need one.
    """
    workspace = await Workspace.open(options.work_dir)
    source: ChangeSource = Staged(workspace) if staged else WorkingTree(workspace)
    rules_at = None
    if base is not None:
        source = branch = await Branch.open(workspace, base)
        # Not the merge base: a branch could start from a commit with looser rules.
        rules_at = await branch.tip()
    project = await open_project(options, ask, workspace=workspace, at=rules_at)
    waivers = {_find_rule_id(name, project.rulebook): why for name, why in waivers.items()}
    labels = _list_labels(rulings, project.rulebook, waivers)
    if rulings.never:
        waivers |= await _save_precedents(project, rulings, emit)
    # An agent must not free its own commits for a push with a waiver, or with rules of its choice.
    clears = not ((waivers or options.agents_md) and may_be_run_by_agent(workspace.root))
    if checks_only:
        report = await review_existing_change(project, None, emit, source, waivers, clears=clears)
    else:
        from delta_core.model import access, providers  # late, to keep `--checks-only` quick

        lack = access.find_lack(project.settings.models.reviewer)
        if lack and not (await source.change()).empty:
            raise lack
        async with providers.open_model(project.settings, emit) as model:
            report = await review_existing_change(
                project, model, emit, source, waivers, fresh=options.fresh, clears=clears
            )
    if (
        report.passed
        and not clears
        and set(report.commits) & set(workspace.unreviewed_commits.ids())
    ):
        report.notes.append(
            "A push of these commits stays held, because an agent is at work here and may have "
            "chosen this review's waivers or rules."
        )
    if labels:
        await _save_cases(project, await source.change(), report, labels, emit)
    if staged and report.status != "empty" and report.snapshot:
        report.notes += await _note_unstaged_rules(project, report.snapshot)
    if base is not None:
        report.notes += await asyncio.to_thread(_note_rules_not_on_base, project, options, base)

    async def open_placer() -> Placer:
        return Placer(workspace, await source.change(), project.rulebook)

    return report, open_placer


async def suggest_checks(options: Options, emit: Emit) -> "list[Draft]":
    """Drafts checks for the rules that have none. Nothing in the settings runs, or needs trust."""
    from delta_core.checks.suggest import draft_checks
    from delta_core.model import access, providers

    workspace = await Workspace.open(options.work_dir)
    settings = load_model_settings(workspace.root, options)
    rulebook = await asyncio.to_thread(load_rulebook, options)
    suite = CheckSuite(settings.checks, rulebook, workspace.root)
    access.require_access(settings.models.reviewer)
    async with providers.open_model(settings, emit) as model:
        emit(Notice(text=f"Drafting checks for {pluralize(len(rulebook.rules), 'rule')}…"))
        return await draft_checks(model, settings.models.reviewer, rulebook, suite, workspace)


async def _save_precedents(project: Project, rulings: Rulings, emit: Emit) -> dict[str, str]:
    """Returns the waivers that stand in for the new precedents in this review."""
    from delta_core.runtime.precedents import save_precedent

    refuse_if_run_by_agent(project.workspace.root, "a precedent")
    reasons = {_find_rule_id(name, project.rulebook): why for name, why in rulings.never.items()}
    waivers = {}
    for rule_id, reason in reasons.items():
        files = rulings.never_files
        saved = await asyncio.to_thread(save_precedent, project, rule_id, reason, files=files)
        emit(Notice(text=saved.message))
        if saved.waives:
            waivers[rule_id] = reason
    return waivers


def _list_labels(
    rulings: Rulings, rulebook: Rulebook, waivers: Mapping[str, str]
) -> dict[str, tuple[bool, str]]:
    """For each finding to save, by rule id: whether it is a violation, and why."""
    labels = {}
    waived = {*waivers, *(_find_rule_id(name, rulebook) for name in rulings.never)}
    for verb, reasons in (("confirm", rulings.confirm), ("dismiss", rulings.dismiss)):
        for name, why in reasons.items():
            rule_id = _find_rule_id(name, rulebook, verb)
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
    from delta_core.evaluation.saving import FailedReview, save_case

    failures = {result.id: result for result in report.failures}
    if passed := next((rule_id for rule_id in labels if rule_id not in failures), None):
        raise UsageError(
            f"This review did not fail rule {passed}, so there is no finding to save.",
            "Run it without --confirm and --dismiss to see its findings.",
        )
    if change.after != report.snapshot:
        raise UsageError("The files changed during the review.", "Run it again.")
    for rule_id, (violates, why) in labels.items():
        failed = FailedReview(failures[rule_id], change, project.rulebook)
        message = await asyncio.to_thread(save_case, project, failed, violates=violates, why=why)
        emit(Notice(text=message))


async def _note_unstaged_rules(project: Project, staged: Snapshot) -> list[str]:
    """Rules are read from the working files, since they are often not tracked at all."""
    workspace, notes = project.workspace, []
    for path in (*project.rulebook.sources, *project.rulebook.documents, PROJECT_FILE):
        file = workspace.root / path
        if file.is_symlink() or (held := await workspace.read(staged, path)) is None:
            continue
        if decode(held) != decode(file.read_bytes() if file.is_file() else b""):
            notes.append(f"This review followed edits to {path} that are not staged.")
    return notes


def _note_rules_not_on_base(project: Project, options: Options, base: str) -> list[str]:
    try:
        rulebook, settings = load_rulebook(options), load_settings(project.workspace.root, options)
    except UsageError as error:
        return [f"The rules and checks come from {base}. Those here can't be read: {error.cause}"]
    return describe_ignored(
        project.rulebook, rulebook, project.settings.checks, settings.checks, base
    )


def _find_rule_id(name: str, rulebook: Rulebook, verb: str = "waive") -> str:
    """The id of the rule that a flag names by its id or its fingerprint."""
    if rule := rulebook.find(name):
        return rule.id
    ids = [rule.id for rule in rulebook.rules]
    close = "".join(f"Did you mean {i}? " for i in get_close_matches(name, ids, n=1))
    raise UsageError(
        f"Cannot {verb} {name}: there is no such rule.", f"{close}`delta rules` lists the ids."
    )
