"""A conversation that plays given events, for tests of what the app shows and how it is driven."""

import asyncio
from pathlib import Path
from types import SimpleNamespace

from delta_core.events import PermissionAsked, QuestionAsked, Result, UserMessage
from delta_core.settings import Settings
from delta_tui.control.launcher import OpenConversation
from tests.app import story


class StandIn:
    """An `AppConversation` that is also its own launcher.

    With no `Result` among the events, the request stays running.
    """

    demo = False
    id = "20260101-120000-aaaa"
    mode = "ask"
    has_requests = False

    def __init__(self, events=(), *, request="", past=(), no_access=None, setup=story.SETUP):
        self.events, self.request, self.past = list(events), request, list(past)
        self.no_access, self.setup = no_access, setup
        self.work_dir = self.root = Path(story.WORK_DIR)
        self.settings, self.rulebook, self.suite = Settings(), story.RULEBOOK, story.suite()
        saved = ["shell(pytest *)", "edit(src/**)"]
        self.saved_rules = SimpleNamespace(rules=saved, remove=saved.remove)
        self.sent, self.steered, self.answers, self.waived = [], [], [], []
        self.calls, self._turn = [], asyncio.Lock()
        self.busy = self.played = self.closed = False
        self.may_open, self.may_end = asyncio.Event(), asyncio.Event()
        self.may_open.set()
        self.may_end.set()

    async def open_first(self, frontend):
        await self.may_open.wait()
        self.frontend = frontend
        frontend.show(self.setup)
        return OpenConversation(self, self.no_access, request=self.request)

    async def send(self, text):
        async with self._turn:
            await self._send(text)

    async def _send(self, text):
        self.sent.append(text)
        self.busy, self._job = True, asyncio.create_task(self._play(text))
        try:
            await asyncio.wait([self._job])
            await self.may_end.wait()
        finally:
            self._job.cancel()
            self.busy = False
        if self._job.cancelled():
            self.frontend.show(Result(status="cancelled", summary="Interrupted"))

    async def _play(self, text):
        self.frontend.show(UserMessage(text=text))
        for event in self.events or [Result(status="answered")]:
            self.frontend.show(event)
            self.played = event is (self.events or [event])[-1]
            if isinstance(event, PermissionAsked):
                self.answers.append(await self.frontend.permit(event))
            elif isinstance(event, QuestionAsked):
                self.answers.append(await self.frontend.ask(event))
        if not isinstance(event, Result):
            await asyncio.Event().wait()

    def interrupt(self):
        self._job.cancel()

    def steer(self, text):
        self.steered.append(text)

    def waive(self, rule_id, reason):
        self.waived.append((rule_id, reason))

    async def defer(self, rule_ids=()):
        self.calls.append(("defer", rule_ids))

    async def set_precedent(self, rule_id, reason, files=()):
        self.waived.append((rule_id, f"never: {reason}"))

    async def set_level(self, rule_id, level, due):
        self.calls.append(("set_level", rule_id, level, due))

    async def save_finding(self, rule_id, why, *, violates):
        await self._take_turn("save_finding")

    def set_mode(self, mode, *, plan_approval=None):
        self.mode = mode
        if plan_approval is not None:
            self.settings.plan_approval = plan_approval
        changed = {"permissions": mode, "plan_approval": self.settings.plan_approval}
        self.frontend.show(self.setup.model_copy(update=changed))

    def set_model(self, role, name):
        self.calls.append(("set_model", role, name))

    def set_planning(self, planning):
        self.calls.append(("set_planning", planning))

    def set_budget(self, usd):
        self.calls.append(("set_budget", usd))

    async def review(self):
        await self._take_turn("review")

    async def retry(self):
        await self._take_turn("retry")

    async def undo(self):
        await self._take_turn("undo")

    async def redo(self):
        await self._take_turn("redo")

    async def compact(self):
        await self._take_turn("compact")

    async def suggest_checks(self):
        await self._take_turn("suggest_checks")

    async def draft_guidelines(self):
        await self._take_turn("draft_guidelines")

    async def list_custom_commands(self):
        return []

    async def describe_context(self):
        return "Context"

    async def describe_mcp_servers(self):
        return "MCP servers"

    async def export(self, path):
        return Path(path)

    async def shell(self, command):
        await self._take_turn("shell", command)

    async def _take_turn(self, *call):
        async with self._turn:
            self.calls.append(call)

    async def change(self):
        return story.CHANGE

    async def close(self):
        self.closed = True


def playing(events):
    return StandIn(events, request=story.REQUEST)
