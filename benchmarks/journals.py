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
            for fee, request in ((3, FIRST_REQUEST), (5, "Raise the fee.")):
                replies.script_task(api, replies.long_steps(lab.sizes.steps, fee))
                asyncio.run(driving.request(root, request, continue_last=fee == 5))
        lines = [line.decode() for line in journal.lines(history.find_latest(root))]
        kinds = [json.loads(line)["type"] for line in lines]
        second = max(n for n, kind in enumerate(kinds) if kind == "user_message")
        self._opening, self._request = "".join(lines[:second]), "".join(lines[second:])
        self._kinds = kinds[second:]

    def write_with_lines(self, entries: int) -> str:
        """Write a conversation with about this many journal lines, and return its id."""
        return self._write_journal(entries / len(self._kinds))

    def write_with_visible_entries(self, entries: int) -> str:
        """Write a conversation with about this many entries on screen, and return its id."""
        return self._write_journal(entries / sum(kind in _VISIBLE_TYPES for kind in self._kinds))

    def _write_journal(self, requests: float) -> str:
        path = journal.folder(self._root) / f"{journal.new_id()}.jsonl"
        with path.open("w") as file:
            file.write(self._opening)
            for number in range(1, math.ceil(requests)):
                file.write(self._request.replace("toolu_", f"toolu_{number}_"))
            file.write(json.dumps({"type": "message", "text": END_MARKER}) + "\n")
        return path.stem
