"""Finds a slash command by its name, and starts it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from difflib import get_close_matches
from typing import Any

from delta_core.conversation.slash_commands import ALIASES, COMMANDS, Command, CommandRegistry
from delta_tui.control.base_controller import Controller

AppHandler = Callable[[str], Coroutine[Any, Any, None]]
"""Carries out one of the app's own commands, given the rest of the line."""
_TYPO_LIKENESS = 0.7


class CommandRunner(ABC):
    """Runs the commands that a screen carries out itself."""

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
