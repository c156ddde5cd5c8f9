"""Ends a turn that changed nothing, without loading the pipeline or running git."""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from delta_core.base.secrets import redact
from delta_core.base.storage import report_write_errors
from delta_core.hosts.hooks import spool
from delta_core.hosts.hooks.session import Session, try_lock

NOTHING_CHANGED = "Answered: nothing changed"
_SECOND_NS = 10**9
# Reading commands write these, and no change shows in them alone.
_GIT_CACHES = frozenset(("objects", "index", "FETCH_HEAD", "lfs"))


def stamp_files(watched: dict[str, Any]) -> str:
    """A digest of the names, sizes and times of the files in `watched`.

    It differs from any earlier one if a file was written, and from all others if it can't tell.
    `folders` are walked, except for the folders in `skipped`, and `files` are looked at one by one.
    """
    rows, recent = [], time.time_ns() - 2 * _SECOND_NS
    skipped = set(watched["skipped"])
    found = [path for folder in watched["folders"] for path in _walk(folder, skipped)]
    for path in found + watched["files"]:
        with suppress(OSError):
            status = os.lstat(path)
            changed = status.st_ctime_ns
            rows.append(f"{path}\0{status.st_size} {status.st_mtime_ns} {changed} {status.st_ino}")
            # A file system that keeps whole seconds would not show another write this soon.
            if changed > recent and changed % _SECOND_NS == 0:
                rows.append(os.urandom(8).hex())
    return hashlib.sha256("\0".join(rows).encode(errors="surrogatepass")).hexdigest()


def _walk(top: str, skipped: set[str]) -> Iterator[str]:
    folders = [top]
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name in _GIT_CACHES and _is_git_folder(folder):
                    continue
                if not entry.is_dir(follow_symlinks=False):
                    yield entry.path
                elif entry.path not in skipped:
                    folders.append(entry.path)


def _is_git_folder(folder: str) -> bool:
    """Goes by content, since a project may itself lie in a folder such as `shop.git`."""
    has_refs = os.path.isdir(f"{folder}/refs") or os.path.isfile(f"{folder}/commondir")
    return has_refs and os.path.isfile(f"{folder}/HEAD")


def end_if_unchanged(session: Session, reply: str) -> bool:
    """Ends the locked session's turn if it surely changed nothing. False means that it may have."""
    baseline = session.unchanged
    if not baseline or session.unfollowed or stamp_files(baseline) != baseline["stamp"]:
        return False
    if not session.working:
        return True
    actions = [event["action"] for event in spool.read_events(session.folder) if "action" in event]
    # An edit tool's files count even where git ignores them, as do files that are denied to edits.
    if any(action["kind"] == "edit" or baseline["guards_ignored"] for action in actions):
        return False
    with report_write_errors(session.journal):
        return _end_in_journal(session, reply)


def _end_in_journal(session: Session, reply: str) -> bool:
    """Does what `PendingChange.end` and the `Result` would, so that later edits are the user's."""
    journal, now = session.journal, round(time.time(), 3)
    lock = os.open(journal.with_suffix(".lock"), os.O_CREAT | os.O_RDWR, 0o600)
    try:
        if not (try_lock(lock) and journal.exists()):
            return False
        # If anything else has written to the journal, the change may not be empty any more.
        if journal.stat().st_size != session.unchanged["journal_size"]:
            return False
        result = {"status": "answered", "conversation_id": journal.stem, "summary": NOTHING_CHANGED}
        with spool.drain(session.folder) as calls, journal.open("a", encoding="ascii") as file:
            entries = [
                *spool.close_unfinished(calls),
                *([{"type": "message", "at": now, "text": reply}] if reply else []),
                {"type": "change_ended"},
                {"type": "result", "at": now, **result, "text": reply},
            ]
            file.write(redact("".join(f"{json.dumps(entry)}\n" for entry in entries)))
        for mark in session.unchanged["marks"]:
            Path(mark).unlink(missing_ok=True)
    finally:
        os.close(lock)
    session.working = False
    session.save()
    return True
