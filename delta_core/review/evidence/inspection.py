"""What Delta finds out about a change with no model: the checks' results, and the flags."""

import asyncio
from dataclasses import dataclass

from delta_core.base.schema.changes import ChangeSet
from delta_core.base.schema.check_result import CheckResult
from delta_core.base.schema.report import Flag, RuleResult
from delta_core.base.schema.rulebook import Rulebook
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.evidence.check_results import decide_by_checks, run_checks
from delta_core.review.evidence.flags import find_flags, flag_copied_secrets
from delta_core.review.evidence.precedent_flags import flag_added_precedents
from delta_core.review.evidence.shown_files import withhold_secrets
from delta_core.review.work import Denials, Work


@dataclass(frozen=True)
class Inspection:
    """What the checks and flags found in a change."""

    change: ChangeSet
    """The change as the checks left it."""
    shown: ChangeSet
    """The same, without secrets and denied files."""
    checks: list[CheckResult]
    decided: dict[str, RuleResult]
    """The rules that the checks settle, by id."""
    flags: list[Flag]
    notes: list[str]


async def inspect_work(
    work: Work,
    change: ChangeSet,
    workspace: Workspace,
    rulebook: Rulebook,
    suite: CheckSuite,
    denials: Denials,
) -> Inspection:
    """Runs the checks on `change`, which is the work as it stands, and raises its flags."""
    steps, secrets, by_agent = work.activity.steps, workspace.secret_lines, work.author == "agent"
    commands = [step.command for step in steps if step.command] if by_agent else None
    change, checks, notes = await run_checks(suite, change, work.source, workspace, commands)
    decided = decide_by_checks(
        checks, suite, workspace.root, change.paths, denials.hides, secrets.origin
    )
    shown = await asyncio.to_thread(withhold_secrets, change, denials.hides, secrets)
    flags = await asyncio.to_thread(
        find_flags,
        shown,
        steps,
        guidelines=rulebook.select_rule_files(change.paths),
        scripts=set(suite.list_scripts()),
        denies_edit=lambda path: by_agent and denials.edit(path),
    )
    flags += await asyncio.to_thread(list, flag_copied_secrets(change, secrets))
    if by_agent:
        flags += await flag_added_precedents(change, workspace)
    notes = [*notes, *change.notes, *rulebook.precedent_warnings]
    return Inspection(change, shown, checks, decided, flags, notes)
