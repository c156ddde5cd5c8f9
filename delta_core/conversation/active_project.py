"""The options, settings, rules and permissions that are in force in a conversation."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from delta_core.base.folder_names import SKILL_FOLDERS
from delta_core.base.rule_sources import PROJECT_FILE, is_near_rules
from delta_core.base.schema.changes import Snapshot
from delta_core.base.schema.rulebook import Due, Level, Rulebook
from delta_core.conversation.journal.entries import (
    LevelSet,
    OptionsChosen,
    StandardsPinned,
    WaiversMoved,
)
from delta_core.conversation.journal.event_log import EventLog
from delta_core.conversation.waivers import record_waiver
from delta_core.errors import UsageError
from delta_core.events import Configured
from delta_core.review.checks.saving import save_as_user
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.precedents import save_precedent
from delta_core.review.project import (
    Project,
    Standards,
    extend_standards,
    load_standards,
    open_project,
)
from delta_core.review.rules.levels import describe_level, name_rule
from delta_core.review.rules.lookup import require_rule
from delta_core.settings import LevelEntry, Options, Settings

AUTO_NOT_KEPT = "This conversation was in auto mode, which is never restored. -y asks for it."
_BUNDLED = "No AGENTS.md was found, so Delta's bundled guidelines apply."


class ActiveProject:
    """Holds the current `Project`, and replaces it when files or options change.

    Read its properties each time that you need them: they change between requests.
    """

    def __init__(self, options: Options, project: Project, log: EventLog, logs: Path) -> None:
        """`logs` is the folder of long command output, which the agent may read."""
        self.options = options
        self.current = project
        self.workspace = project.workspace
        self.sandbox = project.settings.sandbox if project.settings.sandbox.enabled else None
        """Fixed when the conversation opens, since shells cannot be confined once they run."""
        self.agent_name = ""
        self._log = log
        self._logs = logs
        self._announced: dict[str, Any] = {}
        self._warned: set[str] = set()
        self._skipped: set[str] = set()
        self._searched: tuple[Standards, str] | None = None
        """The pinned standards, and the tree that was last searched for files to add to them."""
        self._use(project)

    @property
    def settings(self) -> Settings:
        return self.current.settings

    @property
    def rulebook(self) -> Rulebook:
        return self.current.rulebook

    @property
    def suite(self) -> CheckSuite:
        return self.current.suite

    async def refresh(self) -> None:
        """Takes up edited rules and settings, unless a pending change has pinned them."""
        pinned = self._log.state.pinned
        project = await open_project(
            self.options, self._log.ask, workspace=self.workspace, pinned=pinned
        )
        if project.settings.sandbox.enabled and project.settings.sandbox != self.sandbox:
            raise UsageError(
                "The sandbox settings changed while shells were open.",
                "Start a new conversation to use them.",
            )
        self._use(project)
        self.announce()
        self._move_waivers()
        with suppress(UsageError):
            if pinned and await load_standards(self.options, self.workspace) != pinned:
                self._log.warn(
                    "The guidelines or .delta.yaml have been edited. The pending change is still "
                    "judged by the ones that it began with, and by what you have set in Delta."
                )

    def _move_waivers(self) -> None:
        """Keeps each waiver with the rule that the user meant, if an edit has shifted the ids."""
        state, new_ids = self._log.state, {}
        for rule_id in state.change.waivers:
            fingerprint, rule = state.waived_fingerprints.get(rule_id), self.rulebook.find(rule_id)
            if not fingerprint or (rule and rule.fingerprint == fingerprint):
                new_ids[rule_id] = rule_id
            elif moved := self.rulebook.find(fingerprint):
                new_ids[rule_id] = moved.id
            else:
                self._log.warn(f"Rule {rule_id} was reworded or removed, so its waiver has ended.")
        if any(new_ids.get(rule_id) != rule_id for rule_id in state.change.waivers):
            self._log.record(WaiversMoved(new_ids=new_ids))

    async def add_rules_in_view(self) -> bool:
        """Pins the rule files that came into view during the change, as through a pull.

        They are read from the change's baseline, which holds none of the agent's own edits.
        Returns whether there were any.
        """
        pinned, tracked = self._log.state.pinned, self._log.state.change.tracker_state
        if not (pinned and tracked) or self.options.agents_md:
            return False
        before = pinned
        if await self._may_hold_new_rules(pinned, tracked.base):
            extended = await extend_standards(pinned, self.options, self.workspace, tracked.base)
            old, new = pinned.rulebook, extended.rulebook
            unreadable_differ = {f.path for f in new.unreadable} != {f.path for f in old.unreadable}
            if unreadable_differ or (new.sources, new.documents) != (old.sources, old.documents):
                pinned = extended
                self._log.record(StandardsPinned(standards=pinned))
                self._use(
                    await open_project(self.options, None, workspace=self.workspace, pinned=pinned)
                )
                self.announce()
        self._searched = pinned, tracked.base.tree
        return pinned is not before

    async def _may_hold_new_rules(self, pinned: Standards, base: Snapshot) -> bool:
        """Whether `base` has not been searched for rule files, or differs in one since it was."""
        if not self._searched or self._searched[0] is not pinned:
            return True
        compare = self.workspace.trees.compare
        changed = await asyncio.to_thread(compare, self._searched[1], base.tree)
        return any(map(is_near_rules, changed)) or bool(pinned.rulebook.select_rule_files(changed))

    async def set_precedent(
        self, rule_name: str, reason: str, files: Sequence[str] = (), *, has_work: bool
    ) -> None:
        """Saves a precedent of the user's, puts it in force at once, and tells the user.

        If it covers all of its rule, the rule is also waived for the work at hand. Without
        `has_work`, a waiver would excuse the next change, whatever that holds.
        """
        log, report = self._log, self._log.state.request.report
        saved = await asyncio.to_thread(
            save_precedent, self.current, rule_name, reason, report, files
        )
        self.current = self.current.with_precedent(saved.precedent)
        if pinned := log.state.pinned:
            log.record(StandardsPinned(standards=pinned.with_precedent(saved.precedent)))
        log.inform(saved.message)
        if saved.waives and has_work:
            record_waiver(log, self.rulebook, saved.rule_id, reason)

    async def set_level(self, rule_name: str, level: Level, due: Due) -> None:
        """Saves the user's level for a rule, and puts it in force, for a pending change too."""
        rule = require_rule(self.rulebook, rule_name, "set a level for")
        entry = LevelEntry.model_validate(
            {**name_rule(self.rulebook, rule), "level": level, "due": due}
        )
        await asyncio.to_thread(save_as_user, self.workspace, [entry])
        standards = self.current.standards
        standards = standards.model_copy(
            update={"chosen_levels": [*standards.chosen_levels, entry]}
        )
        self._use(
            await open_project(self.options, None, workspace=self.workspace, pinned=standards)
        )
        if self._log.state.pinned:
            self._log.record(StandardsPinned(standards=self.current.standards))
            self._log.record(LevelSet(rule_id=rule.id, level=level, due=due))
        self._log.inform(
            f"Rule {rule.id} now {describe_level(level, due)}. "
            f"That is in {PROJECT_FILE}. Commit it to share it."
        )

    def change_options(self, **changes: Any) -> None:
        """Changes fields of `options`, as if the conversation had been opened with them."""
        self.options = replace(self.options, **changes)
        self._use(self.current.with_options(self.options))
        self.announce()

    def announce(self) -> None:
        """Tells the front end what is new in the set-up, and stores the user's choices in it."""
        chosen = OptionsChosen.model_validate(self.options, from_attributes=True)
        if chosen.model_dump() != self._log.state.chosen.model_dump():
            self._log.record(chosen)
        rulebook = self.rulebook
        configured = Configured(
            work_dir=str(self.workspace.work_dir),
            guidelines=rulebook.sources,
            bundled=rulebook.bundled,
            rule_count=len(rulebook.drop_off_rules().rules),
            check_count=len(self.suite),
            agent=self.agent_name,
            models=self.settings.models,
            permissions=self.policy.mode,
            plan_approval=self.settings.plan_approval,
            sandbox=self.sandbox is not None,
            max_cost=self.settings.max_cost,
        )
        if (facts := configured.model_dump(exclude={"at"})) != self._announced:
            self._announced = facts
            self._log.emit(configured)
        self._warn_about_rules()

    def _warn_about_rules(self) -> None:
        """Shows each of the rulebook's warnings, and names each skipped file, once."""
        rulebook = self.rulebook
        warnings = [_BUNDLED, *rulebook.warnings] if rulebook.bundled else rulebook.warnings
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                self._log.warn(warning)
        if new := [file.path for file in rulebook.skipped if file.path not in self._skipped]:
            self._skipped.update(new)
            names = ", ".join(new[:3]) + (f" and {len(new) - 3:,} more" if len(new) > 3 else "")
            self._log.inform(f"Not in force: {names}. `delta rules` says why.")

    def _use(self, project: Project) -> None:
        own_skills = [Path.home() / folder for folder in SKILL_FOLDERS]
        self.policy = project.make_policy(readable=[self._logs, *own_skills])
        self.workspace.protected_files.protect(self.policy.deny.edit, project.rulebook.files)
        self.current = project


def restore_options(options: Options, kept: OptionsChosen) -> Options:
    """Fill in what the flags leave open from the conversation's earlier choices, except `auto`.

    A flag for the mode replaces plan approval too, and a provider replaces all the models.
    """
    if options.permissions is None:
        approval = kept.plan_approval if options.plan_approval is None else options.plan_approval
        mode = None if kept.permissions == "auto" else kept.permissions
        options = replace(options, permissions=mode, plan_approval=approval)
    if options.provider is None:
        options = replace(
            options,
            provider=kept.provider,
            model=options.model or kept.model,
            agent_model=options.agent_model or kept.agent_model,
            fast_model=options.fast_model or kept.fast_model,
        )
    return options
