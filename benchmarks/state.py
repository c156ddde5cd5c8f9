"""What Delta's state folder takes after many requests, against the project's own files."""

import asyncio
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks import driving, projects, replies
from benchmarks.figures import Figure
from benchmarks.lab import Lab
from benchmarks.timing import require
from delta_core.conversation.journal import cleaning, history
from tests.support.replies import call, say

_MODULES = 100


def measure_state(lab: Lab) -> Iterator[Figure]:
    """Measure the state after small fixes, in conversations of ten requests and of one."""
    for length in (10, 1):
        root = projects.create_project(lab.folder / f"project-{length}", modules=_MODULES)
        home = lab.folder / f"state-{length}"
        with patch.dict(os.environ, DELTA_HOME=str(home)):
            _make_requests(lab, root, length)
            parts = cleaning.measure_state(root)
        state = [home, *home.rglob("*")]
        project = [root / "AGENTS.md", *(root / "src").iterdir()]
        size = _sum_sizes(project)
        measure = f"State after {lab.sizes.requests} requests, {length} a conversation"
        yield Figure(measure, _sum_sizes(state), size, "bytes", at_most=5)
        yield from (
            Figure(f"  {name}", part, size, "bytes") for name, part in parts.items() if part
        )
        yield Figure(
            "The same, in disk blocks", _sum_blocks(state), _sum_blocks(project), "bytes", at_most=5
        )


def _make_requests(lab: Lab, root: Path, length: int) -> None:
    """Open Delta anew for each request, as `delta run` does, and check that all are still there."""
    with lab.api() as api:
        for number in range(lab.sizes.requests):
            request = _script_fix(api, number)
            asyncio.run(driving.request(root, request, continue_last=number % length > 0))
    kept = [summary.requests for summary in history.list_conversations(root)]
    require(sum(kept) == lab.sizes.requests and max(kept) <= length, f"the journals hold {kept}")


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
