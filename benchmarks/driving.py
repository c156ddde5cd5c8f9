"""Runs requests and reviews in this process, with nobody at the terminal."""

import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.timing import require
from delta_core.changes.sources import WorkingTree
from delta_core.conversation import Conversation
from delta_core.events import Event, PermissionAsked, QuestionAsked, Spent, Usage
from delta_core.model.anthropic.api import ApiModel
from delta_core.model.base import Model
from delta_core.model.providers import connect, open_model
from delta_core.project import open_project
from delta_core.runtime.reviewers import review_existing_change
from delta_core.settings import Options


@dataclass(frozen=True)
class Run:
    seconds: float
    usage: Usage


class Nobody:
    def __init__(self) -> None:
        self.usage = Usage()

    def show(self, event: Event) -> None:
        if isinstance(event, Spent):
            self.usage.add(event)
        elif event.type == "tool_finished":
            require(event.state == "done", f"a scripted call failed: {event.output}")

    async def permit(self, request: PermissionAsked) -> None:
        return None

    async def ask(self, question: QuestionAsked) -> None:
        return None


async def warm_model() -> ApiModel:
    """With the SDK loaded, as it is once the app has been open for a few seconds."""
    model = connect(Nobody().show)
    await model.preload()
    return model


async def request(root: Path, text: str, *, continue_last: bool = False) -> Run:
    """From sending a request to `Approved`."""
    options = Options(work_dir=root, permissions="auto", continue_last=continue_last)
    conversation = await Conversation.open(options, Nobody(), model=await warm_model())
    try:
        began = time.perf_counter()
        result = await conversation.send(text)
        seconds = time.perf_counter() - began
    finally:
        await conversation.close()
    require(result.status == "approved", f"{result.summary}. {result.text}")
    return Run(seconds, result.usage)


async def review(root: Path, model: Model) -> Run:
    """Reads the rules and reviews the working tree, as `delta review` does."""
    nobody, began = Nobody(), time.perf_counter()
    project = await open_project(Options(work_dir=root), None)
    meter = open_model(project.settings, nobody.show, model=model)
    source = WorkingTree(project.workspace)
    report = await review_existing_change(project, meter, nobody.show, source, {}, fresh=True)
    seconds = time.perf_counter() - began
    await meter.close()
    require(report.status == "approved", f"{report.summary}. {report.notes}")
    return Run(seconds, nobody.usage)
