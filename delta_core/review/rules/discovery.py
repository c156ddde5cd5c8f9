"""Finds the guideline files that hold for a workspace, and loads them in a fixed order."""

from __future__ import annotations

import asyncio
import glob
import os
import posixpath
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING

from delta_core.base.rule_sources import MAIN_NAMES, find_source
from delta_core.base.schema.rulebook import Rule, Rulebook, Section, normalize_phrase
from delta_core.base.storage import project_root
from delta_core.base.text import replace_surrogates
from delta_core.errors import UsageError
from delta_core.review.rules.copies import drop_repeated_rules, merge_copies, tell_titles_apart
from delta_core.review.rules.links import add_documents
from delta_core.review.rules.loader import Loader, NoRules
from delta_core.review.rules.selection import RuleFile, RuleSettings, name_ids, select_files
from delta_core.review.rules.trees import DiskTree, SnapshotTree, Tree

if TYPE_CHECKING:
    from delta_core.base.schema.changes import Snapshot
    from delta_core.changes.snapshots.workspace import Workspace

MAX_OUTSIDE_FILES = 200
"""For one glob of `rules.include` that leads out of the project."""

BUNDLED_FILE = "bundled-guidelines.md"
_DEFAULTS = RuleSettings()


def load_rules(
    work_dir: Path, agents_md: Path | None = None, settings: RuleSettings = _DEFAULTS
) -> Rulebook:
    """The rules on disk. Blocks."""
    root = project_root(work_dir)
    discovery = _Discovery(DiskTree(root), root, work_dir, settings)
    if agents_md is None:
        return discovery.load_all()
    if not os.path.isfile(agents_md):
        raise UsageError(f"{agents_md} is not a file.", "Give --agents-md a Markdown file.")
    return discovery.load_alone(*_locate(agents_md, root))


async def load_rules_at(
    workspace: Workspace,
    snapshot: Snapshot,
    agents_md: Path | None = None,
    settings: RuleSettings = _DEFAULTS,
) -> Rulebook:
    """The rules as a commit has them, so that a branch cannot loosen its own."""
    tree = await _open_snapshot(workspace, snapshot)
    discovery = _Discovery(tree, workspace.root, workspace.work_dir, settings)
    if agents_md is None:
        return await asyncio.to_thread(discovery.load_all)
    path = next(filter(tree.has, _list_relative_paths(agents_md, workspace.root)), None)
    if path is None:
        return await asyncio.to_thread(load_rules, workspace.work_dir, agents_md, settings)
    return await asyncio.to_thread(discovery.load_alone, tree, path, "")


async def extend_rules(
    pinned: Rulebook, workspace: Workspace, snapshot: Snapshot, settings: RuleSettings
) -> Rulebook:
    """Adds the snapshot's rule files that `pinned` lacks. The pinned rules and ids stay."""
    tree = await _open_snapshot(workspace, snapshot)
    discovery = _Discovery(tree, workspace.root, workspace.work_dir, settings)
    worktrees = []
    if workspace.repository:
        for top in filter(None, workspace.repository.other_worktrees().values()):
            worktrees.append(f"{os.path.relpath(top, workspace.root)}/")
    return await asyncio.to_thread(discovery.extend, pinned, worktrees)


class _Discovery:
    """One loading of a project's rules.

    Checks and waivers name rules by id, so the order is fixed: the rules that stand in for a
    missing root file, then each folder's main file, and then all other files.
    """

    def __init__(self, tree: Tree, root: Path, work_dir: Path, settings: RuleSettings) -> None:
        self._tree, self._root, self._settings = tree, root, settings
        self._loader = Loader(settings)
        self._replaced: list[RuleFile] = []
        steps = work_dir.resolve().relative_to(root).parts
        self._chain = {"/".join(steps[:count]) for count in range(len(steps) + 1)}
        """The folders from the root down to the working folder."""

    def load_alone(self, tree: Tree, path: str, top: str) -> Rulebook:
        """Loads one file with its imports. `top` leads from the root to the top of `tree`."""
        self._loader.add(tree, RuleFile(path), top)
        return self._complete(self._loader.finish())

    def load_all(self) -> Rulebook:
        """Loads every file of rules. The bundled rules stand in if none governs the workspace."""
        loader, files = self._loader, self._select()
        mains = [file for file in files if not file.secondary]
        others = [file for file in files if file.secondary]
        has_main = any(posixpath.dirname(file.path) in self._chain for file in mains)
        bundled = [] if has_main else self._add_stand_in()
        empty: dict[str, NoRules] = {}
        for file in mains:
            if error := self._add_main(file):
                empty[file.folder] = error
        # A bundled rule that a check names keeps its id, even beside the project's own rules.
        checked = _keep_checked_rules(bundled, self._settings)
        loader.numbering.release(bundled)
        loader.numbering.reserve(checked)
        self._add_others([file for file in others if file.folder in self._chain])
        governed = self._list_governed_folders()
        for folder, error in empty.items():
            if folder not in governed:
                raise error
        has_own_rules = not governed.isdisjoint(self._chain)
        if not has_own_rules:
            loader.numbering.reserve(bundled)
        self._add_others([file for file in others if file.folder not in self._chain])
        self._add_outside_files()
        book = loader.finish()
        if has_own_rules:
            bundled = _keep_checked_rules(checked, self._settings, unless_in=book.rules)
        # Otherwise the ids were shared only with bundled rules, which are no longer in force.
        if has_main or not has_own_rules:
            book.warnings += self._warn_of_shared_ids()
        if bundled:
            book.sources.insert(0, BUNDLED_FILE)
        book.sections = bundled + book.sections
        book.bundled = bool(bundled) and not has_own_rules
        return self._complete(book)

    def _list_governed_folders(self) -> set[str]:
        """The folders that the rules loaded so far govern. The root is an empty name."""
        folders: set[str] = set()
        for section in self._loader.sections:
            folders.update(rule.scope for rule in section.rules)
        return folders

    def extend(self, pinned: Rulebook, worktrees: Sequence[str]) -> Rulebook:
        """Adds the files that `pinned` lacks. `worktrees` are folders with a final slash."""
        loader = self._loader
        loader.numbering.reserve(pinned.sections)
        for path, folder in {(r.path, r.scope) for r in pinned.rules if not r.globs}:
            with suppress(UsageError):
                loader.mark_loaded(self._tree, self._tree.real(path), folder)
        self._add_others([file for file in self._select() if file.path not in pinned.sources])
        found = loader.finish()
        added = drop_repeated_rules(found, pinned, worktrees)
        warnings = loader.list_warnings(without=set(found.sources).difference(added.sources))
        warnings += self._warn_of_shared_ids(except_in=worktrees)
        for rule in added.rules:
            rule.arrived = True
        sources = list(dict.fromkeys(pinned.sources + added.sources))
        # Files outside the project were not tried again.
        outside = [file for file in pinned.unreadable if file.path.startswith("../")]
        update = {
            "sources": sources,
            "unreadable": outside + added.unreadable,
            "sections": pinned.sections + added.sections,
            "warnings": list(dict.fromkeys(pinned.warnings + warnings)),
            "watched": pinned.watched + added.watched,
            "skipped": [file for file in added.skipped if file.path not in sources],
        }
        ids = {rule.id for rule in pinned.rules}
        return self._complete(pinned.model_copy(update=update), ids)

    def _warn_of_shared_ids(self, except_in: Sequence[str] = ()) -> list[str]:
        """A warning for each file whose ids got a prefix, unless it is in one of these folders."""
        warnings = []
        for path, prefix in self._loader.numbering.prefixed_files.items():
            if not path.startswith(tuple(except_in)):
                warning = f"{path} repeats ids of another file, so its ids start with {prefix}."
                warnings.append(replace_surrogates(warning))
        return warnings

    def _select(self) -> list[RuleFile]:
        selection = select_files(self._tree, self._chain, self._settings)
        self._loader.warnings[""] += selection.warnings
        self._loader.skipped |= selection.skipped
        self._loader.unreadable += selection.unreadable
        self._replaced = selection.replaced
        return selection.files

    def _add_stand_in(self) -> list[Section]:
        """Adds the nearest file above the root, or else numbers and returns the bundled rules."""
        for folder, name in product(self._root.parents, MAIN_NAMES):
            if os.path.isfile(folder / name):
                tree, path, top = _locate(folder / name, self._root)
                self._loader.add(tree, RuleFile(path), top)
                return []
        alone = Loader(_DEFAULTS)
        alone.add(DiskTree(Path(__file__).parent), RuleFile(BUNDLED_FILE))
        self._loader.numbering.reserve(alone.sections)
        return alone.sections

    def _add_main(self, file: RuleFile) -> NoRules | None:
        """Adds a folder's main file.

        If it has no rules, returns the error to raise unless another file gives its folder some.
        """
        folder = posixpath.dirname(file.path)
        try:
            self._loader.add(self._tree, file)
        except UsageError as error:
            self._loader.skip(file.path, file.folder, error)
            if folder not in self._chain:
                warning = f"{error.cause} No rules of its own govern {folder}/."
                self._loader.warnings[file.path].append(warning)
            elif isinstance(error, NoRules):
                return error
            else:
                raise
        return None

    def _add_others(self, files: list[RuleFile]) -> None:
        # Otherwise a CLAUDE.md that imports AGENTS.md would undo an AGENTS.override.md.
        while self._replaced:
            replaced = self._replaced.pop()
            with suppress(UsageError):
                if self._tree.real(replaced.path) == replaced.path:
                    self._loader.mark_loaded(self._tree, replaced.path, replaced.folder)
        for file in files:
            self._loader.try_to_add(self._tree, file)

    def _add_outside_files(self) -> None:
        skipped = self._loader.skipped
        for pattern in self._settings.untrusted:
            skipped[pattern] = "It is outside the project, and you have not trusted .delta.yaml."
        for pattern in self._settings.outside:
            matches = glob.iglob(os.path.expanduser(pattern), root_dir=self._root, recursive=True)
            files = filter(Path.is_file, map(self._root.joinpath, matches))
            found = sorted(islice(files, MAX_OUTSIDE_FILES + 1))
            if not 0 < len(found) <= MAX_OUTSIDE_FILES:
                count = f"over {MAX_OUTSIDE_FILES} files" if found else "no file"
                skipped[pattern] = f"It is in `rules.include`, but matches {count}."
                continue
            for file in found:
                known = find_source(str(file))
                syntax = known.source.syntax if known else "paths"
                tree, path, top = _locate(file, self._root)
                rule_file = RuleFile(
                    path, "", syntax, secondary=True, included=True, id_prefix=name_ids(path, "")
                )
                self._loader.try_to_add(tree, rule_file, top)

    def _complete(self, book: Rulebook, pinned_ids: Collection[str] = ()) -> Rulebook:
        """Reads the linked documents, merges the copies of a rule and labels the sections."""
        book = add_documents(book, self._tree, self._settings.find_refusal)
        book = merge_copies(book, stays=lambda rule: not rule.secondary or rule.id in pinned_ids)
        return book.model_copy(update={"sections": tell_titles_apart(book.sections)})


def _keep_checked_rules(
    bundled: list[Section], settings: RuleSettings, unless_in: Sequence[Rule] = ()
) -> list[Section]:
    """The bundled rules that a check names by a phrase which no rule of `unless_in` has."""
    if not bundled:
        return []

    def has(rule: Rule, phrase: str) -> bool:
        return phrase in normalize_phrase(f"{rule.context} {rule.text}")

    phrases = []
    for phrase in map(normalize_phrase, settings.checked_phrases):
        if not any(has(rule, phrase) for rule in unless_in):
            phrases.append(phrase)
    book = Rulebook(sources=[], sections=bundled)
    return book.where(lambda rule: any(has(rule, phrase) for phrase in phrases)).sections


async def _open_snapshot(workspace: Workspace, snapshot: Snapshot) -> SnapshotTree:
    """Returns a snapshot's files as a tree, which must be read outside the event loop's thread."""
    loop = asyncio.get_running_loop()

    def read(path: str) -> bytes | None:
        return asyncio.run_coroutine_threadsafe(workspace.read(snapshot, path), loop).result()

    return SnapshotTree(await workspace.files(snapshot), read)


def _list_relative_paths(file: Path, root: Path) -> list[str]:
    """The file's possible paths from the root.

    The one with the fewest links followed comes first, since a branch may have made those links.
    """
    file = Path(os.path.abspath(file))
    places = (*reversed(file.parents), file)
    return [os.path.relpath(place.resolve() / file.relative_to(place), root) for place in places]


def _locate(file: Path, root: Path) -> tuple[Tree, str, str]:
    """A tree for a file that may lie anywhere, its path there, and the way to the tree's top.

    Outside the project, a file imports only from its own folder.
    """
    real = file.resolve()
    top = root if real.is_relative_to(root) else real.parent
    return DiskTree(top), str(real.relative_to(top)), os.path.relpath(top, root)
