"""What the stages of a conversation work with."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from delta_core.base.storage import private_dir, project_dir
from delta_core.errors import UsageError
from delta_core.events import Configured
from delta_core.journal.event_log import EventLog
from delta_core.model.base import Model
from delta_core.model.meter import Meter
from delta_core.permissions.policy import Policy
from delta_core.project import Project, load_standards, open_project
from delta_core.review.reviewer import Reviewer
from delta_core.runtime.budget import Budget
from delta_core.runtime.pending import PendingChange
from delta_core.settings import Options, Settings
from delta_core.shell.sessions import ShellSessions


class Bench:
    def __init__(self, options: Options, channel: EventLog, project: Project, model: Model) -> None:
        self.options = options
        self.channel = channel
        self.memory = channel.memory
        self.workspace = workspace = project.workspace
        self.agent_name = ""
        self.budget = Budget(channel, lambda limit: self.change_options(max_cost=limit))
        self.model: Meter = Meter(
            model, channel.emit, {}, lambda: self.budget.check(self.model.usage)
        )
        self._logs = private_dir(project_dir(workspace.root) / "logs" / channel.journal.id)
        sandbox = project.settings.sandbox
        self.sandbox = sandbox if sandbox.enabled else None
        self.sessions = ShellSessions(
            workspace.work_dir, self._logs, sandbox=self.sandbox, root=workspace.root
        )
        self.pending = PendingChange(workspace, channel, self.sessions.has_jobs)
        self._announced: dict[str, Any] = {}
        self._warned: set[str] = set()
        self._use(project)

    @property
    def settings(self) -> Settings:
        return self.project.settings

    def reviewer(self) -> Reviewer:
        return Reviewer(
            self.model,
            self.settings.models.reviewer,
            self.workspace,
            self.project.rulebook,
            self.project.suite,
            self.channel.emit,
            denies_edit=self.policy.denies_edit,
            denies_read=self.policy.denies_read,
        )

    async def refresh(self) -> None:
        """Takes up edited rules and settings, unless a pending change has pinned them."""
        pinned = self.memory.pinned
        project = await open_project(
            self.options, self.channel.ask, workspace=self.workspace, pinned=pinned
        )
        if project.settings.sandbox.enabled and project.settings.sandbox != self.sandbox:
            raise UsageError(
                "The sandbox settings changed while shells were open.",
                "Start a new conversation to use them.",
            )
        self._use(project)
        self.announce()
        with suppress(UsageError):
            if pinned and await load_standards(self.options, self.workspace) != pinned:
                self.channel.warn(
                    "The guidelines or .delta.yaml have been edited. The pending change is still "
                    "judged by the ones that it began with."
                )

    def change_options(self, **changes: Any) -> None:
        self.options = replace(self.options, **changes)
        self._use(self.project.with_options(self.options))
        self.announce()

    def announce(self) -> None:
        """Tells the front end what is new in the set-up."""
        rulebook = self.project.rulebook
        configured = Configured(
            work_dir=str(self.workspace.work_dir),
            guidelines=rulebook.sources,
            bundled=rulebook.bundled,
            rule_count=len(rulebook.rules),
            check_count=len(self.project.suite),
            agent=self.agent_name,
            models=self.settings.models,
            permissions=self.policy.mode,
            sandbox=self.sandbox is not None,
            max_cost=self.budget.limit,
        )
        if (facts := configured.model_dump(exclude={"at"})) != self._announced:
            self._announced = facts
            self.channel.emit(configured)
        bundled = "No AGENTS.md was found, so Delta's bundled guidelines apply."
        for warning in [*[bundled] * rulebook.bundled, *rulebook.warnings]:
            if warning not in self._warned:
                self._warned.add(warning)
                self.channel.warn(warning)

    async def close(self) -> None:
        await asyncio.gather(self.sessions.close(), self.model.close())

    def _use(self, project: Project) -> None:
        self.policy = Policy(
            self.workspace.root,
            self.workspace.work_dir,
            project.settings.permissions,
            guideline_files=project.rulebook.sources,
            readable=[self._logs],
        )
        self.workspace.protected_files.protect(self.policy.deny.edit, project.rulebook.sources)
        self.project = project
        self.model.prices = project.settings.prices
        self.budget.limit = project.settings.max_cost
