"""A change that is put up for review, and the facts that Delta finds about it with no model."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from delta_core.base.filenames import PROJECT_FILE
from delta_core.base.secrets import is_secret_file
from delta_core.base.text import decode
from delta_core.checks.suite import CheckSuite
from delta_core.errors import UsageError
from delta_core.review.check_results import decide_by_checks, run_checks
from delta_core.review.diff import withhold_secrets
from delta_core.review.flags import find_flags, flag_copied_secrets
from delta_core.schema.activity import AgentActivity
from delta_core.schema.changes import ChangeSet, ChangeSource, Snapshot
from delta_core.schema.check_result import CheckResult
from delta_core.schema.report import Flag, Report, RuleResult
from delta_core.schema.rulebook import Rulebook
from delta_core.settings import Precedent
from delta_core.settings.config import parse_settings
from delta_core.workspace.workspace import Workspace


@dataclass(frozen=True)
class Work:
    """A change to review, and who made it."""

    source: ChangeSource
    author: Literal["agent", "anyone"]
    """With `anyone`, Delta did not watch the work: it knows no commands, and rules that deny edits
    do not apply, since they bind only the agent."""
    activity: AgentActivity = field(default_factory=lambda: AgentActivity(request=""))
    last_report: Report | None = None
    """The previous review of this work. None in the first round."""


@dataclass(frozen=True)
class Denials:
    """Says whether the user's permission rules deny reading or editing a path."""

    read: Callable[[str], bool]
    edit: Callable[[str], bool]

    def hides(self, path: str) -> bool:
        """Whether a file's content must be kept from the reviewer."""
        return is_secret_file(path) or self.read(path)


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
        scripts=set(suite.scripts()),
        denies_edit=lambda path: by_agent and denials.edit(path),
    )
    flags += await asyncio.to_thread(list, flag_copied_secrets(change, secrets))
    if by_agent:
        flags += await _flag_added_precedents(change, workspace)
    notes = [*notes, *change.notes, *rulebook.precedent_warnings]
    return Inspection(change, shown, checks, decided, flags, notes)


async def _flag_added_precedents(change: ChangeSet, workspace: Workspace) -> list[Flag]:
    """Blocks an agent's change that adds a precedent, which would hold for its next change."""

    async def read(snapshot: Snapshot, path: str) -> list[Precedent]:
        text = decode(await workspace.read(snapshot, path) or b"")
        try:
            return parse_settings(text, path).precedents
        except UsageError:
            return []

    flags, target = [], (workspace.root / PROJECT_FILE).resolve()
    for file in change.files:
        if file.project_path == PROJECT_FILE or workspace.root / file.project_path == target:
            before = await read(change.before, file.path)
            if any(one not in before for one in await read(change.after, file.path)):
                text = "Adds or alters a precedent, which only the user may do. Take that back."
                # The agent must not be sent to remove what may be the user's own edit.
                if file.uncertain:
                    text = "Adds or alters a precedent. Delta cannot tell whether the user did."
                sure = not file.uncertain
                flags.append(Flag(kind="precedent_added", text=text, path=file.path, blocking=sure))
    return flags
