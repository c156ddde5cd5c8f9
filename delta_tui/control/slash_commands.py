"""Carries out what the user enters. Views are imported when they are first opened."""

from __future__ import annotations

import asyncio
from difflib import get_close_matches
from functools import partial
from typing import TYPE_CHECKING

from delta_core.base.text import format_dollars, parse_dollars
from delta_core.errors import UsageError
from delta_tui import commands
from delta_tui.commands import COMMANDS, MODES, ROLES
from delta_tui.terminal import preferences
from delta_tui.terminal.clipboard import copy

if TYPE_CHECKING:
    from delta_tui.screens.main import MainScreen
    from delta_tui.screens.view import View


class SlashCommands:
    """Each slash command is the method `_<name>`, which takes the rest of the line."""

    def __init__(self, screen: MainScreen) -> None:
        self._screen = screen
        self._session = screen.session
        self._say = screen.transcript.say

    def submit(self, text: str) -> None:
        if command := commands.parse(text):
            self.run(*command)
        elif text.startswith("!") and (line := text[1:].strip()):
            self._session.run(lambda conversation: conversation.shell(line), text)
        else:
            self._session.send(text)
        self._session.spawn(self._remember(text))

    def pick(self, name: str) -> None:
        """From a key or the palette, where no arguments can be given."""
        while self._screen.app.screen is not self._screen:
            self._screen.app.pop_screen()
        if COMMANDS[name].needs_arguments:
            self._screen.prompt.set_draft(f"/{name} {self._screen.prompt.draft}")
            self._screen.action_leave_pane()
        else:
            self.run(name)

    def run(self, name: str, arguments: str = "") -> None:
        name = {"exit": "quit", "clear": "new"}.get(name, name)
        if name in COMMANDS:
            self._session.spawn(getattr(self, f"_{name}")(arguments))
        else:
            guess = "".join(f" Try /{near}." for near in get_close_matches(name, COMMANDS, 1))
            self._say(f"There is no /{name}.{guess} /help lists the commands.", "warning")

    async def _remember(self, text: str) -> None:
        root = (await self._session.opened()).root
        await asyncio.to_thread(preferences.save_prompt, root, text)

    def _open(self, view: View) -> None:
        self._screen.app.push_screen(view)

    def _require_idle(self) -> None:
        if self._session.activity:
            raise UsageError("Delta is still working.", "Wait, or interrupt it with Esc.")

    async def _help(self, _: str) -> None:
        from delta_tui.screens.help import HelpView

        self._open(HelpView(self._screen))

    async def _new(self, _: str) -> None:
        await self._session.opened()
        self._require_idle()
        self._session.open(self._session.launcher.another)

    async def _demo(self, _: str) -> None:
        await self._session.opened()
        self._require_idle()
        self._session.open(self._session.launcher.scripted)

    async def _resume(self, wanted: str) -> None:
        conversation = await self._session.opened()
        from delta_core.journal import history
        from delta_tui.screens.resume import ResumeView

        self._require_idle()
        if self._screen.strip.scripted:
            raise UsageError("The demo has no earlier conversations.")
        if not wanted:
            found = await asyncio.to_thread(history.conversations, conversation.root)
            self._open(ResumeView(self._screen, found, conversation.id))
        elif wanted != conversation.id:
            self._session.open(partial(self._session.launcher.another, resume=wanted))

    async def _diff(self, rule_id: str) -> None:
        conversation = await self._session.opened()
        from delta_tui.screens.diff import DiffView

        if (change := await conversation.change()) is None or change.empty:
            self._say("There is no change to show yet.")
        else:
            self._open(DiffView(self._screen, conversation, change, rule_id))

    async def _rules(self, query: str) -> None:
        conversation = await self._session.opened()
        from delta_tui.screens.rules import RulesView

        self._open(RulesView(self._screen, conversation, query))

    async def _cost(self, _: str) -> None:
        from delta_tui.screens.cost import CostView

        self._open(CostView(self._screen))

    async def _permissions(self, mode: str) -> None:
        conversation = await self._session.opened()
        from delta_tui.screens.permissions import PermissionsView

        if not mode:
            self._open(PermissionsView(self._screen, conversation))
        elif mode in MODES:
            conversation.set_mode(mode)
            self._say(f"Permission mode: {mode}. {MODES[mode]}")
        else:
            raise UsageError(f"There is no mode {mode!r}.", f"Use one of: {', '.join(MODES)}.")

    async def _review(self, _: str) -> None:
        self._session.run(lambda conversation: conversation.review())

    async def _retry(self, _: str) -> None:
        self._session.run(lambda conversation: conversation.retry(), steerable=True)

    async def _undo(self, _: str) -> None:
        await self._session.opened()
        self._require_idle()
        self._session.run(lambda conversation: conversation.undo())

    async def _compact(self, _: str) -> None:
        self._session.run(lambda conversation: conversation.compact())

    async def _suggest(self, _: str) -> None:
        self._session.run(lambda conversation: conversation.suggest_checks())

    async def _waive(self, arguments: str) -> None:
        rule_id, _, reason = arguments.partition(" ")
        if not reason.strip():
            raise UsageError("A waiver needs a rule and a reason.", "Write /waive 2.1 why not.")
        (await self._session.opened()).waive(rule_id.removesuffix(":"), reason.strip())

    async def _model(self, arguments: str) -> None:
        conversation, words = await self._session.opened(), arguments.split()
        if len(words) == 1 and words[0] not in ROLES:
            words.insert(0, "agent")
        if len(words) == 2 and (role := next((r for r in ROLES if r == words[0]), None)):
            conversation.set_model(role, words[1])
        elif words:
            raise UsageError("Write /model NAME for the agent, or /model reviewer|fast NAME.")
        models = (f"{role} {getattr(conversation.settings.models, role)}" for role in ROLES)
        self._say(f"Models: {', '.join(models)}." + " /model ROLE NAME changes one." * (not words))

    async def _budget(self, amount: str) -> None:
        conversation = await self._session.opened()
        if amount:
            conversation.set_budget(None if amount == "off" else parse_dollars(amount))
        if (limit := conversation.settings.max_cost) is None:
            self._say("There is no budget. /budget 5 sets one of $5.")
        else:
            origin = ", from the settings" * (amount == "off")
            self._say(f"The budget is {format_dollars(limit)}{origin}.")

    async def _theme(self, name: str) -> None:
        app = self._screen.app
        if not name:
            app.search_themes()
        elif known := next((t for t in (name, f"delta-{name}") if t in app.available_themes), None):
            app.theme = known
        else:
            raise UsageError(f"There is no theme {name!r}.", "/theme alone lists them.")

    async def _copy(self, what: str) -> None:
        transcript = self._screen.transcript
        if text := transcript.last_command if what == "command" else transcript.last_reply:
            copy(self._screen.app, text)
        else:
            self._say("There is nothing to copy yet.")

    async def _quit(self, _: str) -> None:
        self._screen.app.exit()
