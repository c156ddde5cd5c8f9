"""Which of a change's files a reviewer may see, and how they are named to it and the user."""

from collections.abc import Callable
from posixpath import basename

from delta_core.base.git.file_names import format_names
from delta_core.base.schema.changes import ChangeSet, FileChange
from delta_core.base.secrets import is_secret_file
from delta_core.changes.snapshots.limits import change_too_large_error
from delta_core.changes.snapshots.secret_lines import SecretLines
from delta_core.review.untrusted_text import one_line

MAX_CHANGE_FILES = 5_000
MAX_CHANGE_CHARS = 6_000_000
_LOCK_FILES = frozenset((
    "Cargo.lock", "Gemfile.lock", "Package.resolved", "Pipfile.lock", "Podfile.lock", "bun.lock",
    "composer.lock", "conda-lock.yml", "deno.lock", "flake.lock", "go.sum", "go.work.sum",
    "gradle.lockfile", "mix.lock", "npm-shrinkwrap.json", "package-lock.json", "packages.lock.json",
    "pdm.lock", "pixi.lock", "pnpm-lock.yaml", "poetry.lock", "pubspec.lock", "pylock.toml",
    "uv.lock", "yarn.lock", ".terraform.lock.hcl",
))  # fmt: skip
_MODES = {"100755": "executable", "120000": "symbolic link", "100644": "not executable"}


def withhold_secrets(
    change: ChangeSet, hidden: Callable[[str], bool], secrets: SecretLines
) -> ChangeSet:
    """Return the change without the contents of `hidden` files, and with secret lines masked.

    A file is withheld if its old or its new name is hidden, so that a rename does not reveal it.
    """

    def withhold_file(file: FileChange) -> FileChange:
        if any(path and hidden(path) for path in (file.path, file.old_path)):
            return file.model_copy(update={"content": "secret", "hunks": []})
        if any(secrets.origin(line.text) for hunk in file.hunks for line in hunk.lines):
            file = file.model_copy(deep=True)
            for line in (line for hunk in file.hunks for line in hunk.lines):
                line.text = secrets.mask(line.text)
        for hunk in file.hunks:
            hunk.heading = secrets.mask(hunk.heading)
        return file

    files, transient = (
        [withhold_file(f) for f in group] for group in (change.files, change.transient)
    )
    return change.model_copy(update={"files": files, "transient": transient})


def explain_not_shown(file: FileChange) -> str | None:
    """Return why a file is listed by name only, or None if its diff is shown."""
    if file.content == "secret":
        return "may hold secrets" if is_secret_file(file.path) else "may not be read"
    if file.content != "text":
        return file.content
    return "lock file" if is_lock_file(file.path) else None


def is_lock_file(path: str) -> bool:
    return basename(path) in _LOCK_FILES


def refuse_oversized(change: ChangeSet) -> None:
    """Raise an error if the change has too many files, or too much diff, to review."""
    files = [*change.files, *change.transient]
    if len(files) > MAX_CHANGE_FILES:
        raise change_too_large_error(MAX_CHANGE_FILES, "files")
    hunks = (hunk for file in files if not explain_not_shown(file) for hunk in file.hunks)
    if sum(len(line.text) + 1 for hunk in hunks for line in hunk.lines) > MAX_CHANGE_CHARS:
        raise change_too_large_error(MAX_CHANGE_CHARS, "characters of diff")


def list_file_notes(change: ChangeSet) -> list[str]:
    """Return notes for the user on files that were listed by name only, or may be their edits."""
    notes = [] if change.files else ["No files changed."]
    files = [*change.files, *change.transient]
    if by_name := [f"{file.path} ({why})" for file in files if (why := explain_not_shown(file))]:
        notes.append(f"Listed by name only: {format_names(by_name)}.")
    if uncertain := [file.path for file in change.files if file.uncertain]:
        notes.append(f"Reviewed, though they may be your own edits: {format_names(uncertain)}.")
    return notes


def describe_file(file: FileChange) -> str:
    """Return one line about a file: its path, status, mode and the size of its change."""
    facts = [f"renamed from {one_line(file.old_path)}" if file.old_path else file.status]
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
    if file.uncertain:
        facts.append("possibly the user's edit")
    return f"{one_line(file.path)} ({'; '.join(facts)})"
