"""Turns a stored state into the change that a review judges."""

from delta_core.base.git import file_names
from delta_core.base.schema.changes import ChangeSet, FileChange, Unseen
from delta_core.changes.commits import StoredCommit, find_edits_only_in_commits, summarize_commits
from delta_core.changes.details import TrackerDetails
from delta_core.changes.ignored_files import list_ignored_losses
from delta_core.changes.snapshots import tool_folders
from delta_core.changes.snapshots.content import is_code
from delta_core.changes.snapshots.disk import is_unstored
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.tracker_state import TrackerState

_HIDDEN_CODE = "newly ignored code that is too much to review (remove it, or stop ignoring it)"
_UNREADABLE = "another repository, which git can't open or which holds too much to snapshot"
_KEPT = "ignored by git, and overwritten or removed (undo can restore it)"
_NOT_KEPT = "ignored by git, and overwritten or removed beyond undo (too large to keep)"


def describe_change(workspace: Workspace, state: TrackerState) -> ChangeSet:
    """The agent's change as `state` has it. Blocks."""
    details = TrackerDetails.load(workspace.store, state)
    workspace.secret_lines.known |= details.secret_lines
    files, notes = workspace.differ.between(state.base.tree, state.last.tree)
    ignored = {*details.ignored, *details.ignored_at_start}
    worktrees = details.list_worktree_folders() | details.worktrees_with_lines
    for file in files:
        file.uncertain = not details.uncertain.isdisjoint((file.path, file.old_path))
        file.worktree = max(filter(file.path.startswith, worktrees), key=len, default="")
        is_ignored = file_names.is_covered(file.path, ignored)
        if is_ignored and workspace.protected_files.denies(file.path):
            file.content, file.hunks = "secret", []
        if not details.ignored_code.isdisjoint((file.path, file.old_path)):
            drop_removed_lines(file)
    hooks = sorted(path.removeprefix("hooks/") for path in details.hooks_changed)
    for path, commits in details.inner_commits.items():
        short_ids = ", ".join(commit[:10] for commit in commits)
        notes.append(f"Commits in the repository {path}: {short_ids}.")
    for name in hooks:
        notes.append(f"The hook {name} was changed, moved or removed.")
    change = ChangeSet(
        before=state.base,
        after=state.last,
        files=files,
        commits=summarize_commits(details.commits),
        only_in_commits=find_edits_only_in_commits(
            workspace, details.commits, files, state.base.tree
        ),
        notes=list(dict.fromkeys(details.notes + notes)),
        hooks=hooks,
    )
    _add_held_lines(workspace, details, change)
    _add_staged_lines(workspace, details, change)
    change.notes += change.held_notes
    add_unseen(change, _list_unseen(details))
    _add_ignored_losses(workspace, details, change)
    return change


def drop_removed_lines(file: FileChange) -> None:
    """Drops removed lines from an ignored file's diff, since they come from its private copy."""
    for hunk in file.hunks:
        hunk.heading = ""
        hunk.lines = [line for line in hunk.lines if line.kind != "removed"]
    file.hunks = [hunk for hunk in file.hunks if hunk.lines]


def _add_ignored_losses(workspace: Workspace, details: TrackerDetails, change: ChangeSet) -> None:
    """Names the ignored files that the agent destroyed, and says whether undo can restore them."""
    paths_by_reason: dict[str, list[str]] = {}
    for path in list_ignored_losses(details.ignored_edits):
        if old := details.ignored_edits[path].old:
            is_lost = is_unstored(workspace.store, old)
            reason = _NOT_KEPT if is_lost else _KEPT
            paths_by_reason.setdefault(reason, []).append(path)
    for reason, paths in paths_by_reason.items():
        change.notes.append(f"{reason.capitalize()}: {file_names.format_names(paths)}.")
        change.unseen += [Unseen(path=path, reason=reason) for path in paths]


def add_unseen(change: ChangeSet, places: list[Unseen]) -> None:
    """Records where Delta could not look: in `places`, and in the files that it could not read."""
    change.unseen = list(places)
    for file in change.files:
        if file.unread:
            hides_code = file.status != "deleted" and is_code(file.path)
            place = Unseen(path=file.path, reason="too large or unreadable", blocking=hides_code)
            change.unseen.append(place)
    # A note would make an empty change into one that needs a review.
    if change.empty:
        return
    paths_by_reason: dict[str, list[str]] = {}
    for place in places:
        paths_by_reason.setdefault(place.reason, []).append(place.path)
    for reason, paths in paths_by_reason.items():
        names = file_names.format_names(paths)
        change.notes.append(f"Left out, as {reason}: {names}.")


def _add_held_lines(workspace: Workspace, details: TrackerDetails, change: ChangeSet) -> None:
    """Adds the agent's lines that are no longer in the files, but in a stash or on a branch."""
    for copy in (*details.copies_in_git, *details.nested_copies):
        held = find_edits_only_in_commits(workspace, [copy], change.files, change.before.tree)
        if not any(file.path in copy.revised for file in held):
            change.held_in.append(copy.id)
        held = [file for file in held if file.path not in copy.revised]
        if held:
            change.only_in_commits += held
            names = file_names.format_names(file.path for file in held)
            place = "the stash" if copy.is_stash else "the commit"
            change.held_notes.append(
                f"The agent's work on {names} is in {place} {copy.id[:10]}, and not in the "
                "files. It is part of this change until it is fixed or removed there too."
            )


def _add_staged_lines(workspace: Workspace, details: TrackerDetails, change: ChangeSet) -> None:
    """Adds the agent's lines that are only in git's index, which the next commit would record."""
    trees, now = workspace.trees, change.after.tree
    held = {}
    for path, edit in details.list_staged_edits().items():
        if trees.leaf(now, path) != edit.new:
            held[path] = edit
    if not held:
        return
    before, after = trees.build_sides(held)
    index = StoredCommit(id="", message="", before=before, after=after)
    if files := find_edits_only_in_commits(workspace, [index], change.files, change.before.tree):
        change.only_in_commits += files
        names = file_names.format_names(file.path for file in files)
        change.held_notes.append(
            f"Git's index has a version of {names} with lines that the files no longer have. They "
            "are part of this change until the file is staged again or unstaged."
        )


def _list_unseen(details: TrackerDetails) -> list[Unseen]:
    """The places that changed, or may have, and that no snapshot has."""
    unseen = []
    for path in sorted(details.hidden_code):
        unseen.append(Unseen(path=path, reason=_HIDDEN_CODE, blocking=True))
    for path in sorted(details.unreadable):
        unseen.append(Unseen(path=path, reason=_UNREADABLE, blocking=True))
    unseen += tool_folders.describe_left_out(details.left_out - details.hidden_code)
    known = {f"{path}/" for path in (*details.targets, *details.other_repositories)}
    known |= details.unreadable
    for path in sorted(details.entered):
        if not file_names.is_covered(path, known):
            unseen.append(Unseen(path=path, reason="a command's folder outside the project"))
    for path, reason in sorted(details.unseen.items()):
        unseen.append(Unseen(path=path, reason=reason))
    return unseen
