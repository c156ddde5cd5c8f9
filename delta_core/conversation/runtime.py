"""Builds the parts that an open conversation works with."""

import asyncio
from dataclasses import dataclass
from typing import Self, TypeVar

from pydantic import BaseModel

from delta_core.base.schema.tokens import ModelStage
from delta_core.base.storage import private_dir
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.conversation.active_project import ActiveProject
from delta_core.conversation.budget import Budget
from delta_core.conversation.journal.event_log import EventLog
from delta_core.conversation.journal.journal import locate_logs
from delta_core.conversation.journal.packing import Packer
from delta_core.conversation.journal.state import ConversationState
from delta_core.conversation.pending import PendingChange
from delta_core.events import StageStarted
from delta_core.model import structured
from delta_core.model.base import Model, ModelError, ModelRequest
from delta_core.model.meter import Meter
from delta_core.model.opening import open_model
from delta_core.review.project import open_project
from delta_core.settings import Options
from delta_core.shell.sessions.sessions import ShellSessions

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Runtime:
    """The parts of one conversation. Code that needs only some of them takes just those."""

    log: EventLog
    workspace: Workspace
    project: ActiveProject
    model: Meter
    budget: Budget
    shells: ShellSessions
    pending: PendingChange
    packer: Packer

    @classmethod
    async def open(
        cls, options: Options, workspace: Workspace, log: EventLog, model: Model | None
    ) -> Self:
        """Loads the project and wires the parts. With no `model`, the settings choose it."""
        loaded = await open_project(options, log.ask, workspace=workspace, pinned=log.state.pinned)
        logs = private_dir(locate_logs(log.journal.path))
        project = ActiveProject(options, loaded, log, logs)
        budget = Budget(log, project)
        meter = open_model(project.settings, log.emit, model=model, budget=budget)
        shells = ShellSessions(
            workspace.work_dir, logs, sandbox=project.sandbox, root=workspace.root
        )
        pending = PendingChange(workspace, log, shells.has_jobs)
        packer = Packer(workspace, log.journal)
        return cls(log, workspace, project, meter, budget, shells, pending, packer)

    @property
    def state(self) -> ConversationState:
        return self.log.state

    async def catch_up(self) -> None:
        """Takes over changes that closed conversations left, and reloads rules and settings.

        It also starts packing the stored state.
        """
        await self.pending.adopt()
        await self.project.refresh()
        self.model.prices = self.project.settings.prices
        self.packer.start()

    async def ask_model(
        self,
        stage: ModelStage,
        model: str,
        system: str,
        text: str,
        schema: type[M],
        *,
        quiet: bool = False,
    ) -> M | None:
        """Asks for a short structured answer. Every caller has a safe way to go on without one.

        None means that the model gave none, of which the user is warned unless `quiet` is set.
        """
        self.log.emit(StageStarted(stage=stage))
        request = ModelRequest(
            stage=stage,
            model=model,
            system=system,
            messages=[{"role": "user", "content": self.workspace.secret_lines.mask(text)}],
            max_tokens=8000,
            effort="low",
        )
        try:
            return await structured.ask(self.model, request, schema)
        except ModelError as error:
            if not quiet:
                self.log.warn(f"Going on without {stage}. {error.cause}")
            return None

    async def close(self) -> None:
        """Ends the shells, the model's connections and the packing."""
        await asyncio.gather(self.shells.close(), self.model.close(), self.packer.close())
        await self.pending.close()
