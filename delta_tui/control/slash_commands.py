"""Carries out what the user enters: a slash command, a `!` shell command or a message."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from difflib import get_close_matches
from functools import partial
from typing import Any

from delta_core.conversation.slash_commands import Command, CommandRegistry, parse_command
from delta_tui.control.controller import ConversationController
from delta_tui.control.protocol import AppConversation
from delta_tui.terminal import preferences

AppHandler = Callable[[str], Coroutine[Any, Any, None]]
"""Carries out one of the app's own commands, given the rest of the line."""
_ALIASES = {"exit": "quit", "clear": "new"}


class SlashCommands:
    """Runs the commands of a registry: the shared ones, and those that the app adds to it."""

    def __init__(self, registry: CommandRegistry, controller: ConversationController) -> None:
        self.registry = registry
        self._controller = controller
        self._app_handlers: dict[str, AppHandler] = {}

    def add(self, command: Command, handler: AppHandler, *, before: str | None = None) -> None:
        """Add a command that only the app has, listed before the one named or else last."""
        self.registry.add(command, before=before)
        self._app_handlers[command.name] = handler

    def intercept(self, name: str, handler: AppHandler) -> None:
        """Have a shared command go to `handler`, which can pass it on with `run_shared`."""
        self._app_handlers[name] = handler

    def submit(self, text: str) -> None:
        """Carry out a line from the prompt, and save it in the prompt history."""
        if command := parse_command(text):
            self.run(*command)
        elif text.startswith("!") and (line := text[1:].strip()):
            self._controller.run(lambda conversation: conversation.shell(line), text)
        else:
            self._controller.send(text)
        self._controller.spawn(self._save_prompt(text))

    def run(self, name: str, arguments: str = "") -> None:
        """Start a command. If there is none of that name, suggest the closest."""
        command = self.registry.find(_ALIASES.get(name, name))
        if command is None:
            names = [known.name for known in self.registry]
            guess = "".join(f" Try /{near}." for near in get_close_matches(name, names, 1))
            self._controller.say(
                f"There is no /{name}.{guess} /help lists the commands.", "warning"
            )
        elif handler := self._app_handlers.get(command.name):
            self._controller.spawn(handler(arguments))
        else:
            self._controller.spawn(self.run_shared(command.name, arguments))

    async def run_shared(self, name: str, arguments: str) -> None:
        """Run one of the commands that every front end has, at once or in its turn."""
        command = self.registry.find(name)
        assert command
        job = partial(self._carry_out, command, arguments)
        if command.runs == "at_once":
            await job(await self._controller.get_conversation())
            return
        if command.runs == "when_idle":
            await self._controller.require_idle()
        self._controller.run(job, steerable=command.steerable)

    async def _carry_out(
        self, command: Command, arguments: str, conversation: AppConversation
    ) -> None:
        if isinstance(outcome := await command.run(conversation, arguments), str):
            self._controller.say(outcome)

    async def _save_prompt(self, text: str) -> None:
        root = (await self._controller.get_conversation()).root
        await asyncio.to_thread(preferences.save_prompt, root, text)
