"""The lines that a change added, for pattern checks, and which of them it only moved."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from delta_core.base.schema.changes import ChangeSet, FileChange, Snapshot
from delta_core.base.schema.report import Finding
from delta_core.base.secret_shapes import mask_shapes
from delta_core.base.secrets import is_secret_file
from delta_core.base.text import replace_surrogates
from delta_core.changes.snapshots.content import as_text, is_code

if TYPE_CHECKING:
    from delta_core.changes.snapshots.workspace import Workspace
    from delta_core.review.checks.bound import BoundCheck

Place = tuple[str, int]
"""A file's path and a line's number."""
_LONGEST_QUOTE = 300


@dataclass(frozen=True)
class Addition:
    """The lines that a change added to one file."""

    path: str
    lines: dict[int, str]
    """By line number."""
    source: str = ""
    """The whole file, where a check parses it."""
    secret: bool = False
    only_in_commits: bool = False
    """Only a commit holds these lines, and the final files do not."""
    mask: Callable[[str], str] = mask_shapes

    def make_finding(self, number: int) -> Finding:
        """A finding at line `number`. It quotes the line unless the file holds secrets."""
        hidden = self.secret or is_secret_file(self.path)
        quote = "" if hidden else self.mask(self.lines[number].strip())[:_LONGEST_QUOTE]
        return Finding(path=self.path, line=number, quote=replace_surrogates(quote), verified=True)


async def collect_additions(
    bound: BoundCheck, change: ChangeSet, workspace: Workspace
) -> list[Addition]:
    """The added lines of each text file in the check's scope."""
    found = []
    mask = workspace.secret_lines.mask
    for only_in_commits, files in ((False, change.files), (True, change.only_in_commits)):
        for file in files:
            has_lines = file.status != "deleted" and file.content != "submodule"
            if not (has_lines and _reads_file(bound, file.project_path)):
                continue
            if file.content == "text":
                whole = bool(bound.code) and not only_in_commits
                additions = [await _read_from_hunks(file, change, workspace, whole)]
            else:
                additions = await _read_from_content(file, change, workspace, only_in_commits)
            found += [replace(one, only_in_commits=only_in_commits, mask=mask) for one in additions]
    return found


def _reads_file(bound: BoundCheck, path: str) -> bool:
    """Whether a file is in a check's scope and, for a code pattern, may be in its language."""
    return bound.covers(path) and (not bound.code or bound.code.may_read(path))


def drop_moved_lines(
    added: Sequence[Addition],
    bound: BoundCheck,
    change: ChangeSet,
    matches: Callable[[str], object] = bool,
) -> list[Addition]:
    """Returns `added` without the lines that were only moved or re-indented.

    A line is old only if the check covered it where it was, and it `matches` as it was written
    there. So a move into the check's scope, or an indent that the check forbids, still counts.
    """
    removed = []
    for file in change.files:
        path = (file.old_path or file.path).removeprefix(file.worktree)
        if _reads_file(bound, path):
            lines = [_clean(line.text) for line in file.lines("removed")]
            removed += [(file.path, text) for text in lines if matches(text)]
    final = [addition for addition in added if not addition.only_in_commits]
    # Each commit's version is compared with the old files by itself.
    groups = [final, *([addition] for addition in added if addition.only_in_commits)]
    kept = []
    for group in groups:
        places = []
        for one in group:
            places += [((one.path, number), text) for number, text in one.lines.items()]
        moved = find_moved_lines(places, removed) if places else {}
        for one in group:
            new = {n: text for n, text in one.lines.items() if (one.path, n) not in moved}
            kept.append(replace(one, lines=new))
    return kept


async def _read_from_hunks(
    file: FileChange, change: ChangeSet, workspace: Workspace, whole: bool
) -> Addition:
    lines = {line.new: _clean(line.text) for line in file.lines("added") if line.new}
    data = await workspace.read(change.after, file.path) if whole and lines else None
    if data is not None:
        return Addition(file.path, lines, as_text(data, file.path) or "")
    # A version that only a commit holds is known as far as its hunks show it.
    known: dict[int, str] = {}
    for hunk in file.hunks:
        known |= {line.new: line.text for line in hunk.lines if line.new}
    source = "\n".join(known.get(number, "") for number in range(1, max(known, default=0) + 1))
    return Addition(file.path, lines, replace_surrogates(source))


async def _read_from_content(
    file: FileChange, change: ChangeSet, workspace: Workspace, only_in_commits: bool
) -> list[Addition]:
    """Returns the added lines of a file that has no hunks, such as a withheld one."""
    versions = [change.after]
    if only_in_commits:
        versions = await asyncio.to_thread(find_committed_versions, file.path, change, workspace)
    before = await workspace.read(change.before, file.old_path or file.path)
    old = [_clean(line) for line in (as_text(before or b"", file.path) or "").split("\n")]
    found = []
    for version in versions:
        source = as_text(await workspace.read(version, file.path) or b"", file.path)
        if not source:
            continue
        left, lines = Counter(old), {}
        for number, line in enumerate(map(_clean, source.removesuffix("\n").split("\n")), 1):
            left[line] -= 1
            if left[line] < 0:
                lines[number] = line
        found.append(Addition(file.path, lines, source, secret=file.content == "secret"))
    return found


def find_committed_versions(path: str, change: ChangeSet, workspace: Workspace) -> list[Snapshot]:
    """Blocks. Returns the files as they stand in each of the change's commits that touch `path`."""
    from delta_core.changes.snapshots.conversions import resolve_tree

    commits = [commit.id for commit in change.commits if path in commit.paths]
    return [Snapshot(tree=resolve_tree(workspace.trees, workspace.repository, c)) for c in commits]


def _clean(line: str) -> str:
    return line.rstrip("\r\n").removeprefix("\ufeff")


def find_moved_lines(
    added: Sequence[tuple[Place, str]], removed: Iterable[tuple[str, str]]
) -> dict[Place, str]:
    """Returns the path that each moved line came from, given the added and the removed lines.

    A removed line accounts for one added line with the same text, so a further copy is new. So
    is a line that enters source code from elsewhere, such as an example from a page.
    """
    sources: dict[tuple[bool, str], Counter[str]] = {}
    for path, text in removed:
        sources.setdefault((is_code(path), text.strip()), Counter())[path] += 1
    moved: dict[Place, str] = {}
    # A line that stays in its file is paired first, so that a copy elsewhere is what counts as new.
    for within_file in (True, False):
        for place, text in added:
            left = sources.get((is_code(place[0]), text.strip()))
            if not left or place in moved:
                continue
            source = place[0] if within_file else next(iter(left))
            if source in left:
                moved[place] = source
                left[source] -= 1
                if not left[source]:
                    del left[source]
    return moved
