"""Tells the part of a change that one rule's waivers cover from the part that is new."""

import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from delta_core.base.schema.activity import Step
from delta_core.base.schema.changes import ChangeSet, FileChange, Hunk
from delta_core.base.schema.report import Finding
from delta_core.base.schema.rulebook import Rule
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.review.evidence.quotes import list_quote_forms, normalize_quote
from delta_core.review.waivers.waiver import (
    WaivedFile,
    Waiver,
    count_lines,
    digest_line,
    find_version,
    read_lines,
)

Standing = Literal["waived", "new", "nowhere"]
"""What a finding points at. `nowhere` is no file, commit or command of the change."""

_LEFT_OUT = (
    "The user has waived these rules for an earlier part of this change. That part is left out "
    "here, or shown as unchanged lines. Judge only what is marked as changed."
)


class _Row(NamedTuple):
    """A line that a finding may mean. A removed one has no number."""

    number: int | None
    text: str
    is_waived: bool


class _CoveredFile(NamedTuple):
    """One file's edit, in the final files or in a commit, with what is waived of it."""

    file: FileChange
    rows: list[_Row]
    added: set[int | None]
    """The new numbers of the added lines that are waived."""
    removed: set[int | None]
    """The old numbers of the removed lines that are waived."""
    is_whole: bool


class Cover:
    """Says which lines and commits of one change are covered by one rule's waivers.

    Making one blocks, and so does `place`.
    """

    def __init__(
        self,
        workspace: Workspace,
        rule: Rule,
        waivers: Sequence[Waiver],
        change: ChangeSet,
        commit_names: Mapping[str, str],
    ) -> None:
        """`waivers` come oldest first, and `commit_names` from `identify_commits`."""
        self.waivers = waivers
        self._workspace = workspace
        self._change = change
        self._final = [self._cover_file(file, is_final=True) for file in change.files]
        self._committed = [
            self._cover_file(file, is_final=False) for file in change.only_in_commits
        ]
        self._files = [*self._final, *self._committed]
        self._commit_names = set(commit_names.values())
        waived: set[str] = set()
        for waiver in waivers:
            waived.update(waiver.commits)
        self.new_commits = [c for c in change.commits if commit_names.get(c.id) not in waived]
        """The change's commits that no waiver covers."""
        self.new_paths: set[str] = set()
        """The rule's files to which the change does anything that no waiver covers."""
        for one in self._files:
            if not one.is_whole and rule.governs(one.file.project_path):
                self.new_paths.add(one.file.path)
        has_lines = any(one.is_whole or one.added or one.removed for one in self._files)
        self.touches_change = has_lines or len(self.new_commits) < len(change.commits)
        """The waivers cover at least one line, file or commit of the change."""

    @property
    def is_whole(self) -> bool:
        """Whether the change holds nothing new for the rule."""
        return self.touches_change and not (self.new_paths or self.new_commits)

    def choose_reason(self, findings: Sequence[Finding] = ()) -> str:
        """Returns the reason of the latest waiver that has most to do with these findings."""

        def rank(waiver: Waiver) -> tuple[bool, bool, bool]:
            return (
                any(finding.path in waiver.files for finding in findings),
                not self._commit_names.isdisjoint(waiver.commits),
                any(one.file.path in waiver.files for one in self._files),
            )

        return max(reversed(self.waivers), key=rank).reason

    def place(self, finding: Finding, steps: Sequence[Step]) -> Standing:
        """Says whether a finding is about something that was waived. `steps` are the agent's."""
        forms = list_quote_forms(finding.quote.strip().partition("\n")[0])
        if not finding.path:
            return self._place_quote(finding.quote, forms, steps)
        path = posixpath.normpath(finding.path)
        versions = [one for one in self._files if path in (one.file.path, one.file.old_path)]
        if versions and all(one.is_whole for one in versions):
            return "waived"
        # A check that reads the whole project also finds waived lines that this change left alone.
        unchanged = FileChange(path=path, status="modified")
        rows = []
        for version in versions or [self._cover_file(unchanged, is_final=True)]:
            rows += version.rows
        numbered = [row for row in rows if finding.line and row.number == finding.line]
        # A model may miscount, and a program's output quotes no line.
        meant = _select_quoted(numbered, forms) or _select_quoted(rows, forms) or numbered
        if meant and all(row.is_waived for row in meant):
            return "waived"
        return "new" if versions else "nowhere"

    def cut_out(self, shown: ChangeSet) -> ChangeSet:
        """Returns the change as it is shown to a reviewer, without what is waived."""
        rest = {
            "files": _cut_out_files(shown.files, self._final),
            "only_in_commits": _cut_out_files(shown.only_in_commits, self._committed),
            "commits": self.new_commits,
            "notes": [*shown.notes, _LEFT_OUT],
        }
        return shown.model_copy(update=rest)

    def _place_quote(self, quote: str, forms: set[str], steps: Sequence[Step]) -> Standing:
        """Says what a finding with no file points at, by the commit or command that it quotes."""
        commits = [commit for commit in self._change.commits if commit.subject == quote]
        commits = commits or [c for c in self._change.commits if _holds(c.message, forms)]
        if commits:
            return "new" if any(commit in self.new_commits for commit in commits) else "waived"
        return "new" if any(_holds(step.command, forms) for step in steps) else "nowhere"

    def _cover_file(self, file: FileChange, *, is_final: bool) -> _CoveredFile:
        """Marks the waived lines of an edit: the file's final one, or one in an earlier commit."""
        waived = self._find_waived(file)
        if not waived:
            return _CoveredFile(file, [], set(), set(), is_whole=False)
        lines = read_lines(self._workspace, self._change.after.tree, file.path)
        copies, allowed = count_lines(lines), Counter[str]()
        for one in waived:
            allowed |= Counter(one.added)

        def was_added(digest: str) -> bool:
            return copies[digest] <= allowed[digest] and any(digest in w.added for w in waived)

        def was_removed(digest: str) -> bool:
            # A later commit of the waived change may remove what an earlier one added.
            is_known = any(w.removed.get(digest, len(lines) + 1) <= copies[digest] for w in waived)
            return is_known or (not is_final and was_added(digest))

        added, removed = file.lines("added"), file.lines("removed")
        if is_final:
            rows = _mark_waived_lines(lines, allowed, {line.new for line in added})
        else:
            rows = [_Row(one.new, one.text, was_added(digest_line(one.text))) for one in added]
        waived_added = {row.number for row in rows if row.is_waived} & {one.new for one in added}
        waived_removed = {line.old for line in removed if was_removed(digest_line(line.text))}
        rows += [_Row(None, line.text, line.old in waived_removed) for line in removed]
        is_whole = len(waived_added) + len(waived_removed) == len(added) + len(removed)
        if not file.hunks:
            version = find_version(self._workspace, self._change, file)
            is_whole = any(one.version == version for one in waived)
        return _CoveredFile(file, rows, waived_added, waived_removed, is_whole)

    def _find_waived(self, file: FileChange) -> list[WaivedFile]:
        """What each waiver records of this file, under its new name or its old one."""
        found = []
        for waiver in self.waivers:
            if waived := waiver.files.get(file.path) or waiver.files.get(file.old_path or ""):
                found.append(waived)
        return found


def _mark_waived_lines(
    lines: Sequence[str], allowed: Counter[str], added: set[int | None]
) -> list[_Row]:
    """A file's lines. Of more copies of a line than are `allowed`, the `added` ones are new."""
    left, rows = allowed.copy(), []
    for number, text in sorted(enumerate(lines, 1), key=lambda line: line[0] in added):
        digest = digest_line(text)
        left[digest] -= 1
        rows.append(_Row(number, text, left[digest] >= 0))
    return rows


def _cut_out_files(
    shown: Sequence[FileChange], covered: Sequence[_CoveredFile]
) -> list[FileChange]:
    """Leaves out the files that are wholly waived, and the waived lines of the others."""
    files = []
    for file, cover in zip(shown, covered, strict=True):
        if cover.is_whole:
            continue
        hunks = [_cut_out_lines(hunk, cover) for hunk in file.hunks]
        status = "modified" if cover.added and file.status == "added" else file.status
        files.append(file.model_copy(update={"hunks": hunks, "status": status}))
    return files


def _cut_out_lines(hunk: Hunk, cover: _CoveredFile) -> Hunk:
    """Shows a hunk's waived additions as unchanged lines, and drops its waived removals."""
    lines = []
    for line in hunk.lines:
        if line.kind == "added" and line.new in cover.added:
            lines.append(line.model_copy(update={"kind": "context"}))
        elif not (line.kind == "removed" and line.old in cover.removed):
            lines.append(line)
    return Hunk(heading=hunk.heading, lines=lines)


def _select_quoted(rows: Sequence[_Row], forms: set[str]) -> list[_Row]:
    return [row for row in rows if _holds(row.text, forms)]


def _holds(text: str, forms: set[str]) -> bool:
    normalized = normalize_quote(text)
    return any(form in normalized for form in forms)
