"""One conversation, with a model that waits for the sequence to say what it does next."""

import asyncio
import itertools
import json
import re
from pathlib import Path
from typing import Any

from delta_core.conversation import Conversation
from delta_core.events import (
    Event,
    PermissionAsked,
    QuestionAnswered,
    QuestionAsked,
    Result,
    Tokens,
)
from delta_core.model.base import ModelRequest, Reply
from delta_core.settings import Options
from tests.faults.harness.interference.repository import MARKER

TIMEOUT_SECONDS = 120
_ADDED_LINE = re.compile(r"^[| \d]*\+.*", re.MULTILINE)
_FIXED_REPLIES = {
    "triage": '{"kind": "edits", "needs_plan": false}',
    "plan": "goal: Change the code\nsteps:\n  - title: Change it\n",
    "readiness": '{"state": "ready", "reason": "It is done."}',
}


class Agent:
    """The model and the front end of one conversation.

    The model holds its reply before each call of the agent's and before a work review, so
    that others can act in between.
    """

    def __init__(self, name: str, root: Path) -> None:
        self.name = name
        self.events: list[Event] = []
        self.judged: set[str] = set()
        """The markers that a passing review was shown as added lines."""
        self.passes = True
        """Whether the reviewer passes what it is shown."""
        self.undo_choice = "yes"
        self._root = root
        self._call_ids = itertools.count()
        self._conversation: Conversation | None = None
        self._resume: str | None = None
        self._request: asyncio.Task[Result] | None = None
        self._waiting: asyncio.Queue[str] = asyncio.Queue()
        self._replies: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._hold_review = False
        self.stage: str | None = None
        """The stage whose reply is being held. None means that no request is running."""
        self.has_untold_news = False
        """Whether Delta has had no chance yet to name its copies, as in a turn that was cut off."""

    async def call(self, tool: str, **arguments: str) -> None:
        """Make one tool call, in a new request if none is running."""
        await self.start_call(tool, **arguments)
        await self.wait()

    async def start_call(self, tool: str, **arguments: str) -> None:
        await self.reach_execution()
        call_id = f"toolu_{next(self._call_ids)}"
        self._replies.put_nowait(
            {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
        )

    async def reach_execution(self) -> None:
        """Go on until the agent can make a call."""
        if self.stage == "work-review":
            await self._reply()
        if self.stage is None:
            conversation = await self._open()
            self._request = asyncio.create_task(conversation.send("Change the code."))
            await self.wait()

    async def finish(self, *, passes: bool, hold_review: bool = False) -> None:
        """End the agent's turn, or let a held review go on."""
        if self.stage is None:
            await self.reach_execution()
        self.passes, self._hold_review = passes, hold_review
        await self._reply()

    async def interrupt(self) -> None:
        if self._conversation and self._request:
            self._conversation.interrupt()
            await self.wait()

    async def undo(self, choice: str) -> None:
        self.undo_choice = choice
        await (await self._open()).undo()

    async def redo(self) -> None:
        self.undo_choice = "yes"
        await (await self._open()).redo()

    async def quit(self) -> None:
        """Close the conversation. Its next use resumes it."""
        await self.interrupt()
        if self._conversation:
            await self._conversation.close()
            self._resume, self._conversation = self._conversation.id, None

    async def wait(self) -> None:
        """Wait until the model holds a reply again, or the request ends."""
        assert self._request
        waiting = asyncio.create_task(self._waiting.get())
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await asyncio.wait([waiting, self._request], return_when=asyncio.FIRST_COMPLETED)
        if waiting.done():
            self.stage = waiting.result()
        else:
            waiting.cancel()
            self._request.result()
            self.stage = self._request = None

    async def _reply(self) -> None:
        self._replies.put_nowait({"type": "text", "text": "Done."})
        await self.wait()

    async def _open(self) -> Conversation:
        if not self._conversation:
            options = Options(
                work_dir=self._root, permissions="auto", planning="auto", resume=self._resume
            )
            self._conversation = await Conversation.open(options, self, model=self)
        return self._conversation

    async def complete(self, request: ModelRequest) -> Reply:
        if request.stage == "execute":
            block = await self._hold(request.stage)
        elif request.stage in _FIXED_REPLIES:
            block = {"type": "text", "text": _FIXED_REPLIES[request.stage]}
        else:
            block = {"type": "text", "text": await self._review(request)}
        return Reply([block], "tool_use" if block["type"] == "tool_use" else "end_turn", Tokens())

    async def _hold(self, stage: str) -> dict[str, Any]:
        self._waiting.put_nowait(stage)
        return await self._replies.get()

    async def _review(self, request: ModelRequest) -> str:
        score = 5
        if request.stage == "work-review":
            if self._hold_review:
                self._hold_review = False
                await self._hold(request.stage)
            if self.passes:
                added = _ADDED_LINE.findall(_join_text(request))
                self.judged.update(MARKER.findall("\n".join(added)))
            else:
                score = 2
        verdict = {"ids": ["1.1"], "reason": "Judged.", "score": score, "fix": "Go on."}
        return json.dumps({"verdicts": [verdict]})

    async def close(self) -> None:
        """The model has no connection to close."""

    def show(self, event: Event) -> None:
        self.events.append(event)

    async def permit(self, request: PermissionAsked) -> None:
        return None

    async def ask(self, question: QuestionAsked) -> QuestionAnswered | None:
        if question.kind not in ("undo", "redo"):
            return None
        offered = any(choice.id == self.undo_choice for choice in question.choices)
        return QuestionAnswered(choice=self.undo_choice if offered else "yes")


def _join_text(request: ModelRequest) -> str:
    texts = [request.system]
    for message in request.messages:
        content = message["content"]
        texts += [content] if isinstance(content, str) else [b.get("text", "") for b in content]
    return "\n".join(texts)
