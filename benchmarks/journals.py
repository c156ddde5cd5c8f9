"""Long conversations, made by repeating the journal of a real request."""

import asyncio
import json
import math
from pathlib import Path

from benchmarks import driving, replies
from benchmarks.lab import Lab
from delta_core.journal import history, journal

LAST_WORDS = "Nothing-is-left-to-do"
_SHOWN = ("user_message", "message", "tool_started", "plan", "reviewed", "result")


class Recording:
    """Two requests of many steps. The first sets a conversation up, and the second can repeat."""

    def __init__(self, lab: Lab, root: Path) -> None:
        self._root = root
        with lab.api() as api:
            api.thinking = False
            for fee in (3, 5):
                replies.script_task(api, replies.long_steps(lab.sizes.steps, fee))
                asyncio.run(driving.request(root, "Raise the fee.", continue_last=fee == 5))
        lines = history.latest(root).read_text().splitlines(keepends=True)
        kinds = [json.loads(line)["type"] for line in lines]
        second = max(n for n, kind in enumerate(kinds) if kind == "user_message")
        self._opening, self._request = "".join(lines[:second]), "".join(lines[second:])
        self._kinds = kinds[second:]

    def storing(self, entries: int) -> str:
        """The id of a conversation with about this many lines in its journal."""
        return self._repeated(entries / len(self._kinds))

    def showing(self, entries: int) -> str:
        """The id of one that shows about this many messages, calls, plans and reviews."""
        return self._repeated(entries / sum(kind in _SHOWN for kind in self._kinds))

    def _repeated(self, requests: float) -> str:
        path = journal.folder(self._root) / f"{journal.new_id()}.jsonl"
        with path.open("w") as file:
            file.write(self._opening)
            for number in range(1, math.ceil(requests)):
                file.write(self._request.replace("toolu_", f"toolu_{number}_"))
            file.write(json.dumps({"type": "message", "text": LAST_WORDS}) + "\n")
        return path.stem
