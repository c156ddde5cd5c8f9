"""The task list that a hooked agent keeps with its own tools, stored for whoever watches."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from delta_core.base.secrets import redact
from delta_core.base.storage import private_dir, report_write_errors
from delta_core.hosts.hooks.dialect import Payload, ToolCall, get_object, get_text, list_objects
from delta_core.hosts.hooks.spool import parse_rows

NAME = "tasks.jsonl"
_WHOLE_LIST_TOOLS = ("todowrite", "write_todos", "update_plan")
_State = Literal["in_progress", "done", "skipped"]
_STATES: dict[str, _State] = {
    "in_progress": "in_progress",
    "completed": "done",
    "cancelled": "skipped",
}
_LONGEST_TITLE = 300


class Task(NamedTuple):
    """One task. `state` is None if it has not been started."""

    title: str
    state: _State | None


def note_call(folder: Path, call: ToolCall) -> None:
    """Stores what a finished call did to the list, if anything."""
    tool, updates = call.tool.lower(), {}
    if tool in _WHOLE_LIST_TOOLS:
        for number, task in enumerate(list_objects(call.arguments, "todos", "plan")):
            updates[str(number)] = _read_update(task)
    elif tool in ("taskcreate", "taskupdate"):
        created = get_text(get_object(call.result, "task"), "id")
        updates[created or get_text(call.arguments, "taskId")] = _read_update(call.arguments)
    if not updates or call.failed or call.result.get("success") is False:
        return
    row = {"at": time.time(), "replaces": tool in _WHOLE_LIST_TOOLS, "updates": updates}
    path = private_dir(folder) / NAME
    with report_write_errors(path), path.open("a", encoding="ascii") as file:
        file.write(f"\n{json.dumps(row)}")


def _read_update(task: Payload) -> dict[str, str]:
    # An update of one task may hold only its long description.
    keys = ("subject",) if "taskId" in task else ("subject", "content", "step", "description")
    title = redact(get_text(task, *keys)).strip()[:_LONGEST_TITLE]
    update = {"title": title, "status": get_text(task, "status")}
    return {key: value for key, value in update.items() if value}


def read_tasks(folder: Path) -> tuple[list[Task], float]:
    """The tasks, and the Unix time at which they last changed."""
    rows: list[dict[str, Any]] = []
    with suppress(FileNotFoundError):
        rows = list(parse_rows((folder / NAME).read_bytes()))
    known: dict[str, dict[str, str]] = {}
    for row in rows:
        if row["replaces"]:
            known = {}
        for task_id, update in row["updates"].items():
            known[task_id] = known.get(task_id, {}) | update
    tasks = []
    for task in known.values():
        if "title" in task and task.get("status") != "deleted":
            tasks.append(Task(task["title"], _STATES.get(task.get("status", ""))))
    return tasks, rows[-1]["at"] if rows else 0.0
