"""A review outside any conversation: of the working tree, what is staged, or a branch."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from difflib import get_close_matches

from delta_core.base.filenames import PROJECT_FILE
from delta_core.base.text import decode, format_dollars
from delta_core.changes.sources import Branch, Staged, WorkingTree
from delta_core.errors import UsageError
from delta_core.events import Emit
from delta_core.frontend import Ask
from delta_core.model.anthropic.credentials import MissingCredentials, has_credentials
from delta_core.model.meter import Meter, OverBudget
from delta_core.project import Project, open_project
from delta_core.review.reviewer import Reviewer
from delta_core.schema.changes import ChangeSource, Snapshot
from delta_core.schema.report import Report
from delta_core.schema.rulebook import Rulebook
from delta_core.settings import Options, Settings
from delta_core.workspace.workspace import Workspace


async def review_existing(
    options: Options,
    emit: Emit,
    ask: Ask,
    *,
    staged: bool,
    base: str | None,
    checks_only: bool,
    waivers: Mapping[str, str],
) -> tuple[Report, Rulebook]:
    workspace = await Workspace.open(options.work_dir)
    source: ChangeSource = Staged(workspace) if staged else WorkingTree(workspace)
    rules_at = None
    if base is not None:
        source = branch = await Branch.open(workspace, base)
        # Not the merge base: a branch could start from a commit with looser rules.
        rules_at = await branch.tip()
    project = await open_project(options, ask, workspace=workspace, at=rules_at)
    _require_known(waivers, project.rulebook)
    if not (checks_only or has_credentials() or (await source.change()).empty):
        raise MissingCredentials
    async with AsyncExitStack() as stack:
        settings = project.settings
        model = None if checks_only else await stack.enter_async_context(metered(settings, emit))
        reviewer = Reviewer(
            model,
            settings.models.reviewer,
            workspace,
            project.rulebook,
            project.suite,
            emit,
            denies_read=_denies_read(project),
        )
        report = await reviewer.review_work(source, None, waivers=waivers, round=1)
    if staged and report.status != "empty" and report.snapshot:
        report.notes += await _unstaged_rules(project, report.snapshot)
    return report, project.rulebook


@asynccontextmanager
async def metered(settings: Settings, emit: Emit) -> AsyncIterator[Meter]:
    """The API, held to the budget in the settings."""
    from delta_core.model.anthropic.api import ApiModel

    async def within_budget() -> None:
        if settings.max_cost is not None and meter.usage.cost_usd >= settings.max_cost:
            raise OverBudget(
                f"Stopped at the budget of {format_dollars(settings.max_cost)}, "
                "before the last verdict.",
                "Raise --max-cost.",
            )

    meter = Meter(ApiModel(emit), emit, settings.prices, within_budget)
    try:
        yield meter
    finally:
        await meter.close()


async def _unstaged_rules(project: Project, staged: Snapshot) -> list[str]:
    """Rules are read from the working files, since they are often not tracked at all."""
    workspace, notes = project.workspace, []
    for path in (*project.rulebook.sources, PROJECT_FILE):
        file = workspace.root / path
        if file.is_symlink() or (held := await workspace.read(staged, path)) is None:
            continue
        if decode(held) != decode(file.read_bytes() if file.is_file() else b""):
            notes.append(f"This review followed edits to {path} that are not staged.")
    return notes


def _denies_read(project: Project) -> Callable[[str], bool]:
    # Only reads: deny rules on edits bind the agent, and this change may be a person's.
    if not project.settings.permissions.deny:
        return lambda path: False
    from delta_core.permissions.policy import Policy

    workspace = project.workspace
    return Policy(workspace.root, workspace.work_dir, project.settings.permissions).denies_read


def _require_known(waivers: Mapping[str, str], rulebook: Rulebook) -> None:
    ids = [rule.id for rule in rulebook.rules]
    for rule_id in waivers:
        if rule_id not in ids:
            close = "".join(f"Did you mean {i}? " for i in get_close_matches(rule_id, ids, n=1))
            raise UsageError(
                f"Cannot waive {rule_id}: there is no such rule.",
                f"{close}`delta rules` lists the ids.",
            )
