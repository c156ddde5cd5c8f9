"""Carries out what the user enters: a slash command, a `!` shell command or a message."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from difflib import get_close_matches
from functools import partial
from typing import Any

from delta_core.conversation.slash_commands import (
    ALIASES,
    COMMANDS,
    Command,
    CommandRegistry,
    parse_command,
)
from delta_core.errors import UsageError
from delta_tui.control.base_controller import Controller
from delta_tui.control.controller import ConversationController
from delta_tui.control.protocol import AppConversation
from delta_tui.terminal import preferences

AppHandler = Callable[[str], Coroutine[Any, Any, None]]
"""Carries out one of the app's own commands, given the rest of the line."""
_TYPO_LIKENESS = 0.7


class CommandRunner(ABC):
    """Finds a slash command by its name, and runs those that the screen carries out itself."""

    def __init__(self, registry: CommandRegistry, controller: Controller) -> None:
        self.registry = registry
        self._controller = controller
        self._app_handlers: dict[str, AppHandler] = {}

    @abstractmethod
    def submit(self, text: str) -> None:
        """Carry out a line from the prompt."""

    def add(self, command: Command, handler: AppHandler) -> None:
        """List a command last, and have `handler` carry it out."""
        self.registry.add(command)
        self._app_handlers[command.name] = handler

    def handle(self, name: str, handler: AppHandler) -> None:
        """Have `handler` carry out one of `COMMANDS`, which is listed last unless it is already."""
        if not self.registry.find(name):
            self.registry.add(next(command for command in COMMANDS if command.name == name))
        self._app_handlers[name] = handler

    def run(self, name: str, arguments: str = "") -> None:
        """Start a command. If there is none of that name, suggest the closest."""
        if command := self._find(name):
            self._start(command, arguments)
        else:
            self._controller.say(self._describe_unknown(name), "warning")

    def _find(self, name: str) -> Command | None:
        return self.registry.find(ALIASES.get(name, name))

    def _find_closest(self, name: str) -> str | None:
        """Return the command of which `name` may be a typo, or None if there is none."""
        names = [known.name for known in self.registry]
        return next(iter(get_close_matches(name, names, 1, _TYPO_LIKENESS)), None)

    def _describe_unknown(self, name: str) -> str:
        guess = f" Try /{near}." if (near := self._find_closest(name)) else ""
        return f"There is no /{name}.{guess} /help lists the commands."

    def _start(self, command: Command, arguments: str) -> None:
        self._controller.spawn(self._app_handlers[command.name](arguments))


class SlashCommands(CommandRunner):
    """Also runs the commands that every front end has, and passes on any other line."""

    _controller: ConversationController

    def submit(self, text: str) -> None:
        """Carry out a line from the prompt, and save it in the prompt history."""
        if parsed := parse_command(text):
            self._submit_command(text, *parsed)
        elif text.startswith("!") and (line := text[1:].strip()):
            self._controller.run(lambda conversation: conversation.shell(line), text)
        else:
            self._controller.send(text)
        self._controller.spawn(self._save_prompt(text))

    def _submit_command(self, text: str, name: str, arguments: str) -> None:
        if (command := self._find(name)) is None:
            self._controller.spawn(self._submit_unknown(text, name, arguments))
            return
        try:
            command.check_arguments(arguments)
        except UsageError as error:
            self._controller.say(str(error), "error")
        else:
            self._start(command, arguments)

    async def _submit_unknown(self, text: str, name: str, arguments: str) -> None:
        """Run a new file's command, point out a typo, or send a message such as `/tmp is full`."""
        conversation = await self._controller.get_conversation()
        self.registry.set_custom(await conversation.list_custom_commands())
        is_typo = self._find_closest(name) and len(arguments.split()) < 2
        if command := self._find(name):
            self._start(command, arguments)
        elif is_typo or (name.isalpha() and not arguments):
            advice = f"//{name} sends it as a message."
            self._controller.say(f"{self._describe_unknown(name)} {advice}", "warning")
        else:
            self._controller.send(text)

    def _start(self, command: Command, arguments: str) -> None:
        if command.name in self._app_handlers:
            super()._start(command, arguments)
        else:
            self._controller.spawn(self.run_shared(command.name, arguments))

    async def run_shared(self, name: str, arguments: str) -> None:
        """Run one of the commands that every front end has, at once or in its turn."""
        command = self.registry.find(name)
        assert command
        job = partial(self._carry_out, command, arguments)
        # A command that may set the agent to work must be a job, so that Esc can end it.
        if command.runs == "at_once" and (self._controller.activity or not command.steerable):
            await job(await self._controller.get_conversation())
            return
        if command.runs == "when_idle":
            await self._controller.require_idle()
        typed = f"/{command.name} {arguments}".strip() if command.custom else ""
        self._controller.run(job, typed, steerable=command.steerable)

    async def _carry_out(
        self, command: Command, arguments: str, conversation: AppConversation
    ) -> None:
        if isinstance(outcome := await command.run(conversation, arguments), str):
            self._controller.say(outcome)

    async def _save_prompt(self, text: str) -> None:
        root = (await self._controller.get_conversation()).root
        await asyncio.to_thread(preferences.save_prompt, root, text)
