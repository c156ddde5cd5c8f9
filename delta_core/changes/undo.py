"""Reverts the agent's change to the working files, and nothing else."""

import asyncio
import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from delta_core.base.git import file_names
from delta_core.base.git.file_names import is_outside
from delta_core.base.record import Record
from delta_core.base.schema.changes import Commit, FileChange
from delta_core.base.secrets import is_secret_file
from delta_core.changes.commits import summarize_commits
from delta_core.changes.copies import write_copies
from delta_core.changes.details import IgnoredEdit, TrackerDetails
from delta_core.changes.lines import read_lines
from delta_core.changes.snapshots.disk import is_unstored
from delta_core.changes.snapshots.limits import Oversized
from delta_core.changes.snapshots.trees import LINK, PROGRAM, Difference, TreeEntry
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker_state import TrackerState
from delta_core.errors import DeltaError

_MAX_NAMED = 50
_MAX_DIFF_LINES = 2_000
_CONTEXT_LINES = 2


class UndoPlan(Record):
    """What an undo would do to each file, for the user to confirm."""

    restore: list[str] = []
    delete: list[str] = []
    uncertain: list[str] = []
    """Changed by the agent or the user. Reverted only on request."""
    edited_since: list[str] = []
    kept: list[str] = []
    """Files that Delta cannot restore, or cannot safely delete, for lack of an earlier copy."""
    commits: list[Commit] = []
    diff: list[FileChange] = []
    """What would happen to the lines of `paths`, for as many files as fit a preview."""
    is_diff_cut: bool = False
    ignored: list[str] = []
    """The planned files that git ignores. They may hold secrets, so the diff leaves them out."""

    @property
    def paths(self) -> list[str]:
        """The files that can be reverted."""
        return [*self.restore, *self.delete, *self.uncertain]

    @property
    def empty(self) -> bool:
        """There is no file to revert. `describe` may still have something to say."""
        return not self.paths

    def describe(self, verb: str = "undo") -> str:
        """The plan as text for the user."""
        commits = [f"{commit.id[:10]} {commit.subject}" for commit in self.commits]
        groups = {
            "Restore": self.restore,
            "Delete": self.delete,
            "Changed by you or by the agent (Delta cannot tell)": self.uncertain,
            "Left alone, because they were edited since": self.edited_since,
            "Left alone, because Delta has no earlier copy": self.kept,
            "Commits stay as they are": commits,
        }
        lines = [f"No files to {verb}."] if self.empty else []
        for title, items in groups.items():
            if not items:
                continue
            names = ", ".join(items[:_MAX_NAMED])
            if len(items) > _MAX_NAMED:
                names += f" and {len(items) - _MAX_NAMED:,} more"
            lines.append(f"{title}: {names}")
        if self.is_diff_cut:
            lines.append("The diff is too long to show whole, so it leaves out some files.")
        return "\n".join(lines)


class Undone(NamedTuple):
    """The files that an undo reverted, as they are and as they were. None means absent."""

    written: dict[str, TreeEntry | None]
    replaced: dict[str, TreeEntry | None]
    copies: Path | None
    """The folder that has what those files held, unless none of them existed."""
    ignored: dict[str, IgnoredEdit]
    """The edits of ignored files that were reverted. No snapshot may have their content."""

    @property
    def paths(self) -> list[str]:
        """Every file that was reverted."""
        return sorted({*self.written, *self.ignored})


async def preview(workspace: Workspace, state: TrackerState) -> UndoPlan:
    """Works out what an undo would do, and changes no file."""
    return await asyncio.to_thread(_preview, workspace, state)


async def apply(
    workspace: Workspace, state: TrackerState, plan: UndoPlan, *, include_uncertain: bool
) -> Undone:
    """Carries out the plan. A path that has changed since the preview is left alone."""
    paths = plan.paths if include_uncertain else [*plan.restore, *plan.delete]
    return await asyncio.to_thread(_apply, workspace, state, paths)


def _list_edits(
    workspace: Workspace, state: TrackerState
) -> tuple[dict[str, Difference], dict[str, IgnoredEdit]]:
    """All that the change did to files, and the part of that which concerns ignored ones."""
    found, ignored = workspace.trees.compare(state.base.tree, state.last.tree), {}
    for path, edit in TrackerDetails.load(workspace.store, state).ignored_edits.items():
        # An edit tool may have gone on from where a command left the file.
        later = found.get(path, Difference(edit.new, edit.new))
        if later.old == edit.new and edit.old != edit.new:
            found[path] = Difference(edit.old, later.new)
            ignored[path] = edit.model_copy(update={"new": later.new})
    return found, ignored


def _preview(workspace: Workspace, state: TrackerState) -> UndoPlan:
    plan = UndoPlan()
    details = TrackerDetails.load(workspace.store, state)
    plan.commits = summarize_commits(details.commits)
    found, ignored = _list_edits(workspace, state)
    plan.ignored = sorted(ignored)
    for path in ignored:
        if is_unstored(workspace.store, found[path].old):
            plan.kept.append(path)
            del found[path]
    working = workspace.scanner.disk.entries(found)
    for path, (old, new) in found.items():
        if working.get(path) == old:
            continue
        unsafe = details.unrestorable if old else details.undeletable
        if working.get(path) != new:
            plan.edited_since.append(path)
        elif is_unstored(workspace.store, old or new) or path in unsafe:
            plan.kept.append(path)
        elif path in details.uncertain or (path in ignored and ignored[path].uncertain):
            plan.uncertain.append(path)
        elif old:
            plan.restore.append(path)
        else:
            plan.delete.append(path)
    for path in _find_moved_from_left_files(workspace, plan, found, working):
        group = plan.restore if found[path].old else plan.delete
        group.remove(path)
        plan.uncertain.append(path)
    going = {*plan.delete, *plan.uncertain}
    blocked = set()
    for path in plan.restore:
        if not _find_obstacles(workspace.root, path).issubset(going):
            blocked.add(path)
    plan.restore = [path for path in plan.restore if path not in blocked]
    plan.edited_since += sorted(blocked)
    shown = {path: found[path] for path in plan.paths if path not in ignored}
    _add_diff(workspace, plan, shown)
    return plan


def _add_diff(workspace: Workspace, plan: UndoPlan, going: Mapping[str, Difference]) -> None:
    after, now = workspace.trees.build_sides(going)
    try:
        files = workspace.differ.between(now, after, _CONTEXT_LINES)[0]
    except Oversized:
        files, plan.is_diff_cut = [], True
    room = _MAX_DIFF_LINES
    for file in files:
        file.uncertain = file.path in plan.uncertain
        if is_secret_file(file.path) or is_secret_file(file.old_path or ""):
            file.content, file.hunks = "secret", []
        size = 1 + sum(len(hunk.lines) for hunk in file.hunks)
        if size <= room:
            plan.diff.append(file)
            room -= size
        else:
            plan.is_diff_cut = True


def _find_moved_from_left_files(
    workspace: Workspace,
    plan: UndoPlan,
    found: Mapping[str, Difference],
    working: Mapping[str, TreeEntry],
) -> list[str]:
    """The files to revert that hold older lines, moved from a file that undo will not restore."""
    left = []
    for path in (*plan.uncertain, *plan.edited_since):
        left.append((working.get(path), found[path].old))
    if not any(old for _, old in left):
        return []
    going = {path: found[path] for path in (*plan.restore, *plan.delete)}
    lines = read_lines(workspace.store, [*left, *going.values()])
    needed: set[str] = set()
    for now, original in left:
        needed |= lines.find_added(now, original)
    # Half of the lines must match, so that one common line does not keep a file.
    moved = []
    for path, edit in going.items():
        gained = lines.find_added(*edit)
        shared = gained & needed
        if shared and 2 * len(shared) >= min(len(gained), len(needed)):
            moved.append(path)
    return moved


def _find_obstacles(root: Path, path: str) -> set[str]:
    """The files and links that stand where `path` needs a folder, or inside a folder at `path`."""
    for folder in file_names.list_parents(path):
        place = file_names.on_disk(root, folder[:-1])
        if os.path.islink(place) or (os.path.exists(place) and not os.path.isdir(place)):
            return {folder[:-1]}
    place = file_names.on_disk(root, path)
    if os.path.islink(place):
        return set()
    obstacles = set()
    for folder, folders, files in os.walk(place):
        links = [name for name in folders if os.path.islink(f"{folder}/{name}")]
        for name in files + links:
            obstacles.add(file_names.from_disk(root, f"{folder}/{name}"))
    return obstacles


def _apply(workspace: Workspace, state: TrackerState, paths: list[str]) -> Undone:
    found, ignored = _list_edits(workspace, state)
    going = {path: found[path].new for path in found.keys() & paths}
    # A file that undo removes may be the only copy of something that the agent moved or unpacked.
    files = {path: new for path, new in going.items() if new and new.is_file}
    copies = write_copies(workspace, "undone", files) if files else None
    reverted, failures = [], []
    # Deletions go first: they make room where a file and a folder swapped places.
    for path in sorted(going, key=lambda path: (bool(found[path].old), path)):
        try:
            permissions = ignored[path].permissions if path in ignored else None
            if _revert(workspace, path, found[path], permissions):
                reverted.append(path)
        except OSError as error:
            failures.append(f"{path} ({error.strerror})")
    if failures:
        raise DeltaError(
            f"Delta wrote {len(reverted):,} of the files, but not "
            f"{file_names.format_names(failures)}.",
            "Fix that and try again.",
        )
    written, replaced, restored = {}, {}, {}
    for path in reverted:
        if path in ignored:
            restored[path] = ignored[path]
        else:
            written[path] = found[path].old
            replaced[path] = found[path].new
    return Undone(written, replaced, copies, restored)


def _revert(
    workspace: Workspace, path: str, difference: Difference, permissions: int | None
) -> bool:
    """Puts a file back as it was. False means that it has changed since, and is left alone."""
    old, new = difference
    data = workspace.store.read(old.oid) if old else b""
    is_edited_since = workspace.scanner.disk.entries([path]).get(path) != new
    if is_edited_since or _find_obstacles(workspace.root, path):
        return False
    file = Path(file_names.on_disk(workspace.root, path))
    if old:
        _write(file, old.mode, data, permissions)
        return True
    file.unlink()
    # Outside the project, even an empty folder may be what a link or a program needs.
    if is_outside(path):
        return True
    with suppress(OSError):
        for folder in file.parents:
            if workspace.work_dir.is_relative_to(folder):
                break
            folder.rmdir()
    return True


def _write(file: Path, mode: str, data: bytes, permissions: int | None) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    if not file.is_symlink():
        for folder, _, _ in os.walk(file, topdown=False):
            os.rmdir(folder)
    temporary = file.with_name(f".delta-{os.urandom(6).hex()}.tmp")
    try:
        if mode == LINK:
            os.symlink(data, temporary)
        else:
            _write_file(temporary, file, mode == PROGRAM, data, permissions)
        os.replace(temporary, file)
    finally:
        temporary.unlink(missing_ok=True)


def _write_file(
    temporary: Path, file: Path, executable: bool, data: bytes, permissions: int | None
) -> None:
    # Git records only the executable bit. The others, unless known, are the present file's.
    fresh = 0o600 if is_secret_file(file) else 0o666
    with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, fresh), "wb") as stream:
        model = file if file.is_file() and not file.is_symlink() else temporary
        bits = stat.S_IMODE(model.stat().st_mode) | stat.S_IRUSR
        is_executable = bool(bits & stat.S_IXUSR)
        if executable and not is_executable:
            bits |= (bits & 0o444) >> 2  # Whoever may read the file may run it.
        elif is_executable and not executable:
            bits &= ~0o111
        if permissions is not None:
            bits = permissions
        os.fchmod(stream.fileno(), bits)
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())
