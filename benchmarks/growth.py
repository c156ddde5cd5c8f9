"""How time, memory and stored state grow with the input and with use."""

import asyncio
import os
import shutil
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks import driving, projects, replies
from benchmarks.figures import Figure
from benchmarks.journals import Recording
from benchmarks.lab import DELTA, Lab
from benchmarks.timing import medians, require, run, timed
from delta_core.base.schema.tokens import Tokens
from delta_core.conversation import Conversation
from delta_core.conversation.journal import history
from delta_core.model.base import ModelRequest, Reply
from delta_core.review.audit.auditor import Auditor
from delta_core.review.audit.history import list_commits, require_repository
from delta_core.review.audit.tally import Tally
from delta_core.review.project import open_project
from delta_core.review.reviewers import open_verdict_store
from delta_core.settings import Options
from tests.support.replies import call, say
from tests.support.seen import Seen

_MODULES = 100
_USUAL_CHANGED_FILES = 10

Work = Callable[[], object]


class _InstantReviewer:
    """A model that approves at once, without a server."""

    async def complete(self, request: ModelRequest) -> Reply:
        seen = Seen(request.stage, {"messages": request.messages}, {})
        answer = replies.review_with_every_id(seen)
        return Reply([{"type": "text", "text": answer.text}], "end_turn", Tokens())

    async def close(self) -> None:
        return None


def _measure_peak_memory(work: Work) -> int:
    """Return the most bytes that Python had allocated at once while `work` ran."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure_scaling(lab: Lab) -> Iterator[Figure]:
    """Measure a review and a resume with ten times the input.

    Start-up and the model are left out, since they would hide any growth.
    """

    def prepare_review(rules: int, changed_files: int) -> Work:
        root = lab.folder / f"{rules}-{changed_files}"
        projects.create_project(root, rules=rules, checks=projects.CHECKS)
        projects.edit_modules(root, changed_files)
        return lambda: asyncio.run(driving.review(root, _InstantReviewer()))

    def compare(what: str, usual: Work, large: Work) -> Iterator[Figure]:
        times = medians(lab.sizes.long_rounds, timed(large), timed(usual))
        yield Figure(f"Ten times the {what}, time", times[0], times[1], at_most=12)
        peaks = _measure_peak_memory(large), _measure_peak_memory(usual)
        yield Figure(f"Ten times the {what}, memory", *peaks, "bytes", at_most=12)

    rules, files = projects.USUAL_RULES, _USUAL_CHANGED_FILES
    usual = prepare_review(rules, files)
    yield from compare("rules", usual, prepare_review(rules * 10, files))
    yield from compare("diff", usual, prepare_review(rules, files * 10))
    root = projects.create_project(lab.folder / "conversations")
    recording = Recording(lab, root)
    short = partial(_resume, root, recording.write_conversation(lab.sizes.entries // 10))
    long = partial(_resume, root, recording.write_conversation(lab.sizes.entries))
    yield from compare("journal", short, long)


def _resume(root: Path, conversation_id: str) -> None:
    async def open_and_close() -> None:
        options = Options(work_dir=root, resume=conversation_id)
        conversation = await Conversation.open(options, driving.CountingFrontend())
        await conversation.close()

    asyncio.run(open_and_close())


def measure_audit(lab: Lab) -> Iterator[Figure]:
    """Measure the memory of an audit, against one of a tenth of the commits."""
    many, few = lab.sizes.commits, lab.sizes.commits // 10
    root = projects.create_project(lab.folder / "history", modules=_MODULES, checks=projects.CHECKS)
    for number in range(many):
        module = number % _MODULES
        projects.write(root, projects.module_path(module), projects.module_text(module, number + 1))
        run("git", "commit", "-q", "-a", "-m", f"Change fee {number}", cwd=root)

    def measure(count: int) -> int:
        return _measure_peak_memory(lambda: asyncio.run(_audit(root, count)))

    measure(1)  # The first audit imports modules, which would swell the baseline.
    baseline = measure(few)
    title = f"Memory for an audit of {many} commits, against {few}"
    yield Figure(title, measure(many), baseline, "bytes", at_most=1.5)


async def _audit(root: Path, count: int) -> None:
    project = await open_project(Options(work_dir=root), None)
    commits = list_commits(require_repository(project.workspace), None, count)
    tally = Tally.start(project, count, checks_only=False)
    auditor = Auditor(project, _InstantReviewer(), open_verdict_store(project, fresh=True))
    await auditor.run(commits, tally, 1, lambda outcome: None)
    require(tally.count_statuses()["approved"] == count, "some commits were not approved")


def measure_stats(lab: Lab) -> Iterator[Figure]:
    """Time `delta stats` for many conversations of one fix each, against a single one."""
    count = lab.sizes.conversations

    def prepare(conversations: int) -> Work:
        root = projects.create_project(lab.folder / f"project-{conversations}")
        with lab.api() as api:
            replies.script_task(api, replies.fix_steps())
            asyncio.run(driving.request(root, replies.FIX_REQUEST))
        original = history.find_latest(root)
        for number in range(1, conversations):
            shutil.copy(original, original.with_stem(f"{original.stem}{number}"))
        require(len(history.list_conversations(root)) == conversations, "copies are not listed")
        return lambda: run(DELTA, "stats", cwd=root)

    many, one = medians(lab.sizes.long_rounds, timed(prepare(count)), timed(prepare(1)))
    yield Figure(f"delta stats for {count:,} conversations, against one", many, one)


def measure_state(lab: Lab) -> Iterator[Figure]:
    """Measure what Delta has stored after many small fixes, against the project's own files."""
    for per_conversation in (10, 1):
        root = projects.create_project(lab.folder / f"project-{per_conversation}")
        home = lab.folder / f"state-{per_conversation}"
        with patch.dict(os.environ, DELTA_HOME=str(home)):
            _make_fixes(lab, root, per_conversation)
        state = [home, *home.rglob("*")]
        project = [root / "AGENTS.md", *(root / "src").iterdir()]
        title = f"Stored after {lab.sizes.requests} fixes, {per_conversation} a conversation"
        yield Figure(f"{title}, bytes", _sum_sizes(state), _sum_sizes(project), "bytes", 5)
        yield Figure(f"{title}, blocks", _sum_blocks(state), _sum_blocks(project), "bytes", 5)


def _make_fixes(lab: Lab, root: Path, per_conversation: int) -> None:
    """Open Delta anew for each request, as `delta run` does, and check that all are kept."""
    with lab.api() as api:
        for number in range(lab.sizes.requests):
            continues = number % per_conversation > 0
            asyncio.run(driving.request(root, _script_fix(api, number), continue_last=continues))
    kept = [summary.requests for summary in history.list_conversations(root)]
    is_whole = sum(kept) == lab.sizes.requests and max(kept) <= per_conversation
    require(is_whole, f"the journals hold {kept} requests")


def _script_fix(api: Any, number: int) -> str:
    """Script the replies for one small fix, and return the request for it."""
    fee, module = divmod(number, _MODULES)
    path = projects.module_path(module)
    steps = [
        call("read_file", path=path),
        call("edit_file", path=path, old=f"+ {fee}  # fee {fee}.", new=f"+ 99  # fee {fee}."),
        call("session_exec", command=f"wc -l {path}"),
        say(f"I raised fee {fee} in `{path}`."),
    ]
    replies.script_task(api, steps)
    return f"Raise fee {fee} in {path}."


def _sum_sizes(paths: list[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.is_file())


def _sum_blocks(paths: list[Path]) -> int:
    return sum(path.stat().st_blocks * 512 for path in paths)
