"""Runs requests and reviews in this process, with nobody at the terminal."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.timing import require
from delta_core.changes.sources import WorkingTree
from delta_core.conversation import Conversation
from delta_core.events import Event, PermissionAsked, QuestionAsked, Spent, Status, Usage
from delta_core.model.base import Model
from delta_core.model.opening import open_model
from delta_core.model.router import Router
from delta_core.review.project import open_project
from delta_core.review.reviewers import review_existing_change
from delta_core.settings import Options, Settings


@dataclass(frozen=True)
class Run:
    """What one request or review took. `requests` counts those to the model."""

    seconds: float
    usage: Usage
    requests: int


class CountingFrontend:
    """A front end that counts what is spent, and answers nothing."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.requests = 0
        self.executing = asyncio.Event()

    def show(self, event: Event) -> None:
        if isinstance(event, Spent):
            self.usage.add(event)
            self.requests += 1
        elif event.type == "stage" and event.stage == "execute":
            self.executing.set()
        elif event.type == "tool_finished":
            require(event.state == "done", f"a scripted call failed: {event.output}")

    async def permit(self, request: PermissionAsked) -> None:
        return None

    async def ask(self, question: QuestionAsked) -> None:
        return None


async def warm_model() -> Router:
    """Return a model whose SDK is loaded, as it is once the app has been open for a while."""
    model = Router(CountingFrontend().show)
    await model.open_adapter(Settings().models.agent)
    return model


@dataclass(frozen=True)
class User:
    """Sends requests in one conversation, and measures each."""

    conversation: Conversation
    frontend: CountingFrontend

    async def send(self, text: str, expected: Status = "approved") -> Run:
        """Send a request and measure it. Its result must have the `expected` status."""
        began, before = time.perf_counter(), self.frontend.requests
        result = await self.conversation.send(text)
        seconds = time.perf_counter() - began
        require(result.status == expected, f"{result.summary}. {result.text}")
        return Run(seconds, result.usage, self.frontend.requests - before)


@asynccontextmanager
async def open_conversation(root: Path, **options: Any) -> AsyncIterator[User]:
    """Open a conversation in which nothing asks. `options` are fields of `Options`."""
    frontend = CountingFrontend()
    chosen = Options(work_dir=root, permissions="auto", **options)
    conversation = await Conversation.open(chosen, frontend, model=await warm_model())
    try:
        yield User(conversation, frontend)
    finally:
        await conversation.close()


async def request(root: Path, text: str, **options: Any) -> Run:
    """Measure one request in a new conversation, from sending it to `Approved`."""
    async with open_conversation(root, **options) as user:
        return await user.send(text)


async def review(root: Path, model: Model) -> Run:
    """Read the rules and review the working tree, as `delta review` does."""
    frontend, began = CountingFrontend(), time.perf_counter()
    project = await open_project(Options(work_dir=root), None)
    meter = open_model(project.settings, frontend.show, model=model)
    source = WorkingTree(project.workspace)
    report = await review_existing_change(project, meter, frontend.show, source, {}, fresh=True)
    seconds = time.perf_counter() - began
    await meter.close()
    require(report.status == "approved", f"{report.summary}. {report.notes}")
    return Run(seconds, frontend.usage, frontend.requests)
