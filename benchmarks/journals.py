"""Long conversations, made by repeating the journal of a real request."""

import asyncio
import json
import math
from pathlib import Path

from benchmarks import driving, replies
from benchmarks.lab import Lab
from delta_core.conversation.journal import history, journal

END_MARKER = "Nothing-is-left-to-do"
"""Ends every generated conversation, so that a benchmark can tell when all of it is on screen."""
FIRST_REQUEST = "Set the fee."
_VISIBLE_TYPES = ("user_message", "message", "tool_started", "plan", "reviewed", "result")


class Recording:
    """The journal of two long requests. The first opens a conversation, and the second repeats."""

    def __init__(self, lab: Lab, root: Path) -> None:
        self._root = root
        with lab.api() as api:
            api.thinking = False
            replies.script_task(api, replies.long_steps(lab.sizes.steps, fee=3))
            asyncio.run(driving.request(root, FIRST_REQUEST))
            replies.script_task(api, replies.long_steps(lab.sizes.steps, fee=5))
            asyncio.run(driving.request(root, "Raise the fee.", continue_last=True))
        lines = [line.decode() for line in journal.lines(history.find_latest(root))]
        types = [json.loads(line)["type"] for line in lines]
        second_start = types.index("user_message", types.index("user_message") + 1)
        self._opening = "".join(lines[:second_start])
        self._repeated = "".join(lines[second_start:])
        self._entries_per_request = sum(kind in _VISIBLE_TYPES for kind in types[second_start:])

    def write_conversation(self, entries: int) -> str:
        """Write a conversation with about this many entries on screen, and return its id."""
        path = journal.folder(self._root) / f"{journal.new_id()}.jsonl"
        with path.open("w") as file:
            file.write(self._opening)
            for number in range(1, math.ceil(entries / self._entries_per_request)):
                file.write(self._repeated.replace("toolu_", f"toolu_{number}_"))
            file.write(json.dumps({"type": "message", "text": END_MARKER}) + "\n")
        return path.stem
