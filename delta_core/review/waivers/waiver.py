"""What a waiver covers: the lines and commits of one change, known by content and not by place."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence

from delta_core.base.record import Record
from delta_core.base.schema.changes import ChangeSet, Commit, FileChange
from delta_core.base.schema.rulebook import Rule, Rulebook
from delta_core.changes.snapshots.content import as_text
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.review.waivers.trailers import remove_trailers


class WaivedFile(Record):
    """What the waived change did to one file. Each line is known by its digest."""

    added: dict[str, int] = {}
    """How many copies of each added line the file had afterwards. A further copy is new."""
    removed: dict[str, int] = {}
    """How many copies of each removed line were left."""
    version: str | None = None
    """Git's id for the content of a file that has no lines to show, or "" if it was deleted."""


class Waiver(Record):
    """The user's decision that one change need not follow one rule."""

    fingerprint: str
    """Of the rule's words, since its id shifts when the rules are edited."""
    context: str
    """The rule's lead-in, which tells it from another rule with the same words."""
    reason: str
    files: dict[str, WaivedFile] = {}
    commits: list[str] = []
    """As `identify_commits` names them."""
    committed: bool = False
    """HEAD has held its lines, so no commit is still to come that needs the trailer."""

    def find_rule(self, rulebook: Rulebook) -> Rule | None:
        """Returns the waived rule, or None if it has been reworded or removed."""
        rules = [rule for rule in rulebook.rules if rule.fingerprint == self.fingerprint]
        if len(rules) > 1:
            rules = [rule for rule in rules if rule.context == self.context]
        return rules[0] if len(rules) == 1 else None


def make_waiver(workspace: Workspace, rule: Rule, reason: str, change: ChangeSet) -> Waiver:
    """Blocks. Returns a waiver of `rule` that covers all of `change`."""
    waiver = Waiver(fingerprint=rule.fingerprint, context=rule.context, reason=reason)
    waiver.commits = list(identify_commits(workspace, change.commits).values())
    for file in (*change.only_in_commits, *change.files):
        waived = waiver.files.setdefault(file.path, WaivedFile())
        if not file.hunks:
            waived.version = find_version(workspace, change, file)
            continue
        copies = count_lines(read_lines(workspace, change.after.tree, file.path))
        for digest in count_lines(line.text for line in file.lines("added")):
            waived.added[digest] = copies[digest]
        for digest in count_lines(line.text for line in file.lines("removed")):
            waived.removed[digest] = copies[digest]
    return waiver


def identify_commits(workspace: Workspace, commits: Sequence[Commit]) -> dict[str, str]:
    """Blocks. Returns a name for each commit, by id, that outlasts a rebase and a new trailer."""
    if not (commits and workspace.repository):
        return {}
    ids = "".join(f"{commit.id}\n" for commit in commits).encode()
    listing = ("log", "--no-walk", "--ignore-missing", "--format=%H %at", "--stdin")
    rows = workspace.repository.git.text(*listing, stdin=ids).splitlines()
    written_at = dict(row.split(" ", 1) for row in rows if " " in row)
    names = {}
    for commit in commits:
        parts = [written_at.get(commit.id, ""), remove_trailers(commit.message), *commit.paths]
        names[commit.id] = _digest("\0".join(parts))
    return names


def find_version(workspace: Workspace, change: ChangeSet, file: FileChange) -> str:
    """Blocks. Returns git's id for the content that the change gives a file, or "" for none."""
    snapshot = change.before if file.earlier else change.after
    entry = workspace.trees.leaf(snapshot.tree, file.path)
    return entry.oid if entry else ""


def read_lines(workspace: Workspace, tree: str, path: str) -> list[str]:
    """Blocks. Returns a file's lines in a tree or commit. A missing or binary file has none."""
    entry = workspace.trees.leaf(workspace.trees.peel(tree), path)
    return split_lines(workspace.store.read(entry.oid), path) if entry and entry.is_file else []


def split_lines(content: bytes, path: str) -> list[str]:
    """Returns the lines of a file's content. Binary content has none."""
    text = as_text(content, path)
    return text.removesuffix("\n").split("\n") if text else []


def count_lines(lines: Iterable[str]) -> Counter[str]:
    """Returns how often each line occurs, by its digest."""
    return Counter(map(digest_line, lines))


def digest_line(line: str) -> str:
    """Returns a short name for a line, whatever its indent and its line ending."""
    return _digest(line.removeprefix("\ufeff").lstrip().rstrip("\r\n"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
