"""What can be typed in `delta tui --watch`, and what is said about the rest."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from typing import Any

from textual.app import App

from delta_core.conversation.slash_commands import (
    Command,
    CommandRegistry,
    parse_command,
    parse_precedent,
    split_ids,
)
from delta_core.errors import UsageError
from delta_tui.control.slash_commands import CommandRunner
from delta_tui.control.watch_controller import WatchController
from delta_tui.screens.view_commands import ViewCommands
from delta_tui.state import ViewState

_INSTEAD = {
    "undo": "Run `delta undo` in a shell.",
    "review": "Delta reviews when the agent stops. `delta review` in a shell does so now.",
    "resume": "/sessions lists the hooked sessions.",
}


class WatchCommands(CommandRunner):
    """The commands that open views, and the decisions that only the user may make."""

    def __init__(
        self,
        app: App[Any],
        registry: CommandRegistry,
        controller: WatchController,
        state: ViewState,
    ) -> None:
        super().__init__(registry, controller)
        self._app, self._watch, self._state = app, controller, state
        self.handle("later", self._defer)
        self.handle("waive", self._waive)
        never = "Save that this is never a violation of a rule"
        self.add(Command("never", never, "RULE [--files GLOB] REASON"), self._set_precedent)
        self.add(Command("override", "Let the agent publish the files as they are"), self._override)
        self.add(Command("sessions", "Pick a session, or an earlier one"), self._list_sessions)
        ViewCommands(app, controller, self, state).register()

    def submit(self, text: str) -> None:
        """Run a command that works while watching, and say what to do about any other line."""
        command = parse_command(text)
        if command is None:
            agent = self._watch.current.agent if self._watch.current else "your agent"
            advice = f"Type it in {agent}. ↑ brings it back, to copy."
            self._watch.say(f"Not sent: Delta only watches here. {advice}", "warning")
        elif not self.registry.find(name := command[0]) and (
            name in _INSTEAD or CommandRegistry().find(name)
        ):
            advice = _INSTEAD.get(name, "/help lists what does.")
            self._watch.say(f"/{name} doesn't work while watching. {advice}", "warning")
        else:
            self.run(*command)

    async def _waive(self, arguments: str) -> None:
        conversation = await self._watch.get_conversation()
        from delta_core.review.rules.lookup import parse_waiver

        rule_ids, reason = parse_waiver(conversation.rulebook, arguments)
        for rule_id in rule_ids:
            conversation.waive(rule_id, reason)

    async def _defer(self, arguments: str) -> None:
        follower = self._watch.require_session()
        from delta_core.hosts.hooks.decisions import defer

        self._watch.decide(follower, lambda session: defer(session, split_ids(arguments)))

    async def _set_precedent(self, arguments: str) -> None:
        rule_id, reason, files = parse_precedent(arguments)
        follower = self._watch.require_session()
        from delta_core.hosts.hooks.decisions import set_precedent

        self._watch.decide(follower, lambda session: set_precedent(session, rule_id, reason, files))

    async def _override(self, arguments: str) -> None:
        if arguments:
            raise UsageError("/override takes no arguments.", "To waive one rule, use /waive.")
        follower = self._watch.require_session()
        # Settings that are broken must not keep the user from this, so no project is read.
        from delta_core.hosts.hooks import decisions

        self._watch.decide(follower, decisions.override)

    async def _list_sessions(self, _: str) -> None:
        root = self._watch.require_session().session.root
        from delta_core.conversation.journal import history
        from delta_core.hosts.hooks.follower import name_agent
        from delta_tui.screens.resume import ResumeView

        agents = {session.conversation_id: name_agent(session) for session in self._watch.sessions}
        found = []
        for summary in await asyncio.to_thread(history.list_conversations, root):
            if summary.id in agents:
                found.append(replace(summary, title=f"{agents[summary.id]}: {summary.title}"))
        view = ResumeView(self._state, found, "Sessions", "hooked session")
        self._app.push_screen(view, self._pick)

    def _pick(self, conversation_id: str | None) -> None:
        if conversation_id:
            self._watch.pick(conversation_id)
