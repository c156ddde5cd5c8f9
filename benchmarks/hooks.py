"""How long another agent waits for Delta's hooks."""

import json
import os
import sys
from collections.abc import Iterator
from itertools import count
from statistics import median
from unittest.mock import patch

from benchmarks import projects
from benchmarks.figures import Figure
from benchmarks.lab import DELTA, Lab
from benchmarks.timing import medians, require, run, timed
from delta_core.conversation.journal import history


def measure_hooks(lab: Lab) -> Iterator[Figure]:
    """Time the hooks of a turn that changes nothing against the start of a bare Python."""
    files, numbers = lab.sizes.files // 10, count()
    root = projects.create_project(lab.folder / "project", modules=files, checks=projects.CHECKS)

    def fire(event: str, **fields: object) -> str:
        payload = {"session_id": "one", "cwd": str(root), "hook_event_name": event, **fields}
        return run(DELTA, "hook", "claude", stdin=json.dumps(payload))

    def prompt() -> None:
        answer = fire("UserPromptSubmit", prompt=f"Question {next(numbers)}")
        require("unreviewed" not in answer, answer)

    def fire_silently(event: str, **fields: object) -> None:
        answer = fire(event, **fields)
        require(not answer, answer)

    def command() -> None:
        call = {"tool_name": "Bash", "tool_use_id": f"toolu_{next(numbers)}"}
        fire_silently("PreToolUse", **call, tool_input={"command": "git status && pytest -q"})

    python = timed(lambda: run(sys.executable, "-c", "pass"))
    prompt_times, command_times = [], []

    def turn() -> float:
        """Takes a whole turn, and returns the time of its stop."""
        prompt_times.append(timed(prompt)())
        command_times.append(timed(command)())
        return timed(lambda: fire_silently("Stop", last_assistant_message="Done."))()

    # Without DELTA_HOME, as for most users, each hook also has to find the platform's folders.
    with patch.dict(os.environ, DELTA_HOME=""):
        empty, stop = medians(lab.sizes.rounds * 2, python, turn)
        [conversation] = history.list_conversations(root)
    require(conversation.status == "answered", f"the last turn is {conversation.status}")
    yield Figure("The hook before an ordinary command", median(command_times), empty, at_most=5)
    yield Figure(f"A stop with no change, in {files:,} files", stop, empty, at_most=15)
    yield Figure(f"The hook at a prompt, in {files:,} files", median(prompt_times), empty)
