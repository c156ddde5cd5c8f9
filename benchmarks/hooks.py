"""How long another agent waits for Delta's hooks."""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks import projects
from benchmarks.figures import Figure
from benchmarks.lab import DELTA, Lab
from benchmarks.timing import require, run, timed
from tests.support.replies import verdicts
from tests.support.resident import connect_to_resident, wait_for

_PROMPT = "A prompt"
_PLAIN_COMMAND = "Before an ordinary command"
_EXPANDING_COMMAND = "Before a command with a `$`"
_EMPTY_STOP = "A stop with no change"
_REVIEWED_STOP = "A reviewed stop"
_GOALS = {
    _PROMPT: 15,
    _PLAIN_COMMAND: 5,
    _EXPANDING_COMMAND: 8,
    _EMPTY_STOP: 15,
    _REVIEWED_STOP: 50,
}


class HookedAgent:
    """Sends Claude Code's events for one session, and keeps the time that each kind took."""

    def __init__(self, root: Path) -> None:
        self.times: dict[str, list[float]] = defaultdict(list)
        self._root = root
        self._numbers = count()

    def take_turns(self) -> None:
        """Takes a turn that changes nothing, and one whose edit is approved."""
        self._send_prompt()
        self._run_command(_PLAIN_COMMAND, "git status && pytest -q")
        self._run_command(_EXPANDING_COMMAND, 'pytest -q "$PWD/tests"')
        answer = self._fire(_EMPTY_STOP, "Stop", last_assistant_message="Done.")
        require(not answer, answer)

        self._send_prompt()
        self._edit_file()
        answer = self._fire(_REVIEWED_STOP, "Stop", last_assistant_message="Done.")
        require("Approved" in answer, answer)

    def _send_prompt(self) -> None:
        answer = self._fire(_PROMPT, "UserPromptSubmit", prompt=f"Request {next(self._numbers)}")
        require("unreviewed" not in answer, answer)

    def _run_command(self, kind: str, command: str) -> None:
        call = {"tool_name": "Bash", "tool_use_id": f"toolu_{next(self._numbers)}"}
        answer = self._fire(kind, "PreToolUse", **call, tool_input={"command": command})
        require(not answer, answer)

    def _edit_file(self) -> None:
        number, path = next(self._numbers), self._root / projects.module_path(0)
        path.write_text(f"{projects.module_text(0)}\nREVISION = {number}\n")
        call = {"tool_name": "Write", "tool_use_id": f"toolu_{number}"}
        self._fire("After an edit", "PostToolUse", **call, tool_input={"file_path": str(path)})

    def _fire(self, kind: str, event: str, **fields: object) -> str:
        payload = {"session_id": "one", "cwd": str(self._root), "hook_event_name": event, **fields}
        answers = []
        fire = timed(
            lambda: answers.append(run(DELTA, "hook", "claude", stdin=json.dumps(payload)))
        )
        self.times[kind].append(fire())
        return answers[0]


def measure_hooks(lab: Lab) -> Iterator[Figure]:
    """Time each kind of hook, with the resident process running, against a bare Python's start."""
    files = lab.sizes.files * 3 // 50
    root = projects.create_project(lab.folder / "project", modules=files, checks=projects.CHECKS)
    agent, python = HookedAgent(root), timed(lambda: run(sys.executable, "-c", "pass"))
    python_times = []
    # Without DELTA_HOME, as for most users, each hook also has to find the platform's folders.
    # The resident process ends when the lab's folder is removed.
    with patch.dict(os.environ, DELTA_HOME="", DELTA_RESIDENT="1"), lab.api() as api:
        api.always("work-review", verdicts())
        agent.take_turns()
        wait_for(connect_to_resident).close()
        agent.times.clear()
        for _ in range(lab.sizes.rounds):
            python_times.append(python())
            agent.take_turns()
            python_times.append(python())
    for kind, goal in _GOALS.items():
        title = f"{kind}, in {files:,} files"
        yield Figure(title, median(agent.times[kind]), median(python_times), at_most=goal)
