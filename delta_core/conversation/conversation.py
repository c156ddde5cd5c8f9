"""A conversation: the one thing that front ends drive."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Literal, Self

from delta_core.agent.base import Agent
from delta_core.agent.tools.mcp.servers import McpServers
from delta_core.base.prompts import prompt
from delta_core.base.schema.changes import ChangeSet
from delta_core.base.schema.rulebook import Due, Level, Rulebook
from delta_core.base.schema.tool_calls import Image
from delta_core.base.text import pluralize
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.sources import WorkingTree
from delta_core.changes.tracker import Tracker
from delta_core.conversation import actions
from delta_core.conversation.active_project import AUTO_NOT_KEPT, restore_options
from delta_core.conversation.attachments import read_mentioned_images
from delta_core.conversation.choose_agent import choose_agent
from delta_core.conversation.drafting import draft_guidelines
from delta_core.conversation.flow import pipeline
from delta_core.conversation.flow.request import RequestContext
from delta_core.conversation.gate.gate import Gate
from delta_core.conversation.journal import history, journal
from delta_core.conversation.journal.event_log import EventLog
from delta_core.conversation.journal.replay import Replay
from delta_core.conversation.owed import record_deferral, remind_agent
from delta_core.conversation.runner import Runner
from delta_core.conversation.runtime import Runtime
from delta_core.conversation.skills.library import SkillLibrary
from delta_core.conversation.slash_commands import Command, unescape_message
from delta_core.conversation.undo import Undoer
from delta_core.conversation.waivers import recall_waivers, record_waiver
from delta_core.events import Event, Result, UserMessage
from delta_core.frontend import Frontend
from delta_core.model.base import Model
from delta_core.review.checks.suite import CheckSuite
from delta_core.settings import Options, PermissionMode, Planning, Settings
from delta_core.shell.permissions.saved import SavedRules

_ROLE_OPTIONS = {"agent": "agent_model", "reviewer": "model", "fast": "fast_model"}


class Conversation:
    """One conversation with an agent in one project. It runs one request at a time."""

    def __init__(
        self,
        runtime: Runtime,
        gate: Gate,
        agent: Agent,
        servers: McpServers,
        skills: SkillLibrary,
        past: list[Event],
        resources: AsyncExitStack,
    ) -> None:
        self._runtime, self._gate, self._agent, self._resources = runtime, gate, agent, resources
        self._servers, self._skills = servers, skills
        self._runner = Runner(runtime)
        self._undoer = Undoer(runtime.workspace, runtime.log, runtime.pending)
        self._showing_tree = False
        """The last review was of the working tree, since no change was pending."""
        self.id = runtime.log.journal.id
        self.work_dir: Path = runtime.workspace.work_dir
        self.root: Path = runtime.workspace.root
        self.past = past
        """The events that a resumed conversation had before it was opened."""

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
        """Starts a conversation, or resumes the one that `options` names. The caller closes it.

        `model` stands in for the provider. `new_id` names a new conversation. `abridge` leaves the
        passing verdicts of older reviews out of `past`, which saves most of its memory.
        """
        workspace = await Workspace.open(options.work_dir)
        replay = Replay(abridge=abridge)
        stored = await asyncio.to_thread(
            lambda: journal.Journal(_locate_journal(workspace.root, options, new_id), replay.take)
        )
        async with AsyncExitStack() as resources:
            resources.callback(stored.close)
            log = EventLog(stored, replay.state, frontend)
            kept = replay.state.chosen
            options = restore_options(options, kept)
            runtime = await Runtime.open(options, workspace, log, model)
            resources.push_async_callback(runtime.close)
            await runtime.shells.check()
            gate = Gate(runtime)
            servers = McpServers(runtime.project.settings.mcp, workspace.work_dir, log.emit)
            skills = SkillLibrary(runtime.project, log)
            agent = await choose_agent(runtime, gate, servers, skills)
            resources.push_async_callback(agent.close)
            runtime.project.agent_name = agent.name
            runtime.project.announce()
            mode = runtime.project.policy.mode
            if kept.permissions == "auto" and not options.permissions and mode != "auto":
                log.inform(AUTO_NOT_KEPT)
            if damaged := stored.damaged:
                log.warn(f"Skipped {pluralize(damaged, 'unreadable line')} in {stored.path}.")
            if replay.events:
                gate.queue_agent_note(
                    "This conversation was resumed. Its earlier shell sessions are gone."
                )
            return cls(runtime, gate, agent, servers, skills, replay.events, resources.pop_all())

    async def close(self) -> None:
        """Interrupts what is running, and ends the shells and the agent."""
        await self._runner.drain()
        await self._resources.aclose()

    async def send(self, text: str, images: Sequence[Image] = ()) -> Result:
        """Carries out a request. Faults and interrupts come back as the result's status.

        `text` may call a custom command or a skill, as `/fix 12` does, and name images with `@`.
        """

        async def job() -> Result:
            self._showing_tree = False
            expanded = await self._skills.expand(text) or ""
            self._runtime.log.emit(UserMessage(text=unescape_message(text), expanded=expanded))
            await self._catch_up()
            attached = [*images, *await read_mentioned_images(self._runtime, self._gate, text)]
            return await pipeline.run(
                RequestContext(self._runtime, self._agent, self._gate, attached)
            )

        return await self._runner.request(job)

    async def retry(self) -> Result:
        """Goes on with the last request from where it stopped."""

        async def job() -> Result:
            state = self._runtime.state.request
            if not state.text or state.status in ("approved", "waived", "answered"):
                text = "There is no unfinished request to retry."
                return Result(status="answered", summary="Nothing to do", text=text)
            await self._catch_up()
            request = RequestContext(self._runtime, self._agent, self._gate, ())
            if state.task == "draft_guidelines":
                return await draft_guidelines(request)
            return await pipeline.resume(request)

        return await self._runner.request(job)

    async def review(self) -> Result:
        """Reviews the pending change once, or else the working tree, and revises nothing."""

        async def job() -> Result:
            await self._runtime.catch_up()
            self._showing_tree = self._runtime.pending.tracker is None
            return await actions.review(self._runtime)

        return await self._runner.request(job)

    def interrupt(self) -> None:
        """Cancels the running request, which then ends with the status `cancelled`."""
        self._runner.interrupt()

    def steer(self, text: str) -> None:
        """Adds a message to the running request. The agent gets it at its next step."""
        self._runtime.log.emit(UserMessage(text=unescape_message(text), steering=True))

    def waive(self, rule_id: str, reason: str) -> None:
        """Waives a rule for the running request or the pending change, or else the next request."""
        record_waiver(self._runtime.log, self.rulebook, rule_id, reason)

    async def defer(self, rule_ids: Sequence[str] = ()) -> Result | None:
        """Puts these rules off until publishing, or else those that fail.

        A request that had stopped at them goes on, and its result is returned. None means that
        there was none, or that it is still running.
        """
        runtime, is_running = self._runtime, self.busy
        if not is_running:
            await self._runner.run_in_turn(runtime.catch_up)
        record_deferral(runtime.log, self.rulebook, rule_ids)
        request = runtime.state.request
        if is_running:
            return None
        if request.status == "needs_input" and request.report and not request.reviews:
            return await self.retry()
        return await self.review() if runtime.state.change.failing else None

    async def set_precedent(self, rule_id: str, reason: str, files: Sequence[str] = ()) -> None:
        """Saves in `.delta.yaml` that something never violates a rule, and applies that now."""
        runtime = self._runtime
        has_work = self.busy or runtime.state.pinned is not None
        if not has_work:
            # A change that another conversation left is judged here next, so it is ruled on too.
            await self._runner.run_in_turn(runtime.catch_up)
        await runtime.project.set_precedent(rule_id, reason, files, has_work=has_work)

    async def set_level(self, rule_id: str, level: Level, due: Due = "turn") -> None:
        """Saves a rule's level in `.delta.yaml`, and applies it now."""
        if not self.busy:
            await self._runner.run_in_turn(self._runtime.catch_up)
        await self._runtime.project.set_level(rule_id, level, due)

    async def save_finding(self, rule_id: str, why: str, *, violates: bool) -> None:
        """Saves the rule's last finding as a case for `delta eval`, labelled by `violates`."""
        # Imported late, since it brings in the code of `delta eval`.
        from delta_core.conversation import findings

        await findings.save_finding(self._runtime, rule_id, why, violates=violates)

    async def change(self) -> ChangeSet | None:
        """Returns the pending change, or else the last reviewed one, or else None."""
        runtime = self._runtime
        if (change := await runtime.pending.change()) and not change.empty:
            return change
        if self._showing_tree:
            return await WorkingTree(runtime.workspace).change()
        if not runtime.state.ended:
            return None
        last = Tracker(runtime.workspace, runtime.state.ended[-1].tracker_state, lambda _: None)
        return await last.describe_recorded()

    async def undo(self) -> None:
        """Shows what undoing the newest request's work would do, and does it if the user agrees."""
        await self._runner.run_command(self._undoer.undo)

    async def redo(self) -> None:
        """Shows what the last undo took back, and brings it back if the user agrees."""
        await self._runner.run_command(self._undoer.redo)

    async def compact(self) -> None:
        """Replaces the agent's history with a summary."""
        await self._runner.run_command(
            lambda: actions.compact(self._runtime, self._gate, self._agent)
        )

    async def shell(self, command: str) -> None:
        """Runs a command of the user's own, and tells the agent what it printed."""
        await self._runner.run_command(lambda: actions.shell(self._runtime, self._gate, command))

    async def suggest_checks(self) -> None:
        """Drafts checks from the rules, and saves those that the user accepts."""
        await self._runner.run_command(lambda: actions.suggest_checks(self._runtime))

    async def draft_guidelines(self) -> Result:
        """Has the agent draft an AGENTS.md, and saves it if the user accepts it."""

        async def job() -> Result:
            asked = prompt("conversation/init")
            self._runtime.log.emit(
                UserMessage(text="/init", expanded=asked, task="draft_guidelines")
            )
            await self._catch_up()
            return await draft_guidelines(
                RequestContext(self._runtime, self._agent, self._gate, ())
            )

        return await self._runner.request(job)

    async def list_custom_commands(self) -> list[Command]:
        """Reads the custom commands and skills afresh, and returns those that the user can call."""
        await self._skills.reload()
        return self._skills.list_commands()

    async def describe_context(self) -> str:
        """Returns a table of what fills the agent's context window."""
        await self._skills.reload()
        return await actions.describe_context(self._runtime, self._gate, self._agent)

    async def describe_mcp_servers(self) -> str:
        """Returns the state and the tools of each MCP server."""
        return await actions.describe_servers(self._servers, self._agent)

    async def export(self, path: str) -> Path:
        """Saves the conversation as Markdown, at `path` or else in the state folder."""
        return await self._runner.run_in_turn(
            lambda: asyncio.to_thread(actions.export_conversation, self._runtime, path)
        )

    async def _catch_up(self) -> None:
        """Takes in what has changed since the last request: files, skills, debts and waivers."""
        await self._runtime.catch_up()
        await self._skills.reload()
        reminder = remind_agent(self._runtime.state)
        if reminder and reminder not in self._runtime.state.notes:
            self._gate.queue_agent_note(reminder)
        await recall_waivers(self._runtime.log, self._runtime.workspace, self.rulebook)

    def set_mode(self, mode: PermissionMode, *, plan_approval: bool | None = None) -> None:
        """Sets the permission mode. With None, plan approval stays as it is."""
        approval = {} if plan_approval is None else {"plan_approval": plan_approval}
        self._runtime.project.change_options(permissions=mode, **approval)

    def set_model(self, role: Literal["agent", "reviewer", "fast"], name: str) -> None:
        """Has the named model fill a role from the next model request on."""
        self._runtime.project.change_options(**{_ROLE_OPTIONS[role]: name})

    def set_planning(self, planning: Planning) -> None:
        """Sets whether every change gets a plan, or only larger ones."""
        self._runtime.project.change_options(planning=planning)

    def set_budget(self, usd: float | None) -> None:
        """Sets the spending limit. None goes back to what the settings say."""
        self._runtime.project.change_options(max_cost=usd)

    @property
    def has_requests(self) -> bool:
        return self._runtime.state.request.number > 0

    @property
    def busy(self) -> bool:
        return self._runner.busy

    @property
    def settings(self) -> Settings:
        return self._runtime.project.settings

    @property
    def mode(self) -> PermissionMode:
        return self._runtime.project.policy.mode

    @property
    def rulebook(self) -> Rulebook:
        return self._runtime.project.rulebook

    @property
    def suite(self) -> CheckSuite:
        return self._runtime.project.suite

    @property
    def saved_rules(self) -> SavedRules:
        return self._runtime.project.policy.saved


def _locate_journal(root: Path, options: Options, new_id: str | None) -> Path:
    if options.resume is not None:
        return history.find(root, options.resume)
    if options.continue_last:
        return history.find_latest(root)
    return journal.folder(root) / f"{new_id or journal.new_id()}.jsonl"
