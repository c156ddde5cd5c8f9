"""Measures a project's state, and deletes old conversations and what only they refer to."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from delta_core.base.storage import project_dir, report_write_errors
from delta_core.changes import timeline
from delta_core.changes.snapshots.store import Store, find_reachable
from delta_core.conversation.journal import history, journal
from delta_core.conversation.journal.journal import InUse, Journal
from delta_core.conversation.journal.state import ConversationState
from delta_core.errors import UsageError

_SECONDS_PER_DAY = 86_400
_PARTS = {
    "conversations": "Conversations",
    "snapshots": "Snapshots",
    "verdicts": "Stored verdicts",
    "logs": "Command output",
    "undone": "Copies of your files",
    "rescued": "Copies of your files",
}


@dataclass
class Selection:
    """The old conversations: the journals that can go or went, and why each other one stays."""

    journals: list[Path] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)


def measure_state(root: Path) -> dict[str, int]:
    """The bytes that each part of the project's state takes, by its name for the user."""
    sizes = dict.fromkeys([*_PARTS.values(), "Other"], 0)
    project = project_dir(root)
    for path in project.rglob("*"):
        part = path.relative_to(project).parts[0].partition("-")[0]
        # A running Delta may remove a file meanwhile.
        with suppress(OSError):
            if path.is_file():
                sizes[_PARTS.get(part, "Other")] += path.stat().st_size
    return sizes


def select_old(root: Path, days: float) -> Selection:
    """Finds the conversations that were last used more than `days` ago, and deletes nothing."""
    return _visit_old(history.list_journals(root), days, delete=False)


def delete_old(journals: list[Path], days: float) -> Selection:
    """Deletes each of these conversations that is still old and unused, with its command output."""
    return _visit_old(journals, days, delete=True)


def _visit_old(journals: list[Path], days: float, *, delete: bool) -> Selection:
    selection, cutoff = Selection(), time.time() - days * _SECONDS_PER_DAY
    for path in journals:
        if not path.exists() or path.stat().st_mtime > cutoff:
            continue
        state = ConversationState()
        try:
            with (
                journal.make_upkeep_lock(path.parent),
                closing(Journal(path, state.apply, upkeep=True)),
            ):
                if state.change.tracker_state:
                    selection.kept[path.stem] = "it has a change that has not passed review"
                    continue
                if delete:
                    _delete_conversation(path)
                selection.journals.append(path)
        except InUse:
            selection.kept[path.stem] = "it is open in another Delta"
        except UsageError:
            selection.kept[path.stem] = "this Delta cannot read it"
    return selection


def _delete_conversation(path: Path) -> None:
    with report_write_errors(path):
        shutil.rmtree(journal.locate_logs(path), ignore_errors=True)
        path.unlink()
        path.with_suffix(".lock").unlink(missing_ok=True)


def delete_unused_snapshots(root: Path) -> bool:
    """Deletes the snapshots that nothing refers to. False means that it was not safe to.

    A running Delta holds snapshots that it has not recorded yet, and a journal that cannot be
    read may refer to any.
    """
    project = project_dir(root)
    with ExitStack() as locks, report_write_errors(project):
        locks.enter_context(journal.make_upkeep_lock(journal.folder(root)))
        stores = [
            Store(project, name)
            for name in ("sha1", "sha256")
            if (project / f"snapshots-{name}").exists()
        ]
        for store in stores:
            locks.callback(store.close)
        if not all(store.claim() for store in stores):
            return False
        try:
            # The first release shows that it is running only by its conversation's lock.
            for path in history.list_journals(root):
                Journal(path, None, upkeep=True).close()
            for store in stores:
                store.keep_only(find_reachable(store, _read_references(root)))
        except UsageError:
            return False
    return True


def _read_references(root: Path) -> Iterator[bytes]:
    """Yields all that may name an object: the name and content of every file of state."""
    # The timeline's older rows allow for objects that are gone, so they keep none.
    for change in timeline.Timeline(root).read_open_changes().values():
        yield change.model_dump_json().encode()
    skipped = ("objects", "scratch", "logs", "undone", "rescued", timeline.FILE_NAME)
    folders = [project_dir(root)]
    for folder in folders:
        for path in folder.iterdir():
            if path.name in skipped:
                continue
            yield path.name.encode(errors="replace")
            if path.is_dir():
                folders.append(path)
            elif path.suffix == ".jsonl" and folder.name == "conversations":
                yield from journal.lines(path)
            elif path.is_file():
                yield path.read_bytes()
