"""What agents are doing and have done in one checkout, shared by all of its conversations."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from delta_core.base.storage import private_dir, report_write_errors, write_atomically
from delta_core.changes.snapshots.store import Store
from delta_core.changes.snapshots.trees import TreeEntry

_TRIM_ABOVE_BYTES = 256 * 2**10
_ROWS_KEPT = 600
_DAY_NS = 24 * 3600 * 10**9
_LONGEST_STEP_SECONDS = 3600


class LoggedEdit(NamedTuple):
    """One file's change in a step. `owner` identifies the pending change that recorded it."""

    at_ns: int
    owner: int
    path: str
    old: TreeEntry | None
    new: TreeEntry | None
    proof: Literal["edit tool", "command", "none"]
    """What shows that the agent wrote the new lines."""

    def is_stored(self, store: Store) -> bool:
        """Whether both versions are still there. `delta clean` may have deleted them."""
        oids = (side.oid for side in (self.old, self.new) if side)
        # `holds` is quick for a packed object, for which `has` starts git.
        return all(store.packs.holds(oid) or store.has(oid) for oid in oids)


class EditLog:
    """Lets a conversation tell other agents' edits, and earlier ones, from the user's.

    Losing it only makes Delta less sure, so a row that cannot be read is passed over.
    """

    def __init__(self, project: Path, *, read_only: bool = False) -> None:
        self.read_only = read_only
        self._file = project / "agent-edits-v1.jsonl"
        self._steps = project / "open-steps"

    def mark_step(self, owner: int, *, is_open: bool) -> None:
        """Tells other conversations whether this change's agent is in the middle of a step."""
        if self.read_only:
            return
        with report_write_errors(self._steps):
            if is_open:
                private_dir(self._steps)
                self.locate_step_mark(owner).touch(0o600)
            else:
                self.locate_step_mark(owner).unlink(missing_ok=True)

    def locate_step_mark(self, owner: int) -> Path:
        return self._steps / str(owner)

    def has_other_open_step(self, owner: int) -> bool:
        """Whether another conversation's agent is in a step. A crash leaves a mark that expires."""
        for mark in self._steps.glob("*"):
            with suppress(OSError):
                is_recent = time.time() - mark.stat().st_mtime < _LONGEST_STEP_SECONDS
                if is_recent and mark.name != str(owner):
                    return True
        return False

    def append(self, edits: Iterable[LoggedEdit]) -> None:
        if rows := _format_rows(edits):
            with self._lock(), self._file.open("ab") as stream:
                stream.write(rows)

    def read(self) -> list[LoggedEdit]:
        """Every edit, oldest first."""
        edits = []
        with suppress(OSError):
            for row in self._file.read_bytes().split(b"\n"):
                with suppress(ValueError, TypeError):
                    at_ns, owner, path, *sides, proof = json.loads(row)
                    old, new = (TreeEntry(*side) if side else None for side in sides)
                    edits.append(LoggedEdit(at_ns, owner, path, old, new, proof))
        return edits

    def trim(self) -> None:
        """Forgets old edits once the log is long."""
        with suppress(OSError):
            if self._file.stat().st_size > _TRIM_ABOVE_BYTES:
                with self._lock():
                    edits, cutoff = self.read(), time.time_ns() - _DAY_NS
                    recent = [edit for edit in edits[:-_ROWS_KEPT] if edit.at_ns > cutoff]
                    write_atomically(self._file, _format_rows(recent + edits[-_ROWS_KEPT:]))

    @contextmanager
    def _lock(self) -> Iterator[None]:
        from filelock import FileLock

        with report_write_errors(self._file), FileLock(self._file.with_suffix(".lock")):
            yield


def _format_rows(edits: Iterable[LoggedEdit]) -> bytes:
    # Each row starts a line, so that one which a crash cut short cannot spoil the next.
    return "".join(f"\n{json.dumps(edit, separators=(',', ':'))}" for edit in edits).encode()
