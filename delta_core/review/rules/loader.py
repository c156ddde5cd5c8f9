"""Reads guideline files, with what they import, into one rulebook."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from delta_core.base.rule_sources import find_source
from delta_core.base.schema.rulebook import Rulebook, Section, SkippedFile, UnreadableFile
from delta_core.base.text import replace_surrogates
from delta_core.errors import UsageError
from delta_core.review.rules.candidates import RuleCandidate, find_candidates
from delta_core.review.rules.formats import READERS, Passage, Scope, make_scope
from delta_core.review.rules.imports import find_imports
from delta_core.review.rules.markdown import parse_blocks
from delta_core.review.rules.non_rules import mark_non_rules
from delta_core.review.rules.numbering import Numbering
from delta_core.review.rules.outline import DraftSection, Item, build_outline
from delta_core.review.rules.selection import INCLUDE_HINT, RuleFile, RuleSettings, name_ids
from delta_core.review.rules.trees import Tree, read_text

MAX_TOTAL_BYTES = 10_000_000
MAX_IMPORT_DEPTH = 10

_PROSE = ("", ".md", ".mdc", ".mdx", ".markdown", ".txt", ".rst")
_RULESYNC_INDEX = re.compile(
    r"Please also reference the following \w+ as needed\.|rules\[\d+\](?:\{.*\})?:|path: @\S+"
)


class NoRules(UsageError):
    """A file has no rules, or leads only to a file that the settings exclude."""


@dataclass
class _FileLoad:
    """One guideline file and its imports. Nothing of it is kept unless all of it can be read."""

    tree: Tree
    file: RuleFile
    top: str
    """The way from the project's root to the top of the tree."""
    files: dict[str, str] = field(default_factory=dict)
    """The name to show, by real path."""
    already_loaded: bool = False
    """The file, or one that it imports, was in force already."""
    narrowed: dict[str, str] = field(default_factory=dict)
    """The folder that an imported file of rules keeps as its scope, by real path."""
    postponed: list[str] = field(default_factory=list)
    """The imports that are read after every other file, so that they move no id."""

    def display(self, path: str) -> str:
        """The name under which a file of the tree is shown, from the project's root."""
        return replace_surrogates(posixpath.normpath(posixpath.join(self.top, path)))


class Loader:
    """Collects guideline files one at a time, and numbers their rules."""

    def __init__(self, settings: RuleSettings) -> None:
        self.warnings: dict[str, list[str]] = defaultdict(list)
        """By the guideline file that was being added, or under an empty name if none was."""
        self.skipped: dict[str, str] = {}
        self.unreadable: list[UnreadableFile] = []
        self.sections: list[Section] = []
        self.sources: dict[str, None] = {}
        self.numbering = Numbering()
        self._settings = settings
        self._watched: set[str] = set()
        self._folders: dict[tuple[Tree, str], list[str]] = {}
        self._postponed: list[tuple[Tree, RuleFile, str]] = []
        self._size = 0

    def add(self, tree: Tree, file: RuleFile, top: str = "") -> None:
        """Adds a file, or raises UsageError. `top` leads from the project's root to the tree's."""
        load = _FileLoad(tree, file, top)
        shown = load.display(file.path)
        text = self._open(load, file.path, Scope(file.folder), 0)
        passages = [] if text is None else self._split(load, text)
        parts = []
        for passage, scope in passages:
            parts += self._parse(load, passage, scope, tree.real(file.path), 0)
        sections = self.numbering.number_file(
            parts, file.id_prefix, self.warnings[shown], secondary=file.secondary
        )
        if not (sections or load.already_loaded or load.postponed):
            if not passages:
                return
            raise NoRules(
                f"{shown} has no rules.", "Write some as a Markdown list, or delete the file."
            )
        self.sections += sections
        governs_whole_folder = not any(scope.globs for _, scope in passages)
        for real, name in load.files.items():
            if governs_whole_folder:
                self.mark_loaded(tree, real, load.narrowed.get(real, file.folder))
            self.sources[name] = None
            self._watched.add(load.display(real))
        for path in load.postponed:
            prefix = name_ids(path, file.folder)
            imported = RuleFile(path, file.folder, secondary=True, id_prefix=prefix)
            self._postponed.append((tree, imported, top))

    def try_to_add(self, tree: Tree, file: RuleFile, top: str = "") -> None:
        """Adds a file, or lists it as skipped if it is broken."""
        try:
            self.add(tree, file, top)
        except UsageError as error:
            self.skip(_FileLoad(tree, file, top).display(file.path), file.folder, error)

    def skip(self, path: str, folder: str, error: UsageError) -> None:
        """Lists a file for `folder` as skipped, and as unreadable if it may have rules."""
        self.skipped[path] = error.cause
        if not isinstance(error, NoRules):
            path, reason = replace_surrogates(path), replace_surrogates(error.cause)
            self.unreadable.append(UnreadableFile(path=path, reason=reason, scope=folder))

    def mark_loaded(self, tree: Tree, real: str, folder: str) -> None:
        """Notes that a file governs `folder`, so that no link or import adds its rules again."""
        self._folders.setdefault((tree, real), []).append(folder)

    def finish(self) -> Rulebook:
        """The rules of every file that was added."""
        for postponed in self._postponed:
            self.try_to_add(*postponed)
        skipped = []
        for path, reason in sorted(self.skipped.items()):
            if path not in self.sources:
                path, reason = replace_surrogates(path), replace_surrogates(reason)
                skipped.append(SkippedFile(path=path, reason=reason))
        return Rulebook(
            sources=list(self.sources),
            warnings=self.list_warnings(),
            skipped=skipped,
            unreadable=self.unreadable,
            sections=self.sections,
            watched=sorted(self._watched.difference(self.sources)),
            included=self._settings.included,
        )

    def list_warnings(self, *, without: Collection[str] = ()) -> list[str]:
        """Each warning once, except those about the guideline files in `without`."""
        found: list[str] = []
        for path, warnings in self.warnings.items():
            if path not in without:
                found += map(replace_surrogates, warnings)
        return list(dict.fromkeys(found))

    def _warn(self, load: _FileLoad, text: str) -> None:
        self.warnings[load.display(load.file.path)].append(text)

    def _open(self, load: _FileLoad, path: str, scope: Scope, depth: int) -> str | None:
        """A file's text. None means that its rules are in force already, or that it is no text."""
        shown, real = load.display(path), load.tree.real(path)
        # A main file governs whatever the permissions say. Only where it links to is in question.
        if (real != path or load.file.secondary) and (reason := self._settings.find_refusal(real)):
            kind = NoRules if self._settings.excludes(real) else UsageError
            subject = shown if real == path else f"{shown} links to a file that"
            raise kind(
                f"{subject} {reason}.",
                "Put the rules in the project, or name their file with --agents-md.",
            )
        if real in load.files:
            return None
        folders = self._folders.get((load.tree, real), ())
        if any(not folder or f"{scope.folder}/".startswith(f"{folder}/") for folder in folders):
            load.already_loaded = True
            return None
        if depth > MAX_IMPORT_DEPTH:
            raise UsageError(
                f"{shown} is over the import depth limit of {MAX_IMPORT_DEPTH}.",
                "Import it from a file nearer the top.",
            )
        load.files[real] = shown
        text = read_text(load.tree, real, shown)
        self._size += len(load.tree.read(real))
        if self._size > MAX_TOTAL_BYTES:
            raise UsageError(
                f"With {shown}, the guidelines are over the limit of {MAX_TOTAL_BYTES:,} bytes.",
                "Shorten them, or pick one file with --agents-md.",
            )
        if "\0" not in text:
            return text
        if not depth:
            raise UsageError(f"{shown} is not a text file.", "Save it as UTF-8 Markdown.")
        self._warn(load, f"{shown} is not imported: it is not a text file.")
        return None

    def _split(self, load: _FileLoad, text: str) -> list[tuple[Passage, Scope]]:
        """The passages that are in force, each with the files that it governs."""
        file, shown = load.file, load.display(load.file.path)
        found = []
        try:
            for passage in READERS[file.syntax](text):
                if passage.unused and not file.included:
                    self.skipped[shown] = f"{passage.unused}. {INCLUDE_HINT}"
                    continue
                scope, broken = make_scope(file.folder, passage.globs, any_depth=passage.any_depth)
                for complaint in broken:
                    self._warn(load, f"{shown}: {complaint}.")
                if scope:
                    found.append((passage, scope))
                else:
                    self.skipped[shown] = f"It governs no file: {broken[0]}."
        except ValueError as error:
            raise UsageError(f"{shown} is broken: {error}.", "Mend it.") from error
        return found

    def _parse(
        self, load: _FileLoad, passage: Passage, scope: Scope, real: str, depth: int
    ) -> list[DraftSection]:
        """The sections of a passage, followed by those of the files that it imports."""
        shown = load.files[real]
        offset = passage.line - 1 if passage.line else 0
        blocks = parse_blocks(replace_surrogates(passage.text), offset)
        for block in blocks:
            if block.unclosed:
                problem = "a code fence is never closed, so the rest is one rule."
                self._warn(load, f"{shown}, line {block.line}: {problem}")
        entries = find_candidates(blocks)
        for entry in entries:
            entry.is_rule = not _RULESYNC_INDEX.match(entry.text)
        imports: dict[str, bool] = {}
        if passage.line is None:
            entries, imports = self._take_imports(load, entries, scope, real)
        mark_non_rules(entries)
        outline = build_outline(entries, shown, self.warnings[load.display(load.file.path)])
        parts = [replace(part, scope=scope) for part in outline]
        for path, is_in_sentence in imports.items():
            # A file whose only sentence points to another one means all of that file's rules.
            is_mention = is_in_sentence and len(entries) > 1
            parts += self._import(load, path, scope, depth + 1, is_mention)
        return parts

    def _take_imports(
        self, load: _FileLoad, entries: list[RuleCandidate], scope: Scope, real: str
    ) -> tuple[list[RuleCandidate], dict[str, bool]]:
        """Returns the candidates that are more than imports, and the paths that are imported.

        Each path comes with whether it stands only in sentences, and never on a line of its own.
        """
        folders = [posixpath.dirname(real)]
        if load.file.secondary:
            # Tools other than Claude Code mostly write an import's path from the top.
            folders += [scope.folder, ""]
        kept = []
        imports: dict[str, bool] = {}
        for entry in entries:
            if "@" not in entry.text:
                kept.append(entry)
                continue
            found = find_imports(entry.text, folders, load.tree, self._settings.find_refusal)
            for problem in found.problems:
                self._warn(load, f"{load.files[real]}, line {entry.line}: {problem}")
            self._watched.update(map(load.display, found.missing))
            for path in found.paths:
                imports[path] = imports.get(path, True) and not found.alone
            for path in found.spaced:
                if load.file.secondary:
                    imports.setdefault(path, False)
                else:
                    load.postponed.append(path)
            if found.alone:
                entry.is_rule = False
            # A line with only a spaced import takes up an id, so that later rules keep theirs.
            if found.spaced or not found.alone:
                kept.append(entry)
        return kept, imports

    def _import(
        self, load: _FileLoad, path: str, scope: Scope, depth: int, is_mention: bool
    ) -> list[DraftSection]:
        """The sections of an imported file. One that is not prose is a single rule."""
        if (text := self._open(load, path, scope, depth)) is None:
            return []
        if posixpath.splitext(path)[1].lower() in _PROSE:
            real = load.tree.real(path)
            parts = self._parse(load, Passage(text), scope, real, depth)
            if own := _find_own_scope(load.display(path), text, scope, is_mention):
                load.narrowed[real] = own.folder
                for part in parts:
                    if part.path == load.files[real]:
                        part.scope = own
            return parts
        if not text.strip():
            return []
        shown = load.display(path)
        item = Item(number=None, text=text.strip(), context="An imported file, whole.", line=1)
        return [DraftSection(shown, heading=shown, title=shown, items=[item], scope=scope)]


def _find_own_scope(path: str, text: str, outer: Scope, is_mention: bool) -> Scope | None:
    """The scope that an imported file of rules keeps. None means that it takes the importer's.

    It keeps the globs that it states. It keeps its folder if a sentence only mentions it, since
    an import on a line of its own is how teams share one file between folders.
    """
    if not (found := find_source(path)):
        return None
    try:
        [whole] = READERS[found.source.syntax](text)
        own, _ = make_scope(found.folder, whole.globs, any_depth=whole.any_depth)
    except ValueError:
        return None
    if own and own.globs:
        return own
    is_below = found.folder.startswith(posixpath.join(outer.folder, ""))
    # A hidden folder, such as `.ai/`, holds rules for the project and not for itself.
    is_ordinary = bool(found.folder) and "/." not in f"/{found.folder}"
    return own if is_mention and is_below and is_ordinary else None
