"""What a reviewer is shown of each changed file, and which files it cannot be shown."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby

from delta_core.base.git import file_names
from delta_core.base.git.file_names import format_names
from delta_core.base.schema.changes import ChangeSet, FileChange, Hunk, Unseen
from delta_core.changes.snapshots.content import as_text
from delta_core.changes.snapshots.conversions import find_generated
from delta_core.changes.snapshots.limits import MAX_STORED_BYTES, change_too_large_error
from delta_core.changes.snapshots.secret_lines import SecretLines
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.review.checks.additions import find_moved_lines
from delta_core.review.evidence.diff import join_side
from delta_core.review.evidence.lock_files import is_lock_file, summarize_hunk
from delta_core.review.evidence.secret_files import is_secret_data, mask_values
from delta_core.review.untrusted_text import one_line

MAX_CHANGE_FILES = 5_000
MAX_CHANGE_CHARS = 6_000_000
_MODES = {"100755": "executable", "120000": "symbolic link", "100644": "not executable"}
_MOVES_NAMED = 10
_SNIFFED_BYTES = 64 * 2**10
_SUMMARIZED = "a lock file, shown as its changed packages without their checksums"
_VALUES_MASKED = "a file of secrets, shown without its values and comments"
_DENIED = "a deny rule keeps it from the reviewer; narrow that rule, or take the edit back"
_UNREAD = (
    f"unreadable or over {MAX_STORED_BYTES // 2**20} MiB; make it readable, split it, "
    "or mark it as generated in an earlier commit"
)


def learn_changed_secrets(change: ChangeSet, secrets: SecretLines) -> None:
    """Learns the secrets in the changed lines, including old ones that no file holds any more."""
    for file in (*change.files, *change.only_in_commits):
        if is_lock_file(file.path):
            continue
        secrets.learn_text(file.old_path or file.path, join_side(file.hunks, "removed"))
        secrets.learn_text(file.path, join_side(file.hunks, "added"))


def withhold_files(
    change: ChangeSet, workspace: Workspace, denies: Callable[[str], bool]
) -> ChangeSet:
    """Blocks. Returns the change without the lines of denied and generated files.

    The marks of generated files are read from before the change, so that it cannot hide itself.
    """
    generated = find_generated(workspace.trees, change.before.tree, change.paths)

    def withhold(file: FileChange) -> FileChange:
        # The old name counts too, so that a rename does not reveal a file.
        is_denied = denies(file.path) or bool(file.old_path and denies(file.old_path))
        is_text = file.content == "text" or file.unread
        if is_text and file.path in generated and not is_lock_file(file.path):
            return file.model_copy(update={"content": "generated", "hunks": [], "unread": False})
        if is_denied and file.content == "text":
            return file.model_copy(update={"content": "secret", "hunks": []})
        return file

    return _replace_files(change, withhold)


def prepare_for_reviewer(change: ChangeSet, workspace: Workspace) -> ChangeSet:
    """Blocks. Returns the change with moves noted, lock files summarized and secrets masked.

    Raises an error if what is left is too much to review.
    """
    moves, secrets = _describe_moves(change.files), workspace.secret_lines

    def summarize(file: FileChange) -> FileChange:
        if is_lock_file(file.path):
            hunks = [summarize_hunk(hunk) for hunk in file.hunks]
            remarks = [_SUMMARIZED] if hunks != file.hunks else []
            return file.model_copy(update={"hunks": hunks, "remarks": remarks})
        return file.model_copy(update={"remarks": moves.get(id(file), [])})

    def mask(file: FileChange) -> FileChange:
        if file.content == "text" and is_secret_data(file, change, workspace.trees):
            hunks = [_mask_hunk(hunk, mask_values) for hunk in file.hunks]
            update = {"hunks": hunks, "values_masked": True, "remarks": [_VALUES_MASKED]}
            file = file.model_copy(update=update)
        hunks = [_mask_hunk(hunk, secrets.mask) for hunk in file.hunks]
        return file.model_copy(update={"hunks": hunks})

    change = _replace_files(change, summarize)
    size = 0
    for file in (*change.files, *change.only_in_commits):
        for hunk in file.hunks:
            size += sum(len(line.text) + 1 for line in hunk.lines)
    if size > MAX_CHANGE_CHARS:
        raise change_too_large_error(MAX_CHANGE_CHARS, "characters of diff")
    return _replace_files(change, mask)


def list_unseen(
    change: ChangeSet, shown: ChangeSet, workspace: Workspace, is_judged: Callable[[str], bool]
) -> list[Unseen]:
    """Blocks. Returns the places that `change` names as unseen, and all that `shown` lacks of it.

    New text that a rule governs, and that nobody could read, keeps the change from passing.
    """
    unseen = {place.path: place for place in change.unseen}
    pairs = zip(
        [*change.files, *change.only_in_commits],
        [*shown.files, *shown.only_in_commits],
        strict=True,
    )
    for file, seen in pairs:
        if seen.content == "generated":
            unseen.pop(file.path, None)
        elif seen.unread:
            is_text = file.status != "deleted" and not _is_binary_on_disk(workspace, file.path)
            blocking = is_text and is_judged(file.project_path)
            unseen[file.path] = Unseen(path=file.path, reason=_UNREAD, blocking=blocking)
        elif seen.content == "secret" and (file.hunks or file.content == "secret"):
            blocking = file.status != "deleted" and is_judged(file.project_path)
            if blocking or file.path not in unseen:
                unseen[file.path] = Unseen(
                    path=file.path, reason=_DENIED, blocking=blocking, read_by_checks=True
                )
    return list(unseen.values())


def explain_not_shown(file: FileChange) -> str | None:
    """Return why a file is listed by name only, or None if its diff is shown."""
    if file.unread:
        return "too large or unreadable"
    if file.content == "secret":
        return "may not be read"
    return None if file.content == "text" else file.content


def refuse_oversized(change: ChangeSet) -> None:
    """Raise an error if the change has too many files to review."""
    if len(change.files) + len(change.only_in_commits) > MAX_CHANGE_FILES:
        raise change_too_large_error(MAX_CHANGE_FILES, "files")


def list_file_notes(change: ChangeSet) -> list[str]:
    """Return notes for the user on files that were listed by name only, or may be their edits."""
    notes = [] if change.files else ["No files changed."]
    by_name = []
    for file in (*change.files, *change.only_in_commits):
        if why := explain_not_shown(file):
            by_name.append(f"{file.path} ({why})")
    if by_name:
        notes.append(f"Listed by name only: {format_names(by_name)}.")
    if uncertain := [file.path for file in change.files if file.uncertain]:
        notes.append(f"Reviewed, though they may be your own edits: {format_names(uncertain)}.")
    return notes


def list_unseen_notes(unseen: Collection[Unseen]) -> list[str]:
    """Return a note with the remedy for each reason why unread text keeps a change from passing."""
    paths: dict[str, list[str]] = {}
    for place in unseen:
        if place.blocking:
            paths.setdefault(place.reason, []).append(place.path)
    return [f"No pass, as nobody read {format_names(paths[why])}: {why}." for why in paths]


def describe_file(file: FileChange) -> str:
    """Return one line about a file: its path, status, mode and the size of its change."""
    status = f"renamed from {one_line(file.old_path)}" if file.old_path else file.status
    facts = [status]
    if file.old_mode and file.new_mode and file.old_mode != file.new_mode:
        facts.append(
            f"mode {file.old_mode} to {file.new_mode}: {_MODES.get(file.new_mode, 'link')}"
        )
    elif file.status == "added" and file.new_mode in ("100755", "120000"):
        facts.append(f"mode {file.new_mode}: {_MODES[file.new_mode]}")
    if why := explain_not_shown(file):
        facts.append(f"{why}, so listed by name only")
    else:
        facts.append(f"+{len(file.lines('added'))} -{len(file.lines('removed'))}")
    facts += map(one_line, file.remarks)
    if file.uncertain:
        facts.append("possibly the user's edit")
    return f"{one_line(file.path)} ({'; '.join(facts)})"


def _replace_files(change: ChangeSet, replace: Callable[[FileChange], FileChange]) -> ChangeSet:
    files, only_in_commits = (
        list(map(replace, change.files)),
        list(map(replace, change.only_in_commits)),
    )
    return change.model_copy(update={"files": files, "only_in_commits": only_in_commits})


def _mask_hunk(hunk: Hunk, mask: Callable[[str], str]) -> Hunk:
    lines = []
    for line in hunk.lines:
        text = mask(line.text)
        if text != line.text:
            line = line.model_copy(update={"text": text})
        lines.append(line)
    return hunk.model_copy(update={"heading": mask(hunk.heading), "lines": lines})


def _is_binary_on_disk(workspace: Workspace, path: str) -> bool:
    """Whether a file that no snapshot holds starts as a true binary, such as a video, does."""
    file = file_names.on_disk(workspace.root, path)
    if not os.path.isfile(file):
        return False
    try:
        with open(file, "rb") as stream:
            return as_text(stream.read(_SNIFFED_BYTES), path) is None
    except OSError:
        return False


def _describe_moves(files: Sequence[FileChange]) -> dict[int, list[str]]:
    """Returns remarks on the added lines that are old ones, by the `id` of their file."""
    files = [file for file in files if not is_lock_file(file.path)]
    added, removed = [], []
    for file in files:
        added += [((file.path, line.new or 0), line.text) for line in file.lines("added")]
        removed += [(file.path, line.text) for line in file.lines("removed")]
    moved = find_moved_lines(added, removed)
    remarks = {}
    for file in files:
        runs = list(_describe_moved_runs(file, moved))
        more = [f"{len(runs) - _MOVES_NAMED} more moves"] if len(runs) > _MOVES_NAMED else []
        remarks[id(file)] = [*runs[:_MOVES_NAMED], *more]
    return remarks


def _describe_moved_runs(file: FileChange, moved: dict[tuple[str, int], str]) -> Iterator[str]:
    for hunk in file.hunks:
        lines = [line for line in hunk.lines if line.new and line.text.strip()]
        for source, group in groupby(lines, lambda line: moved.get((file.path, line.new or 0))):
            run = list(group)
            # A lone bracket or `else` matches some removed line by chance.
            if source and sum(map(str.isalnum, "".join(line.text for line in run))) >= 6:
                first, last = run[0].new, run[-1].new
                where = f"line {first}" if first == last else f"lines {first}-{last}"
                how = "or re-indented within the file" if source == file.path else f"from {source}"
                yield f"{where} moved {how}"
