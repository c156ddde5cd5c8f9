"""Gathers the context of a change from its snapshot, and shares out the budget for it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from delta_core.base.git.file_names import is_outside
from delta_core.base.notebooks import is_notebook
from delta_core.base.schema.activity import AgentActivity
from delta_core.base.schema.changes import ChangeSet, FileChange
from delta_core.base.schema.rulebook import Rulebook
from delta_core.changes.snapshots.content import as_text, is_prose
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.review.evidence.context.enclosing import find_enclosing, parse_spans
from delta_core.review.evidence.context.mentions import (
    FEW_FILES,
    LINE_CHARS,
    LINES_PER_FILE,
    Mentions,
    choose_files,
    find_lines,
    search_names,
)
from delta_core.review.evidence.context.names import find_names
from delta_core.review.evidence.context.ranking import (
    Candidate,
    list_topics,
    rank_candidates,
    take_turns,
)
from delta_core.review.evidence.context.related_files import find_companions, find_named_files
from delta_core.review.evidence.diff import (
    choose_margin,
    list_touched_lines,
    measure_changed_lines,
    trim_hunks,
)
from delta_core.review.evidence.lock_files import is_lock_file
from delta_core.review.evidence.shown_files import explain_not_shown


class Budget(NamedTuple):
    """A number of characters that grows with the change, from `least` to `most`."""

    least: int
    per_changed_character: float
    most: int

    def compute(self, files: Iterable[FileChange]) -> int:
        """Returns the number of characters for a change to these files."""
        changed = sum(map(measure_changed_lines, files))
        return min(self.least + int(changed * self.per_changed_character), self.most)


LINES_BUDGET = Budget(8_000, 0.5, 60_000)
"""For the changed files' own lines, beyond those of the diff."""
WHOLE_FILE_BUDGET = Budget(4_000, 1, 24_000)
WHOLE_PAGE_BUDGET = Budget(1_000, 1, 24_000)
RELATED_BUDGET = Budget(5_000, 0.25, 24_000)
"""For mentions and companions."""
NAMED_FILE_CHARS = 3_000
NAMED_FILES_CHARS = 4_000
MAX_FILES = 100
MAX_NAMES = 60
MAX_NAMED_FILES = 100
MAX_COMPANIONS = 10
MAX_FILE_BYTES = 2_000_000
_ROW_CHARS = 8
"""About what a row's number and signs add to its text."""


class NamedFile(NamedTuple):
    """A small file that a rule names, and that the change does not touch."""

    path: str
    rule_id: str
    lines: Sequence[str]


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
    """Names that were too many or too common to list the mentions of."""
    companions: list[str] = field(default_factory=list)
    more_companions: bool = False
    named_files: list[NamedFile] = field(default_factory=list)


def gather_context(
    workspace: Workspace, change: ChangeSet, rulebook: Rulebook, hides: Callable[[str], bool]
) -> dict[str, FileContext]:
    """Blocks. Returns the context of up to `MAX_FILES` changed files, by path.

    Nothing comes from a file that `hides` names, not even its path, or from an unchanged file
    outside the project.
    """
    committed = [file for file in change.only_in_commits if file.earlier]
    by_path = {file.path: file for file in [*committed, *change.files]}
    shown = [file for file in by_path.values() if not explain_not_shown(file)]
    context = {file.path: FileContext(file) for file in shown if file.values_masked}
    if files := [file for file in shown if not file.values_masked][:MAX_FILES]:
        context |= _Gatherer(workspace, change, files, hides).run(rulebook)
    return context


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
        self._margin = choose_margin(change)
        self._shown: dict[str, set[int]] = {}
        """The numbers of the lines that the prompt has so far, by path. None is given twice."""
        for file in files:
            lines = chain.from_iterable(hunk.lines for hunk in trim_hunks(file, self._margin))
            self._shown[file.path] = {line.new for line in lines if line.new}
        self._texts: dict[str, list[str]] = {}
        """The lines of each file that has been read, by path."""
        self._room = 0
        """The characters that are left of the budget being spent."""

    def run(self, rulebook: Rulebook) -> dict[str, FileContext]:
        """Returns the context of each file, by its path."""
        self._read(self._context)
        self._room = LINES_BUDGET.compute(self._files)
        self._add_own_lines(list(filter(self._matches_diff, self._files)))
        # The snapshot has only the changed files of another checkout, so a search would mislead.
        inside = [file for file in self._files if not is_outside(file.path)]
        if inside:
            paths = self._workspace.trees.paths(self._change.after.tree)
            paths = [path for path in paths if not is_outside(path)]
            self._add_named_files(inside, paths, rulebook)
            self._room = RELATED_BUDGET.compute(inside)
            self._add_companions(inside, paths)
            self._add_mentions(inside, paths)
        return self._context

    def _read(self, paths: Iterable[str]) -> None:
        """Adds files to `_texts`. One that is missing, binary or too large gets no lines."""
        trees, tree = self._workspace.trees, self._change.after.tree
        unread = [path for path in paths if path not in self._texts]
        trees.load_folders(tree, unread)
        entries = {path: trees.leaf(tree, path) for path in unread}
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
        for hunk in file.hunks:
            for line in hunk.lines:
                if not line.new:
                    continue
                if line.new > len(lines):
                    return False
                stored = lines[line.new - 1]
                if line.text != stored and mask(line.text) != mask(stored):
                    return False
        return bool(file.hunks and lines)

    def _add_own_lines(self, files: Sequence[FileChange]) -> None:
        """Shows the smallest files whole, and what surrounds the change in the others."""
        every = {file.path: range(1, len(self._texts[file.path]) + 1) for file in files}
        sizes = {path: self._measure(self._list_unshown(path, every[path])) for path in every}
        reserve, touched = self._room // 3, {}
        for file in sorted(files, key=lambda file: sizes[file.path]):
            self._context[file.path].length = len(every[file.path])
            budget = WHOLE_PAGE_BUDGET if is_prose(file.path) else WHOLE_FILE_BUDGET
            if sizes[file.path] <= min(budget.compute([file]), self._room - reserve):
                self._show_lines(file.path, every[file.path])
            else:
                touched[file.path] = list_touched_lines(file)
        self._add_enclosing_lines(touched)

    def _add_enclosing_lines(self, touched: Mapping[str, Sequence[int]]) -> None:
        """Shows what encloses the changed lines of long files, given their numbers by path."""
        sources = {path: ("\n".join(self._texts[path]), touched[path]) for path in touched}
        spans = parse_spans(sources)
        found = {}
        for path, numbers in touched.items():
            found[path] = find_enclosing(path, self._texts[path], numbers, spans.get(path))
        # Every file gets what matters most before any gets what matters less.
        for by_file in zip(*found.values(), strict=True):
            for path, numbers in zip(found, by_file, strict=True):
                self._show_lines(path, numbers)

    def _list_unshown(self, path: str, numbers: Iterable[int]) -> dict[int, str]:
        lines, shown = self._texts[path], self._shown.setdefault(path, set())
        return {n: lines[n - 1] for n in numbers if n not in shown and 0 < n <= len(lines)}

    def _show_lines(self, path: str, numbers: Iterable[int]) -> None:
        lines = self._list_unshown(path, numbers)
        if self._spend(self._measure(lines)):
            self._context[path].lines |= lines
            self._shown[path].update(lines)

    def _measure(self, lines: Mapping[int, str]) -> int:
        return sum(min(len(text), self._margin.characters) + _ROW_CHARS for text in lines.values())

    def _add_named_files(
        self, files: Sequence[FileChange], paths: Sequence[str], rulebook: Rulebook
    ) -> None:
        """Shows small files that rules name: all if they fit, and else those that rank best."""
        named = find_named_files(rulebook, paths, self._change.paths)
        allowed = [path for path in islice(named, MAX_NAMED_FILES) if not self._hides(path)]
        self._read(allowed)
        sizes = {}
        for path in allowed:
            sizes[path] = sum(len(line) + _ROW_CHARS for line in self._texts[path])
        small = [path for path in allowed if 0 < sizes[path] <= NAMED_FILE_CHARS]
        self._room = NAMED_FILES_CHARS
        if sum(sizes[path] for path in small) > self._room:
            candidates = []
            for path in small:
                title = " ".join([path, *(rule.text for rule in named[path])])
                candidates.append(Candidate(title, "\n".join(self._texts[path])))
            topics = list_topics(self._change, AgentActivity(request=""))
            small = [small[index] for index in rank_candidates(candidates, topics)]
        for path in small:
            rule, lines = named[path][0], self._texts[path]
            owner = next((file for file in files if rule.governs(file.project_path)), files[0])
            if self._spend(sizes[path]):
                self._context[owner.path].named_files.append(NamedFile(path, rule.id, lines))
                self._shown[path] = set(range(1, len(lines) + 1))

    def _add_companions(self, files: Sequence[FileChange], paths: Sequence[str]) -> None:
        share = self._room // 3 // len(files)
        found = find_companions([file.path for file in files], paths, set(self._change.paths))
        for path, companions in found.items():
            context, size = self._context[path], 0
            for other in companions:
                if self._hides(other):
                    continue
                is_full = size + len(other) > share or len(context.companions) == MAX_COMPANIONS
                if context.companions and is_full:
                    context.more_companions = True
                    break
                context.companions.append(other)
                size += len(other) + 2
            self._spend(size)

    def _add_mentions(self, files: Sequence[FileChange], paths: Sequence[str]) -> None:
        roles = {file.path: find_names(file, self._texts[file.path]) for file in files}
        # The files take turns, so that each gets its most telling names searched for.
        names_by_file = []
        for path, own_names in roles.items():
            names_by_file.append([(name, path) for name in own_names])
        owners: dict[str, str] = {}
        for name, path in take_turns(names_by_file):
            owners.setdefault(name, path)
        trees, tree = self._workspace.trees, self._change.after.tree
        files_by_name = search_names(trees, tree, list(owners)[:MAX_NAMES], paths)
        chosen = {
            path: choose_files(path, roles[path], files_by_name, self._hides) for path in roles
        }
        ranked = {}
        for name, path in owners.items():
            if name in chosen[path]:
                ranked[name] = chosen[path][name]
        self._read(chain.from_iterable(ranked.values()))
        # The names with few mentions go first, and leave the rest of their share to the others.
        picked = {}
        for done, name in enumerate(sorted(ranked, key=lambda name: len(ranked[name]))):
            share = self._room // (len(ranked) - done)
            lines_each = LINES_PER_FILE if len(files_by_name[name]) <= FEW_FILES else 1
            picked[name] = self._pick_lines(owners[name], name, ranked[name], lines_each, share)
        for name, path in owners.items():
            if name in picked:
                more = len(files_by_name[name] - {path, *picked[name]})
                mentions = Mentions(name, roles[path][name], picked[name], more)
                self._context[path].mentions.append(mentions)
            else:
                self._context[path].unsearched.append(name)

    def _pick_lines(
        self, path: str, name: str, others: Sequence[str], lines_each: int, share: int
    ) -> dict[str, dict[int, str]]:
        """Names as many files as fit `share`, then adds a line of each, then further lines."""
        files: dict[str, dict[int, str]] = {}
        floor = self._room - share
        for other in others:
            if not self._spend(len(other) + _ROW_CHARS, floor + share // 2) and files:
                break
            files[other] = {}
        matches = {}
        for other in [*files, path]:
            numbers = (number for number, _ in find_lines(name, self._texts[other]))
            matches[other] = iter(self._list_unshown(other, numbers).items())
        for _ in range(lines_each):
            for other, found in matches.items():
                for number, text in islice(found, 1):
                    if self._spend(len(other) + min(len(text), LINE_CHARS) + _ROW_CHARS, floor):
                        files.setdefault(other, {})[number] = text
                        self._shown[other].add(number)
        return files

    def _spend(self, size: int, floor: int = 0) -> bool:
        """Takes `size` characters from the budget, unless that would leave less than `floor`."""
        if fits := self._room - size >= floor:
            self._room -= size
        return fits
