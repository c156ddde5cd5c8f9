"""A project's executable checks."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from delta_core.base.schema.changes import ChangeSet, ChangeSource
from delta_core.base.schema.report import CheckResult
from delta_core.base.schema.rulebook import Rule, Rulebook
from delta_core.review.checks.additions import collect_additions
from delta_core.review.checks.bound import BoundCheck
from delta_core.review.checks.command_line import find_files_used
from delta_core.review.checks.program import run_program, select_files
from delta_core.review.checks.static import evaluate, find_matching_commands
from delta_core.review.rules.lookup import RuleIndex
from delta_core.settings import Check

if TYPE_CHECKING:
    from delta_core.changes.snapshots.workspace import Workspace

MAX_COMMAND_SECONDS = 1.0
"""For one expression on a command that waits to run."""
_FILE_PATTERNS = ("forbid_added", "forbid_code", "forbid_paths")


class CheckSuite:
    """All of a project's checks, each tied to its rule. Those of a rule that is off never run."""

    def __init__(self, checks: Sequence[Check], rulebook: Rulebook, root: Path) -> None:
        """Raises UsageError on a check that names no single rule, or that cannot work."""
        index = RuleIndex(rulebook)
        every = [BoundCheck(check, index.find(check.rule)) for check in checks]
        self._bound = [bound for bound in every if bound.rule.level != "off"]
        self._root = root
        self._by_rule: dict[str, list[Check]] = {}
        for bound in self._bound:
            self._by_rule.setdefault(bound.rule.id, []).append(bound.check)

    def __len__(self) -> int:
        return len(self._bound)

    def list_checks(self, rule_id: str) -> list[Check]:
        """Returns the checks of one rule, in the order of the settings."""
        return list(self._by_rule.get(rule_id, ()))

    def find_refusal(self, command: str) -> str | None:
        """Why a command must not run, or None if no check of a blocking rule forbids it."""
        for bound in self._bound:
            expression, rule = bound.check.forbid_command, bound.rule
            if not expression or rule.level != "block":
                continue
            try:
                if find_matching_commands(expression, [command], MAX_COMMAND_SECONDS):
                    return f"Rule {rule.id} forbids this command (`{expression}`): {rule.text}"
            except TimeoutError:
                return (
                    f"Rule {rule.id} may forbid this command: matching `{expression}` ran past "
                    f"the limit of {MAX_COMMAND_SECONDS:g} s."
                )
        return None

    def list_scripts(self) -> list[str]:
        """The project's files that `run` checks execute, or would be configured by."""
        paths: set[str] = set()
        for bound in self._bound:
            if bound.check.run:
                paths.update(find_files_used(bound.check.run, self._root))
        return sorted(paths)

    @property
    def has_file_patterns(self) -> bool:
        """Whether any check can judge one file alone, as is done after an edit."""
        return any(bound.check.kind in _FILE_PATTERNS for bound in self._bound)

    async def check_files(
        self, paths: Sequence[str], change: ChangeSet, workspace: Workspace
    ) -> list[tuple[Rule, CheckResult]]:
        """The results of the checks that can judge one file alone, for these files of a change."""
        files = [file for file in change.files if file.path in paths]
        part = change.model_copy(update={"files": files, "only_in_commits": [], "commits": []})
        results = []
        for bound in self._bound:
            if bound.check.kind in _FILE_PATTERNS:
                added = await collect_additions(bound, part, workspace)
                # Only the whole change shows that a line was moved from another file.
                judged = part if bound.check.forbid_paths else change
                result = await asyncio.to_thread(evaluate, bound, judged, added, None)
                results.append((bound.rule, result))
        return results

    async def run(
        self,
        change: ChangeSet,
        source: ChangeSource,
        workspace: Workspace,
        commands: Sequence[str] | None,
    ) -> list[CheckResult]:
        """One result for each check, in order. `commands` is None where they are unknown."""
        results, state = [], change.after
        for bound in self._bound:
            if not bound.check.run:
                reads_lines = bound.check.forbid_added or bound.code
                added = await collect_additions(bound, change, workspace) if reads_lines else []
                results.append(await asyncio.to_thread(evaluate, bound, change, added, commands))
            elif (paths := select_files(bound, change)) is None:
                results.append(bound.skip())
            else:
                async with source.checkout() as folder:
                    result = await run_program(bound, paths, folder)
                before, state = state, (await source.change()).after
                results.append(result.model_copy(update={"changed_files": state != before}))
        return results
