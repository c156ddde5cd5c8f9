"""How long another agent waits for Delta's hooks."""

import json
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks import projects
from benchmarks.figures import Figure
from benchmarks.lab import DELTA, Lab
from benchmarks.timing import require, run, time_bare_python
from tests.support.replies import verdicts
from tests.support.resident import connect_to_resident, wait_for

_PROMPT = "A prompt"
_READING_COMMAND = "a command that only reads"
_CHANGING_COMMAND = "a command that can change files"
_EXPANDING_COMMAND = "a command with a `$`"
_EMPTY_STOP = "A stop with no change"
_REVIEWED_STOP = "A reviewed stop"
_GOALS = {
    _PROMPT: 15,
    f"Before {_READING_COMMAND}": 5,
    f"Before {_EXPANDING_COMMAND}": 8,
    _EMPTY_STOP: 15,
    _REVIEWED_STOP: 50,
}


class HookedAgent:
    """Sends Claude Code's events for one session, and keeps the time that each kind took."""

    def __init__(self, root: Path) -> None:
        self.times: dict[str, list[float]] = defaultdict(list)
        self._root = root
        self._numbers = count()

    def start_session(self) -> None:
        self._fire("The start of a session", "SessionStart", source="startup")

    def end_session(self) -> None:
        self._fire("The end of a session", "SessionEnd", reason="other")

    def take_turns(self, path: str, edit: Callable[[], object]) -> None:
        """Take a turn that changes nothing, and one in which `edit` writes `path`."""
        self._send_prompt()
        self._run_command(_READING_COMMAND, "git status && ls")
        self._run_command(_CHANGING_COMMAND, "git status && pytest -q")
        self._run_command(_EXPANDING_COMMAND, 'pytest -q "$PWD/tests"')
        answer = self._fire(_EMPTY_STOP, "Stop", last_assistant_message="Done.")
        require(not answer, answer)

        self._send_prompt()
        self._call_tool("an edit", "Write", {"file_path": str(self._root / path)}, edit)
        answer = self._fire(_REVIEWED_STOP, "Stop", last_assistant_message="Done.")
        require("Approved" in answer, answer)

    def _send_prompt(self) -> None:
        answer = self._fire(_PROMPT, "UserPromptSubmit", prompt=f"Request {next(self._numbers)}")
        require("unreviewed" not in answer, answer)

    def _run_command(self, kind: str, command: str) -> None:
        self._call_tool(kind, "Bash", {"command": command}, lambda: None)

    def _call_tool(
        self, kind: str, tool: str, given: dict[str, str], effect: Callable[[], object]
    ) -> None:
        call = {
            "tool_name": tool,
            "tool_use_id": f"toolu_{next(self._numbers)}",
            "tool_input": given,
        }
        answer = self._fire(f"Before {kind}", "PreToolUse", **call)
        require(not answer, answer)
        effect()
        self._fire(f"After {kind}", "PostToolUse", **call)

    def _fire(self, kind: str, event: str, **fields: object) -> str:
        payload = {"session_id": "one", "cwd": str(self._root), "hook_event_name": event, **fields}
        began = time.perf_counter()
        answer = run(DELTA, "hook", "claude", stdin=json.dumps(payload))
        self.times[kind].append(time.perf_counter() - began)
        return answer


@contextmanager
def use_resident_process(root: Path) -> Iterator[None]:
    """Have hooks served by a resident process, which ends when the lab's folder is removed."""
    # Without DELTA_HOME, as for most users, each hook also has to find the platform's folders.
    with patch.dict(os.environ, DELTA_HOME="", DELTA_RESIDENT="1"):
        HookedAgent(root).end_session()
        wait_for(connect_to_resident).close()
        yield


def measure_hooks(lab: Lab) -> Iterator[Figure]:
    """Time each kind of hook, with the resident process running, against a bare Python's start."""
    files = lab.sizes.hooked_files
    root = projects.create_project(lab.folder / "project", modules=files, checks=projects.CHECKS)
    agent, path, revisions = HookedAgent(root), projects.module_path(0), count()
    python_times = []

    def edit() -> None:
        projects.write(root, path, f"{projects.module_text(0)}\nREVISION = {next(revisions)}\n")

    with use_resident_process(root), lab.api() as api:
        api.always("work-review", verdicts())
        agent.take_turns(path, edit)
        agent.times.clear()
        for _ in range(lab.sizes.rounds):
            python_times.append(time_bare_python())
            agent.take_turns(path, edit)
            python_times.append(time_bare_python())
    for kind, times in agent.times.items():
        title = f"{kind}, in {files:,} files"
        yield Figure(title, median(times), median(python_times), at_most=_GOALS.get(kind))
