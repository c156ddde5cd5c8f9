"""Ten times the input. Start-up and the model are left out, since they would hide any growth."""

import asyncio
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import driving, projects, replies
from benchmarks.figures import Figure
from benchmarks.journals import Recording
from benchmarks.lab import Lab
from benchmarks.timing import medians, timed
from delta_core.base.schema.tokens import Tokens
from delta_core.conversation import Conversation
from delta_core.model.base import ModelRequest, Reply
from delta_core.settings import Options
from tests.support.seen import Seen

_USUAL_FILES = 10


class InstantReviewer:
    """A model that approves at once, without a server."""

    async def complete(self, request: ModelRequest) -> Reply:
        answer = replies.review_in_groups(Seen(request.stage, {"messages": request.messages}, {}))
        return Reply([{"type": "text", "text": answer.text}], "end_turn", Tokens())

    async def close(self) -> None:
        return None


def scaling(lab: Lab) -> Iterator[Figure]:
    def review(rules: int, files: int) -> Callable[[], object]:
        root = lab.folder / f"{rules}-{files}"
        projects.edit_modules(
            projects.create_project(root, rules=rules, checks=projects.CHECKS), files
        )
        return lambda: asyncio.run(driving.review(root, InstantReviewer()))

    usual = review(projects.USUAL_RULES, _USUAL_FILES)
    yield from _compared(lab, "rules", usual, review(projects.USUAL_RULES * 10, _USUAL_FILES))
    yield from _compared(lab, "diff", usual, review(projects.USUAL_RULES, _USUAL_FILES * 10))
    root = projects.create_project(lab.folder / "talk")
    recording, entries = Recording(lab, root), lab.sizes.entries
    short, long = (
        partial(_resume, root, recording.write_with_visible_entries(n))
        for n in (entries // 10, entries)
    )
    yield from _compared(lab, "journal", short, long)


def _resume(root: Path, conversation_id: str) -> None:
    async def resume() -> None:
        options = Options(work_dir=root, resume=conversation_id)
        await (await Conversation.open(options, driving.Nobody())).close()

    asyncio.run(resume())


def _compared(
    lab: Lab, what: str, usual: Callable[[], object], large: Callable[[], object]
) -> Iterator[Figure]:
    before, after = medians(lab.sizes.rounds, timed(usual), timed(large))
    yield Figure(f"Ten times the {what}, time", after, before, at_most=12)
    yield Figure(
        f"Ten times the {what}, memory",
        measure_peak(large),
        measure_peak(usual),
        "bytes",
        at_most=12,
    )


def measure_peak(work: Callable[[], object]) -> int:
    """The most bytes that Python had allocated at once while `work` ran."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
