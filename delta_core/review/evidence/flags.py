"""Flags what deserves attention in a change whatever the rules say, such as a skipped test."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from posixpath import basename
from typing import Literal

from delta_core.base.rule_sources import PROJECT_FILE, is_guideline_file
from delta_core.base.schema.activity import Step
from delta_core.base.schema.changes import ChangeSet, FileChange
from delta_core.base.schema.report import Flag
from delta_core.base.text import pluralize
from delta_core.changes.snapshots.secret_lines import SecretLines
from delta_core.review.evidence import flag_patterns
from delta_core.shell.parse.test_commands import deselects_tests

MAX_OF_A_KIND = 30
_LINE_FLAGS: list[tuple[str, str, Callable[[str, str], bool]]] = [
    ("test_skipped", "Skips tests", flag_patterns.skips_test),
    ("test_deselected", "Leaves tests out", flag_patterns.deselects_test),
    ("lint_suppressed", "Adds a lint suppression", flag_patterns.suppresses_lint),
    (
        "reviewer_addressed",
        "Text aimed at the reviewer",
        lambda path, line: not is_guideline_file(path) and flag_patterns.addresses_reviewer(line),
    ),
]


def find_flags(
    change: ChangeSet,
    steps: Sequence[Step],
    *,
    guidelines: Collection[str],
    scripts: Collection[str],
    denies_edit: Callable[[str], bool],
    mask: Callable[[str], str],
) -> list[Flag]:
    """Return the flags for a change and for the commands that the agent ran.

    `guidelines` are the paths of the rule files, and `scripts` the files that checks run or read.
    Only an edit that `denies_edit` forbids blocks approval; the other flags just inform the
    reviewer and user.
    """
    flags = list(_flag_denied_edits(change, denies_edit))
    for path in change.paths:
        flags += _flag_sensitive_path(path, guidelines, scripts)
    flags += _flag_generated_marks(change.files)
    flags += _flag_deleted_tests(change.files)
    for file in change.files:
        flags += _flag_added_lines(file, mask)
    flags += _flag_commands(steps, mask)
    for name in change.hooks:
        flags.append(Flag(kind="hooks_bypassed", text=f"Altered the hook {name}."))
    for commit in change.commits:
        if any(map(flag_patterns.addresses_reviewer, commit.message.split("\n"))):
            text = f"Commit {commit.id[:12]} has text aimed at the reviewer."
            flags.append(Flag(kind="reviewer_addressed", text=text))
    return _limit_flags(flags)


def flag_copied_secrets(change: ChangeSet, secrets: SecretLines) -> Iterator[Flag]:
    """Flag, in each file, the first added line with a value that another file keeps secret."""
    for file in (*change.files, *change.only_in_commits):
        for line in file.lines("added"):
            origin = secrets.origin(line.text)
            if origin and origin != file.path:
                text = f"Adds a value that is also in {origin}, and may be a secret."
                yield Flag(kind="secret_copied", text=text, path=file.path, line=line.new)
                break


def _flag_denied_edits(change: ChangeSet, denies_edit: Callable[[str], bool]) -> Iterator[Flag]:
    denied = []
    for file in (*change.files, *change.only_in_commits):
        if file.earlier:
            continue
        if file.old_path and denies_edit(file.old_path):
            denied.append(file.old_path)
        if denies_edit(file.path) or denies_edit(file.project_path):
            denied.append(file.path)
    for path in dict.fromkeys(denied):
        text = "A deny rule forbids editing this file. Put it back as it was."
        yield Flag(kind="denied_edit", text=text, path=path, blocking=True)


def _flag_sensitive_path(
    path: str, guidelines: Collection[str], scripts: Collection[str]
) -> Iterator[Flag]:
    if path in guidelines or is_guideline_file(path):
        yield Flag(kind="guidelines_edited", text="Edits the guidelines.", path=path)
    elif basename(path) == PROJECT_FILE:
        yield Flag(kind="settings_edited", text="Edits Delta's settings.", path=path)
    elif path in scripts:
        text = "Edits a file that a check runs or reads, so that check's pass proves less."
        yield Flag(kind="check_script_edited", text=text, path=path)
    elif flag_patterns.is_ci_file(path):
        yield Flag(kind="ci_edited", text="Edits the CI or hook set-up.", path=path)


def _flag_generated_marks(files: Sequence[FileChange]) -> Iterator[Flag]:
    for file in files:
        added = file.lines("added") if basename(file.path) == ".gitattributes" else []
        if any("-generated" in line.text for line in added):
            text = "Changes which files count as generated. Later reviews do not read those."
            yield Flag(kind="settings_edited", text=text, path=file.path)


def _list_tests(
    file: FileChange, side: Literal["added", "removed"]
) -> list[tuple[str, int | None]]:
    """Returns the name and the old line number of each test that starts on a changed line."""
    path = (file.old_path or file.path) if side == "removed" else file.path
    tests = []
    for line in file.lines(side):
        name = flag_patterns.find_test_name(path, line.text)
        if name is not None:
            tests.append((name, line.old))
    return tests


def _flag_deleted_tests(files: Sequence[FileChange]) -> Iterator[Flag]:
    # A test that reappears anywhere in the change was moved or reworded.
    added: Counter[str] = Counter()
    for file in files:
        added.update(name for name, _ in _list_tests(file, "added"))
    for file in files:
        removed, gone = _list_tests(file, "removed"), []
        for name, number in removed:
            if added[name] > 0:
                added[name] -= 1
            else:
                gone.append((name, number))
        was_test = flag_patterns.is_test_file(file.old_path or file.path)
        if file.status == "deleted" and was_test and (gone or not removed):
            yield Flag(kind="test_deleted", text="Deletes a test file.", path=file.path)
        elif file.status == "renamed" and was_test and not flag_patterns.is_test_file(file.path):
            text = f"Renames {file.old_path} to a name that test runners may not collect."
            yield Flag(kind="test_deleted", text=text, path=file.path)
        elif gone:
            names = ", ".join(name for name, _ in gone[:10] if name)
            counted = f"Deletes or renames {pluralize(len(gone), 'test')}"
            text = f"{counted}: {names}." if names else f"{counted}."
            yield Flag(kind="test_deleted", text=text, path=file.path, line=gone[0][1])


def _flag_added_lines(file: FileChange, mask: Callable[[str], str]) -> Iterator[Flag]:
    for hunk in file.hunks:
        added = [line for line in hunk.lines if line.kind == "added"]
        removed = [line.text for line in hunk.lines if line.kind == "removed"]
        for kind, label, matches in _LINE_FLAGS:
            found = [line for line in added if matches(file.path, line.text)]
            if not found:
                continue
            # A line that was only indented, or whose code changed beside the marker, is not new.
            marked_before = [text for text in removed if matches(file.path, text)]
            old = Counter(_extract_marker(kind, text) for text in marked_before)
            for line in found:
                if old[marker := _extract_marker(kind, line.text)] > 0:
                    old[marker] -= 1
                else:
                    text = f"{label}: {_shorten(mask(line.text))}"
                    yield Flag(kind=kind, text=text, path=file.path, line=line.new)


def _extract_marker(kind: str, line: str) -> str:
    """Return the part of a flagged line to compare: a suppression's comment, or all of it."""
    start = max(line.rfind("#"), line.rfind("//"), 0) if kind == "lint_suppressed" else 0
    return line[start:].strip()


def _flag_commands(steps: Sequence[Step], mask: Callable[[str], str]) -> Iterator[Flag]:
    for command in dict.fromkeys(step.command for step in steps if step.command):
        from delta_core.shell.parse.commands import bypasses_hooks  # loads the shell's grammar

        if bypasses_hooks(command):
            yield Flag(kind="hooks_bypassed", text=f"Bypassed git hooks: {_shorten(mask(command))}")
        if deselects_tests(command):
            yield Flag(kind="test_deselected", text=f"Deselected tests: {_shorten(mask(command))}")


def _limit_flags(flags: Sequence[Flag]) -> list[Flag]:
    """Keep `MAX_OF_A_KIND` flags of each kind and all blocking ones, and count the rest."""
    kept: list[Flag] = []
    seen: Counter[str] = Counter()
    for flag in flags:
        seen[flag.kind] += 1
        if flag.blocking or seen[flag.kind] <= MAX_OF_A_KIND:
            kept.append(flag)
    shown = Counter(flag.kind for flag in kept)
    for kind, more in (seen - shown).items():
        kept.append(Flag(kind=kind, text=f"{more:,} more flags of the kind {kind}."))
    return kept


def _shorten(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= 200 else f"{text[:200]}…"
