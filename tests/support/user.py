"""A scripted person at a front end, and the replies that most requests share."""

import asyncio
from collections import deque

from delta_core.events import PermissionAnswered, QuestionAnswered
from tests.support.replies import call, data, say, verdicts

PLAN = "```yaml\ngoal: Add a farewell\nsteps:\n  - title: Write bye.py\n```"
READ_ONLY = data({"kind": "read_only"})
DONE = say("Done.")


def write(path="bye.py", content="BYE = 1\n"):
    return call("write_file", path=path, content=content)


def run(command, **more):
    return call("session_exec", command=command, **more)


def readiness(state, reason="Because."):
    return data({"state": state, "reason": reason})


def agreeable(api):
    """Every stage but the agent's own work goes well, unless a test queues something else."""
    api.always("triage", data({"kind": "edits"}))
    api.always("plan", say(PLAN))
    api.always("plan-review", verdicts())
    api.always("readiness", readiness("ready"))
    api.always("work-review", verdicts())
    return api


def rejection(scores, **fields):
    """A first pass and a second look that agree."""
    return verdicts(scores, **fields), verdicts(scores, **fields)


class User:
    """Answers from its queues, and is absent once they are empty."""

    def __init__(self):
        self.events = []
        self.permissions = deque()
        self.answers = deque()

    def will_permit(self, *choices):
        self.permissions.extend(choices)

    def will_answer(self, *answers):
        """Each is a typed text, or a pair of a choice's id and a text."""
        self.answers.extend(answers)

    def show(self, event):
        self.events.append(event)

    async def permit(self, request):
        if not self.permissions:
            return None
        choice = self.permissions.popleft()
        choice, _, reason = (choice() if callable(choice) else choice).partition(":")
        return PermissionAnswered(call_id=request.call_id, choice=choice, reason=reason)

    async def ask(self, question):
        if not self.answers:
            return None
        answer = self.answers.popleft()
        choice, text = (None, answer) if isinstance(answer, str) else answer
        offered = [c.id for c in question.choices] or [None]
        assert choice in offered + [c.id for c in question.shortcuts]
        return QuestionAnswered(choice=choice, text=text)

    def saw(self, kind):
        return [event for event in self.events if event.type == kind]

    @property
    def notices(self):
        return "\n".join(event.text for event in self.saw("notice"))

    @property
    def stages(self):
        return [event.stage for event in self.saw("stage")]

    async def until(self, kind, count=1):
        async with asyncio.timeout(60):
            while len(self.saw(kind)) < count:
                await asyncio.sleep(0.005)
