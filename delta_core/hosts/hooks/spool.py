"""The tool calls that hooks have recorded, and that the journal has not taken in yet."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from delta_core.base.secrets import redact
from delta_core.base.storage import private_dir, report_write_errors
from delta_core.hosts.hooks.dialect import HookEvent

NAME = "spool.jsonl"
_OUTPUT_KEPT = 4_000
_REPEAT_SECONDS = 1.0
"""Two calls without ids that are alike and this close in time are one hook that fired twice."""

Json = dict[str, Any]


def append(folder: Path, event: HookEvent, refusal: str = "") -> None:
    """Records that a call starts or has ended. `refusal` is why Delta did not let it start."""
    call = event.call
    cwd = os.path.join(event.cwd, call.cwd).rstrip("/") or "/"
    state = ""
    if refusal:
        state = "refused"
    elif event.moment == "after":
        state = "failed" if call.failed or call.exit_code else "done"
    row = {
        "at": round(time.time(), 3),
        "id": call.id,
        "command": redact(call.command or call.tool),
        "paths": event.list_edited(),
        "cwd": cwd,
        "state": state,
        "output": redact(refusal or call.output)[-_OUTPUT_KEPT:],
        "exit_code": call.exit_code if event.moment == "after" else None,
    }
    # Each row starts a line, so that one which a crash cut short cannot spoil the next.
    with _open_locked(folder) as file:
        file.write(f"\n{json.dumps(row)}".encode())


def read_events(folder: Path) -> list[Json]:
    """The calls as the JSON of `ToolStarted` and `ToolFinished` events. It takes no lock."""
    try:
        return _make_events((folder / NAME).read_bytes())
    except FileNotFoundError:
        return []


@contextmanager
def drain(folder: Path) -> Iterator[list[Json]]:
    """Yields the events, and empties the spool unless the block fails. Hooks wait meanwhile."""
    with _open_locked(folder) as file:
        file.seek(0)
        yield _make_events(file.read())
        file.truncate(0)


def close_unfinished(events: list[Json]) -> list[Json]:
    """Returns the events with an end for each call whose end the agent did not report."""
    ended = {event["call_id"] for event in events if event["type"] == "tool_finished"}
    ends = []
    for event in events:
        if event["call_id"] not in ended:
            end = {"at": event["at"], "call_id": event["call_id"], "state": "interrupted"}
            ends.append({"type": "tool_finished", **end})
    return events + ends


@contextmanager
def _open_locked(folder: Path) -> Iterator[BinaryIO]:
    path = private_dir(folder) / NAME
    with (
        report_write_errors(path),
        open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "r+b") as file,
    ):
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


def _make_events(data: bytes) -> list[Json]:
    """Pairs each end with its start, by id or else by content, and drops rows that are repeats."""
    events: list[Json] = []
    running: dict[object, Json] = {}
    last_seen: dict[object, float] = {}
    for number, row in enumerate(parse_rows(data)):
        call = row["id"] or (row["command"], *row["paths"])
        report = (call, row["state"], row["exit_code"])
        earlier = last_seen.get(report)
        if earlier and (row["id"] or row["at"] - earlier < _REPEAT_SECONDS):
            continue
        last_seen[report] = row["at"]
        started = running.pop(call, None) if row["state"] else None
        if not started:
            started = _make_start(row, f"hook_{row['at']:.3f}_{number}")
            events.append(started)
        if row["state"]:
            ending = {key: row[key] for key in ("at", "state", "output", "exit_code")}
            duration = {"duration_ms": round((row["at"] - started["at"]) * 1000)}
            events.append(
                {"type": "tool_finished", "call_id": started["call_id"], **ending, **duration}
            )
        else:
            running[call] = started
    return events


def parse_rows(data: bytes) -> Iterator[Json]:
    """Yields the JSON on each line, and skips any line that a crash cut short."""
    for line in data.split(b"\n"):
        with suppress(ValueError):
            yield json.loads(line)


def _make_start(row: Json, call_id: str) -> Json:
    if command := row["command"]:
        action = {"tool": "shell", "kind": "execute", "title": command, "command": command}
    else:
        names = ", ".join(os.path.relpath(path, row["cwd"]) for path in row["paths"])
        action = {"tool": "edit", "kind": "edit", "title": f"Edit {names}", "paths": row["paths"]}
    action["cwd"] = row["cwd"]
    return {"type": "tool_started", "at": row["at"], "call_id": call_id, "action": action}
