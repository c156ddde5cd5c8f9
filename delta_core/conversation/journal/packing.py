"""Keeps a project's state small by compressing it. Nothing is deleted."""

import asyncio
from contextlib import closing, suppress
from pathlib import Path

from delta_core.base.tasks import run_uninterrupted
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.conversation.journal import history, journal
from delta_core.conversation.journal.journal import Journal
from delta_core.errors import DeltaError

# Packing rewrites a journal, so the open one waits until this much of it is plain.
_PLAIN_BYTES = 200_000
# The newest closed journals stay plain up to this size in all, since they are likely to go on.
_CLOSED_PLAIN_BYTES = 100_000
# A Delta that is quitting waits for the packing, so a large backlog takes several requests.
_MOST_BYTES = 20_000_000


class Packer:
    """Packs the snapshots, the open journal and those of closed conversations, where it pays."""

    def __init__(self, workspace: Workspace, own: Journal) -> None:
        self._workspace = workspace
        self._own = own
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        """Packs in a thread, unless that is still going on, so that no request waits for it."""
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(asyncio.to_thread(self._pack))

    async def close(self) -> None:
        """Waits for the packing, which must end before the journal is closed."""

        async def wait() -> None:
            if self._task:
                await self._task

        await run_uninterrupted(wait())

    def _pack(self) -> None:
        lock = journal.make_upkeep_lock(self._own.path.parent)
        # If another Delta is packing, or the disk is full, a later request tries again.
        with suppress(DeltaError, OSError), lock.acquire(timeout=0):
            if journal.measure_plain(self._own.path) > _PLAIN_BYTES:
                self._own.pack()
            plain = 0
            for path in history.list_journals(self._workspace.root):
                size = 0 if path == self._own.path else journal.measure_plain(path)
                if size and plain < _MOST_BYTES and plain + size > _CLOSED_PLAIN_BYTES:
                    _pack_closed(path)
                plain += size
            self._workspace.store.packs.pack()


def _pack_closed(path: Path) -> None:
    # A journal that is in use, or too new to read, stays as it is.
    with suppress(DeltaError), closing(Journal(path, None, upkeep=True)) as closed:
        closed.pack()
        # Even an empty folder takes a disk block.
        with suppress(OSError):
            journal.locate_logs(path).rmdir()
