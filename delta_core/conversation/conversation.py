"""A conversation: the one thing that front ends drive."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Literal, Self

from delta_core.agents.base import Agent, Image
from delta_core.base.text import pluralize
from delta_core.changes.sources import WorkingTree
from delta_core.changes.tracker import Tracker
from delta_core.checks.suite import CheckSuite
from delta_core.conversation import actions
from delta_core.conversation.choose_agent import choose_agent
from delta_core.conversation.runner import Runner
from delta_core.conversation.undo import undo_last
from delta_core.errors import UsageError
from delta_core.events import Event, Result, UserMessage
from delta_core.flow import pipeline
from delta_core.flow.request import RequestContext
from delta_core.frontend import Frontend
from delta_core.gate.gate import Gate
from delta_core.journal import history, journal
from delta_core.journal.entries import RuleWaived
from delta_core.journal.event_log import EventLog
from delta_core.journal.replay import Replay
from delta_core.model.anthropic.api import ApiModel
from delta_core.model.base import Model
from delta_core.permissions.saved import SavedRules
from delta_core.project import open_project
from delta_core.runtime.runtime import Bench
from delta_core.schema.changes import ChangeSet
from delta_core.schema.rulebook import Rulebook
from delta_core.settings import Options, PermissionMode, Settings
from delta_core.workspace.workspace import Workspace

_ROLE_OPTIONS = {"agent": "agent_model", "reviewer": "model", "fast": "fast_model"}


class Conversation:
    def __init__(
        self, bench: Bench, gate: Gate, agent: Agent, past: list[Event], resources: AsyncExitStack
    ) -> None:
        self._bench, self._gate, self._agent, self._resources = bench, gate, agent, resources
        self._runner = Runner(bench)
        self._showing_tree = False
        self.id = bench.channel.journal.id
        self.work_dir: Path = bench.workspace.work_dir
        self.root: Path = bench.workspace.root
        self.past = past

    @classmethod
    async def open(
        cls,
        options: Options,
        frontend: Frontend,
        *,
        model: Model | None = None,
        new_id: str | None = None,
        abridge: bool = False,
    ) -> Self:
        workspace = await Workspace.open(options.work_dir)
        replay = Replay(abridge=abridge)
        stored = await asyncio.to_thread(
            lambda: journal.Journal(_journal_path(workspace.root, options, new_id), replay.take)
        )
        async with AsyncExitStack() as resources:
            resources.callback(stored.close)
            channel = EventLog(stored, replay.memory, frontend)
            project = await open_project(
                options, channel.ask, workspace=workspace, pinned=channel.memory.pinned
            )
            bench = Bench(options, channel, project, model or ApiModel(channel.emit))
            resources.push_async_callback(bench.close)
            await bench.sessions.check()
            gate = Gate(bench)
            agent = await choose_agent(bench, gate)
            resources.push_async_callback(agent.close)
            bench.agent_name = agent.name
            bench.announce()
            if damaged := stored.damaged:
                channel.warn(f"Skipped {pluralize(damaged, 'unreadable line')} in {stored.path}.")
            if replay.events:
                gate.queue_agent_note(
                    "This conversation was resumed. Its earlier shell sessions are gone."
                )
            return cls(bench, gate, agent, replay.events, resources.pop_all())

    async def close(self) -> None:
        await self._runner.drain()
        await self._resources.aclose()

    async def send(self, text: str, images: Sequence[Image] = ()) -> Result:
        """Carries out a request. Faults and interrupts come back as the result's status."""

        async def job() -> Result:
            self._showing_tree = False
            self._bench.channel.emit(UserMessage(text=text))
            await self._bench.pending.adopt()
            await self._bench.refresh()
            return await pipeline.run(RequestContext(self._bench, self._agent, self._gate, images))

        return await self._runner.request(job)

    async def retry(self) -> Result:
        """Goes on with the last request from where it stopped."""

        async def job() -> Result:
            state = self._bench.memory.request
            if not state.text or state.status in ("approved", "waived", "answered"):
                text = "There is no unfinished request to retry."
                return Result(status="answered", summary="Nothing to do", text=text)
            await self._bench.pending.adopt()
            await self._bench.refresh()
            return await pipeline.resume(RequestContext(self._bench, self._agent, self._gate, ()))

        return await self._runner.request(job)

    async def review(self) -> Result:
        async def job() -> Result:
            await self._bench.pending.adopt()
            await self._bench.refresh()
            self._showing_tree = self._bench.pending.tracker is None
            return await actions.review(self._bench)

        return await self._runner.request(job)

    def interrupt(self) -> None:
        self._runner.interrupt()

    def steer(self, text: str) -> None:
        """A message for the agent's next step."""
        self._bench.channel.emit(UserMessage(text=text, steering=True))

    def waive(self, rule_id: str, reason: str) -> None:
        """For the running request or the pending change, or else the next request."""
        if all(rule.id != rule_id for rule in self.rulebook.rules):
            raise UsageError(f"There is no rule {rule_id!r}.", "`delta rules` lists the ids.")
        if not reason.strip():
            raise UsageError("A waiver needs a reason.", f"Say why rule {rule_id} should not hold.")
        self._bench.channel.record(RuleWaived(rule_id=rule_id, reason=reason.strip()))
        self._gate.queue_agent_note(f"The user has waived rule {rule_id} for this change: {reason}")
        self._bench.channel.inform(f"Rule {rule_id} is waived for this change: {reason}")

    async def change(self) -> ChangeSet | None:
        """The pending change, or else the last one that was reviewed."""
        bench = self._bench
        if (change := await bench.pending.change()) and not change.empty:
            return change
        if self._showing_tree:
            return await WorkingTree(bench.workspace).change()
        if not bench.memory.ended:
            return None
        return await Tracker(
            bench.workspace, bench.memory.ended[-1].ledger, lambda _: None
        ).recorded()

    async def undo(self) -> None:
        bench = self._bench
        await self._runner.run_command(
            lambda: undo_last(bench.workspace, bench.channel, bench.pending)
        )

    async def compact(self) -> None:
        await self._runner.run_command(
            lambda: actions.compact(self._bench, self._gate, self._agent)
        )

    async def shell(self, command: str) -> None:
        await self._runner.run_command(lambda: actions.shell(self._bench, self._gate, command))

    async def suggest_checks(self) -> None:
        await self._runner.run_command(lambda: actions.suggest_checks(self._bench))

    def set_mode(self, mode: PermissionMode) -> None:
        self._bench.change_options(permissions=mode)

    def set_model(self, role: Literal["agent", "reviewer", "fast"], name: str) -> None:
        self._bench.change_options(**{_ROLE_OPTIONS[role]: name})

    def set_budget(self, usd: float | None) -> None:
        """None goes back to what the settings say."""
        self._bench.change_options(max_cost=usd)

    @property
    def busy(self) -> bool:
        return self._runner.busy

    @property
    def settings(self) -> Settings:
        return self._bench.settings

    @property
    def mode(self) -> PermissionMode:
        return self._bench.policy.mode

    @property
    def rulebook(self) -> Rulebook:
        return self._bench.project.rulebook

    @property
    def suite(self) -> CheckSuite:
        return self._bench.project.suite

    @property
    def saved_rules(self) -> SavedRules:
        return self._bench.policy.saved


def _journal_path(root: Path, options: Options, new_id: str | None) -> Path:
    if options.resume is not None:
        return history.find(root, options.resume)
    if options.continue_last:
        return history.latest(root)
    return journal.folder(root) / f"{new_id or journal.new_id()}.jsonl"
