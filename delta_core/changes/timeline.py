"""One checkout's record of who changed what, which all of its conversations share.

A row is appended for each snapshot that found something new, and when a change is handed over or
ends, or a commit is held or passes. A snapshot is taken, sorted and appended under one lock, so
each one sees all that came before it. Readers go back from the end only as far as they need.
"""

import fcntl
import json
import mmap
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from delta_core.base.record import Record
from delta_core.base.storage import project_dir, report_write_errors, write_atomically
from delta_core.changes.tracker_state import OpenStep, TrackerState

FILE_NAME = "timeline-v1.jsonl"
HOUR_NS = 3600 * 10**9
_ROWS_BETWEEN_SUMMARIES = 30
_LONG_ROW_BYTES = 20_000
_MOST_BYTES = 4 * 2**20
_locks_held: set[tuple[int, Path]] = set()
"""Each timeline that a thread of this process has locked, with the id of that thread."""

Status = Literal["pending", "hooked", "left", "ended"]
"""What has become of a conversation's change.

- `pending`: another conversation may take it over once this one is closed.
- `hooked`: an agent with Delta's hooks is at work on it, although no process has it open.
- `left`: no conversation takes it over, but publishing still waits for it.
- `ended`: it passed, was undone, was empty or was handed over.
"""


class Edit(NamedTuple):
    """One file's change. Each side is a mode and an object id, or None where there is no file."""

    path: str
    old: tuple[str, str] | None
    new: tuple[str, str] | None
    proof: Literal["edit tool", "command", "none", "user"]
    """What shows that the agent made it. `user` is an edit that Delta made for the user."""


class OpenChange(Record):
    """A change that has not ended. `at_ns` is the time of its latest snapshot."""

    status: Status = "pending"
    at_ns: int
    state: TrackerState | None = None
    """The change's latest state, or None if only the conversation's journal has it."""

    @property
    def step_expiry_ns(self) -> int:
        """When the open steps lapse. An agent that is killed or interrupted reports no end."""
        hours = 1
        # A job may run all night, and a command may wait as long for the user's permission.
        if self.state:
            runs_programs = any(step.runs_programs for step in self.state.steps)
            if self.state.background or runs_programs:
                hours = 24
        return self.at_ns + hours * HOUR_NS

    def list_live_steps(self) -> list[OpenStep]:
        """The open steps, unless they have lapsed."""
        if self.state and time.time_ns() < self.step_expiry_ns:
            return self.state.steps
        return []


class Row(Record):
    """One line of the timeline. It has only the fields that it has news for."""

    at_ns: int = 0
    conversation: str = ""
    status: Status | None = None
    state: TrackerState | None = None
    edits: list[Edit] = []
    """What changed since the conversation's previous row, while its agent may have worked."""
    held: dict[str, str] = {}
    """Commits that may not be published yet, each with the id of its patch."""
    passed: dict[str, str] = {}
    """Commits that have passed review, each with the id of its patch."""
    visitor: str = ""
    """The root of another project, whose agent has come to work in this checkout."""
    summary: dict[str, OpenChange] | None = None
    """Every open change by its conversation, so that no reader has to look further back."""


class Timeline:
    """Reads and extends the timeline of the checkout at `root`. Every method blocks.

    A row that cannot be read, such as one that a crash cut short, is passed over.
    """

    def __init__(self, root: Path) -> None:
        self._project = project_dir(root)
        self._file = self._project / FILE_NAME
        if not self._file.exists():
            self._import_older_files()

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Keeps other writers out. Within one thread, these blocks may nest."""
        holding = threading.get_ident(), self._project
        if holding in _locks_held:
            yield
            return
        with report_write_errors(self._file):
            descriptor = os.open(self._project / "timeline.lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            _locks_held.add(holding)
            yield
        finally:
            _locks_held.discard(holding)
            os.close(descriptor)

    def append(self, row: Row) -> None:
        """Adds a row with the present time, and now and then a summary of the open changes."""
        with self.lock(), report_write_errors(self._file):
            row.at_ns = time.time_ns()
            changes, rows_read = self._read_open_changes()
            lines = _format(row)
            is_summarised = rows_read >= _ROWS_BETWEEN_SUMMARIES or len(lines) > _LONG_ROW_BYTES
            if is_summarised:
                _apply(row, changes)
                lines += _format(Row(at_ns=row.at_ns, summary=changes))
            self._write(lines)
            if is_summarised and self._file.stat().st_size > _MOST_BYTES:
                self._thin_older_half(changes)

    def set_status(self, conversation: str, status: Status) -> None:
        """Records what has become of a conversation's change, if it has one."""
        with self.lock():
            change = self.read_open_changes().get(conversation)
            if change and change.status != status:
                self.append(Row(conversation=conversation, status=status))

    def leave_visitor(self, root: Path) -> None:
        """Records that the agent of the project at `root` works here too.

        It takes no lock: the caller holds its own, and two projects may visit each other at once.
        """
        if root not in self.list_visitors():
            with report_write_errors(self._file):
                self._write(_format(Row(at_ns=time.time_ns(), visitor=str(root))))

    def list_visitors(self) -> list[Path]:
        """The roots of the other projects whose agents have worked here."""
        return [Path(row.visitor) for row in self.search("visitor") if row.visitor]

    def _write(self, lines: bytes) -> None:
        descriptor = os.open(self._file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        with open(descriptor, "wb") as stream:
            stream.write(lines)

    def read_open_changes(self) -> dict[str, OpenChange]:
        """The changes that have not ended, by the id of the conversation that has each."""
        return self._read_open_changes()[0]

    def read_since(self, at_ns: int) -> list[Row]:
        """The rows that are newer than `at_ns`, oldest first."""
        rows = []
        for row in self._read_backwards():
            if row.at_ns <= at_ns:
                break
            rows.append(row)
        return rows[::-1]

    def search(self, *texts: str, most: int | None = None) -> list[Row]:
        """The rows with one of `texts` as a whole key or value, oldest first.

        `most` keeps only so many of the newest rows for each text.
        """
        starts: set[int] = set()
        with self._map() as data:
            for text in texts:
                starts.update(islice(_find_lines(data, json.dumps(text).encode()), most))
            lines = [data[start : _find_line_end(data, start)] for start in sorted(starts)]
        return list(filter(None, map(_parse, lines)))

    def _read_open_changes(self) -> tuple[dict[str, OpenChange], int]:
        """The open changes, and how many rows follow the latest summary."""
        changes: dict[str, OpenChange] = {}
        rows = []
        for row in self._read_backwards():
            if row.summary is not None:
                changes = row.summary
                break
            rows.append(row)
        for row in reversed(rows):
            _apply(row, changes)
        if changes:
            # A row cannot be newer than its file, whatever the clock said then.
            written_ns = self._file.stat().st_mtime_ns + 10**9
            for change in changes.values():
                change.at_ns = min(change.at_ns, written_ns)
        return changes, len(rows)

    def _read_backwards(self) -> Iterator[Row]:
        with self._map() as data:
            end = len(data)
            while end > 0:
                start = max(0, data.rfind(b"\n", 0, end))
                if row := _parse(data[start:end]):
                    yield row
                end = start

    @contextmanager
    def _map(self) -> Iterator[mmap.mmap | bytes]:
        if not (self._file.exists() and self._file.stat().st_size):
            yield b""
            return
        with (
            self._file.open("rb") as stream,
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            yield data

    def _thin_older_half(self, changes: dict[str, OpenChange]) -> None:
        """Forgets old snapshots and passes, and the edits that none of the open `changes` needs.

        The open changes are in the summary at the end, and undo points are in the journals.
        """
        data = self._file.read_bytes()
        middle = data.rindex(b"\n", 0, len(data) // 2 + 1)
        beginnings = {change.state.began_ns for change in changes.values() if change.state}
        # A change whose agent may still be at work has yet to read what others did meanwhile.
        unread_since_ns = now_ns = time.time_ns()
        for change in changes.values():
            if change.step_expiry_ns > now_ns:
                unread_since_ns = min(unread_since_ns, change.at_ns)
        kept = [Row(held=list_held(self.search("held", "passed")))]
        for row in filter(None, map(_parse, data[:middle].split(b"\n"))):
            is_open = row.state and row.state.began_ns in beginnings
            if row.visitor or (row.edits and (is_open or row.at_ns > unread_since_ns)):
                kept.append(row)
        write_atomically(self._file, b"".join(map(_format, kept)) + data[middle:])

    def _import_older_files(self) -> None:
        """Starts the timeline from the marker files and the log of edits of releases before 0.3."""
        folder, log = self._project / "conversations", self._project / "agent-edits-v1.jsonl"
        marks = [*folder.glob("*.left"), *folder.glob("*.pending")]
        if not (marks or log.exists()):
            return
        with self.lock(), report_write_errors(self._file):
            if self._file.exists():
                return
            rows = [*_read_older_edits(log), *map(_read_older_mark, marks)]
            write_atomically(self._file, b"".join(map(_format, rows)))
            steps = self._project.glob("open-steps/*")
            for file in (*marks, *folder.glob("*.hooked"), *steps, log, log.with_suffix(".lock")):
                file.unlink(missing_ok=True)


def list_held(rows: list[Row]) -> dict[str, str]:
    """The commits that these rows leave on hold, each with the id of its patch."""
    held: dict[str, str] = {}
    for row in rows:
        held |= row.held
        for commit in row.passed:
            held.pop(commit, None)
        # A commit whose patch has passed elsewhere still waits, since its message has not.
        if not (passed_patches := set(row.passed.values())):
            continue
        for commit, patch in held.items():
            if patch in passed_patches:
                held[commit] = ""
    return held


def _apply(row: Row, changes: dict[str, OpenChange]) -> None:
    if row.status == "ended":
        changes.pop(row.conversation, None)
    elif row.status or row.state:
        change = changes.setdefault(row.conversation, OpenChange(at_ns=row.at_ns))
        change.status = row.status or change.status
        if row.state:
            change.state, change.at_ns = row.state, row.at_ns


def _format(row: Row) -> bytes:
    # Each row starts a line, so that one which a crash cut short cannot spoil the next.
    fields = row.model_dump(exclude_defaults=True)
    return b"\n" + json.dumps(fields, separators=(",", ":")).encode()


def _parse(line: bytes) -> Row | None:
    try:
        return Row.model_validate(json.loads(line))
    except ValueError:
        return None


def _find_lines(data: mmap.mmap | bytes, wanted: bytes) -> Iterator[int]:
    """Where each line with `wanted` starts, from the last to the first."""
    start = len(data)
    while (position := data.rfind(wanted, 0, start)) >= 0:
        start = data.rfind(b"\n", 0, position) + 1
        yield start


def _find_line_end(data: mmap.mmap | bytes, position: int) -> int:
    end = data.find(b"\n", position)
    return len(data) if end < 0 else end


def _read_older_edits(log: Path) -> list[Row]:
    if not log.exists():
        return []
    rows = []
    for line in log.read_bytes().split(b"\n"):
        with suppress(ValueError, TypeError):
            _time, _owner, *edit = json.loads(line)
            rows.append(Row(edits=[Edit(*edit)]))
    return rows


def _read_older_mark(mark: Path) -> Row:
    status: Status = "left" if mark.suffix == ".left" else "pending"
    if mark.with_suffix(".hooked").exists():
        status, mark = "hooked", mark.with_suffix(".hooked")
    return Row(at_ns=mark.stat().st_mtime_ns, conversation=mark.stem, status=status)
