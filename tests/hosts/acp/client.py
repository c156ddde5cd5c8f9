"""An editor made with the SDK's client, and the model replies that most requests need."""

import asyncio

from acp import schema

from tests.agent.outside.script import PLAN
from tests.support import user
from tests.support.replies import call, say

CLEAN = 'def bye():\n    """Says goodbye."""\n    return "bye"\n'
NOISY = 'def bye():\n    """Says goodbye."""\n    print("bye")\n'


class Client:
    """Picks `answers` in turn, then the first option. The answer "wait" never comes."""

    def __init__(self):
        self.updates, self.requests, self.answers = [], [], []
        self.changed = asyncio.Event()

    def on_connect(self, agent):
        self.agent = agent

    async def session_update(self, session_id, update, **_):
        self.updates.append((session_id, update))
        self.changed.set()

    async def request_permission(self, tool_call, options, **_):
        self.requests.append((tool_call, options))
        self.changed.set()
        answer = self.answers.pop(0) if self.answers else options[0].option_id
        if answer == "wait":
            await asyncio.Event().wait()
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=answer))

    async def new(self, repo, **fields):
        return (await self.agent.new_session(str(repo.path), **fields)).session_id

    async def send(self, session, *blocks):
        self.updates.clear()
        blocks = [schema.TextContentBlock(text=b) if isinstance(b, str) else b for b in blocks]
        return (await self.agent.prompt(session, blocks)).stop_reason

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                self.changed.clear()
                await self.changed.wait()

    def of(self, kind):
        return [update for _, update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))


def agreeable(api):
    user.agreeable(api)
    api.always("plan", say(f"My plan.\n{PLAN}"))
    api.always("execute", say("Finished."))


def write(content=CLEAN, path="bye.py"):
    return call("write_file", path=path, content=content)


def question(api, *replies):
    api.on("triage", user.READ_ONLY)
    api.on("answer", *replies)
