"""Gathers the context of a change from its snapshot, and shares out the budget for it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, islice, zip_longest

from delta_core.base.notebooks import is_notebook
from delta_core.base.schema.changes import ChangeSet, FileChange
from delta_core.changes.snapshots.content import as_text
from delta_core.changes.snapshots.search import is_in_project
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.review.evidence.context.companions import find_companions
from delta_core.review.evidence.context.enclosing import find_enclosing, parse_spans
from delta_core.review.evidence.context.mentions import (
    LINE_CHARS,
    LINES_PER_FILE,
    Mentions,
    find_lines,
    rank_files,
    search_names,
)
from delta_core.review.evidence.context.names import find_names
from delta_core.review.evidence.diff import list_touched_lines
from delta_core.review.evidence.lock_files import is_lock_file
from delta_core.review.evidence.shown_files import explain_not_shown

LINES_BUDGET = 60_000
"""Characters of the changed files' own lines, beyond those of the diff."""
WHOLE_FILE_CHARS = 24_000
RELATED_BUDGET = 24_000
"""Characters about other files: mentions and companions."""
MAX_FILES = 100
MAX_NAMES = 60
MAX_COMPANIONS = 20
MAX_FILE_BYTES = 2_000_000
_MARGIN_CHARS = 8


@dataclass
class FileContext:
    """What the reviewer is shown about one changed file beside its diff. Nothing is masked yet."""

    file: FileChange
    lines: dict[int, str] = field(default_factory=dict)
    """Lines of the file that the diff lacks, by number."""
    length: int | None = None
    """How many lines the file has. None if they could not be read."""
    mentions: list[Mentions] = field(default_factory=list)
    unsearched: list[str] = field(default_factory=list)
    """Names that were too many or too common to search for."""
    companions: list[str] = field(default_factory=list)
    more_companions: bool = False


def gather_context(
    workspace: Workspace, change: ChangeSet, hides: Callable[[str], bool]
) -> dict[str, FileContext]:
    """Blocks. Returns the context of up to `MAX_FILES` changed files, by path.

    Nothing comes from a file that `hides` names, not even its path.
    """
    committed = [file for file in change.transient if file.earlier]
    by_path = {file.path: file for file in [*committed, *change.files]}
    files = [file for file in by_path.values() if not explain_not_shown(file)][:MAX_FILES]
    return _Gatherer(workspace, change, files, hides).run() if files else {}


class _Gatherer:
    """Fills in the context of some files of one change."""

    def __init__(
        self,
        workspace: Workspace,
        change: ChangeSet,
        files: Sequence[FileChange],
        hides: Callable[[str], bool],
    ) -> None:
        self._workspace = workspace
        self._change = change
        self._files = files
        self._hides = cache(lambda path: is_lock_file(path) or hides(path))
        self._context = {file.path: FileContext(file) for file in files}
        self._in_diff = {
            file.path: {line.new for hunk in file.hunks for line in hunk.lines} for file in files
        }
        self._texts: dict[str, list[str]] = {}
        self._room = 0

    def run(self) -> dict[str, FileContext]:
        self._read(self._context)
        self._room = LINES_BUDGET
        self._add_own_lines(list(filter(self._matches_diff, self._files)))
        # The snapshot has only the changed files of another checkout, so a search would mislead.
        inside = [file for file in self._files if is_in_project(file.path)]
        paths = list(filter(is_in_project, self._workspace.trees.paths(self._change.after.tree)))
        self._room = RELATED_BUDGET
        self._add_companions(inside, paths)
        self._add_mentions(inside, paths)
        return self._context

    def _read(self, paths: Iterable[str]) -> None:
        """Adds files to `_texts`. One that is missing, binary or too large gets no lines."""
        trees, tree = self._workspace.trees, self._change.after.tree
        entries = {path: trees.leaf(tree, path) for path in paths if path not in self._texts}
        ids = {path: entry.oid for path, entry in entries.items() if entry and entry.is_file}
        blobs = trees.store.read_all(ids.values())
        for path in entries:
            data = blobs[ids[path]] if path in ids else b""
            fits = len(data) <= MAX_FILE_BYTES or is_notebook(path)  # Its bulk is left out.
            text = as_text(data, path) if data and fits else None
            self._workspace.secret_lines.learn_text(path, text or "")
            self._texts[path] = text.removesuffix("\n").split("\n") if text else []

    def _matches_diff(self, file: FileChange) -> bool:
        """Whether the snapshot's file is the one that the diff ends with, so the two can merge."""
        lines, mask = self._texts[file.path], self._workspace.secret_lines.mask
        return bool(file.hunks and lines) and all(
            line.new <= len(lines) and mask(line.text) == mask(lines[line.new - 1])
            for hunk in file.hunks
            for line in hunk.lines
            if line.new
        )

    def _add_own_lines(self, files: Sequence[FileChange]) -> None:
        """Shows the smallest files whole, and what encloses the change in the others."""
        every = {file.path: range(1, len(self._texts[file.path]) + 1) for file in files}
        sizes = {path: _measure(self._list_unshown(path, every[path])) for path in every}
        touched = {}
        for file in sorted(files, key=lambda file: sizes[file.path]):
            self._context[file.path].length = len(every[file.path])
            # A third of the budget is kept for the files that cannot be shown whole.
            if sizes[file.path] <= min(WHOLE_FILE_CHARS, self._room - LINES_BUDGET // 3):
                self._show_lines(file.path, every[file.path])
            else:
                touched[file.path] = list_touched_lines(file)
        spans = parse_spans({p: ("\n".join(self._texts[p]), touched[p]) for p in touched})
        found = {p: find_enclosing(p, self._texts[p], touched[p], spans.get(p)) for p in touched}
        for path, enclosing in found.items():
            self._show_lines(path, enclosing.outline)
        for path, enclosing in found.items():
            self._show_lines(path, enclosing.bodies)

    def _list_unshown(self, path: str, numbers: Iterable[int]) -> dict[int, str]:
        lines, shown = self._texts[path], self._in_diff[path] | self._context[path].lines.keys()
        return {n: lines[n - 1] for n in numbers if n not in shown and n <= len(lines)}

    def _show_lines(self, path: str, numbers: Iterable[int]) -> None:
        lines = self._list_unshown(path, numbers)
        if self._spend(_measure(lines)):
            self._context[path].lines |= lines

    def _add_companions(self, files: Sequence[FileChange], paths: Sequence[str]) -> None:
        share = RELATED_BUDGET // 3 // len(self._files)
        found = find_companions([file.path for file in files], paths, set(self._change.paths))
        for path, companions in found.items():
            context, size = self._context[path], 0
            for other in (other for other in companions if not self._hides(other)):
                if size + len(other) > share or len(context.companions) == MAX_COMPANIONS:
                    context.more_companions = True
                    break
                context.companions.append(other)
                size += len(other) + 2
            self._spend(size)

    def _add_mentions(self, files: Sequence[FileChange], paths: Sequence[str]) -> None:
        names = {file.path: find_names(file, self._texts[file.path]) for file in files}
        # The files take turns, so that each gets its most telling names searched for.
        pairs = ([(name, path) for name in own] for path, own in names.items())
        owners: dict[str, str] = {}
        for name, path in filter(None, chain.from_iterable(zip_longest(*pairs))):
            owners.setdefault(name, path)
        trees, tree = self._workspace.trees, self._change.after.tree
        holders = search_names(trees, tree, list(owners)[:MAX_NAMES], paths)
        counts = {
            path: Counter(other for name in own for other in holders.get(name, ()))
            for path, own in names.items()
        }
        ranked = {
            name: rank_files(path, holders[name] - {path}, counts[path], self._hides)
            for name, path in owners.items()
            if name in holders
        }
        self._read(other for others, _ in ranked.values() for other in others)
        # The names with few mentions go first, and leave the rest of their share to the others.
        picked = {}
        for done, name in enumerate(sorted(ranked, key=lambda name: len(ranked[name][0]))):
            share = self._room // (len(ranked) - done)
            picked[name] = self._pick_mentions(owners[name], name, *ranked[name], share)
        for name, path in owners.items():
            if name in picked:
                self._context[path].mentions.append(picked[name])
            else:
                self._context[path].unsearched.append(name)

    def _pick_mentions(
        self, path: str, name: str, others: Collection[str], more: bool, share: int
    ) -> Mentions:
        """Names as many files as fit `share`, then adds a line of each, then further lines."""
        files: dict[str, dict[int, str]] = {}
        floor = self._room - share
        for other in others:
            if files and not self._spend(len(other) + _MARGIN_CHARS, floor + share // 2):
                more = True
                break
            files[other] = {}
        own = self._list_unshown(path, (n for n, _ in find_lines(name, self._texts[path])))
        matches = {other: find_lines(name, self._texts[other]) for other in files}
        matches[path] = iter(own.items())
        for _ in range(LINES_PER_FILE):
            for other, found in matches.items():
                for number, text in islice(found, 1):
                    if self._spend(len(other) + min(len(text), LINE_CHARS) + _MARGIN_CHARS, floor):
                        files.setdefault(other, {})[number] = text
        return Mentions(name, files, more)

    def _spend(self, size: int, floor: int = 0) -> bool:
        """Takes `size` characters from the budget, unless that would leave less than `floor`."""
        if fits := self._room - size >= floor:
            self._room -= size
        return fits


def _measure(lines: Mapping[int, str]) -> int:
    return sum(len(text) + _MARGIN_CHARS for text in lines.values())
