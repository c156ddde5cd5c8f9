"""Reads guideline files, with what they import, into one rulebook."""

import posixpath
import re
from dataclasses import dataclass, field, replace

from delta_core.base.rule_sources import find_source
from delta_core.base.schema.rulebook import Rulebook, Section, SkippedFile, UnreadableFile
from delta_core.base.text import replace_surrogates
from delta_core.errors import UsageError
from delta_core.review.rules.entries import find_candidates
from delta_core.review.rules.formats import READERS, Passage, Scope, make_scope
from delta_core.review.rules.furniture import mark_non_rules
from delta_core.review.rules.imports import find_imports
from delta_core.review.rules.markdown import parse_blocks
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
    narrowed: dict[str, str] = field(default_factory=dict)
    """The folder that an imported file of rules keeps as its scope, by real path."""
    postponed: list[str] = field(default_factory=list)

    def display(self, path: str) -> str:
        return replace_surrogates(posixpath.normpath(posixpath.join(self.top, path)))


class Loader:
    """Collects guideline files one at a time, and numbers their rules."""

    def __init__(self, settings: RuleSettings) -> None:
        self.warnings: list[str] = []
        self.skipped: dict[str, str] = {}
        self.unreadable: list[UnreadableFile] = []
        self.sections: list[Section] = []
        self.sources: dict[str, None] = {}
        self.numbering = Numbering(self.warnings)
        self._settings = settings
        self._watched: set[str] = set()
        self._folders: dict[tuple[Tree, str], list[str]] = {}
        self._postponed: list[tuple[Tree, RuleFile, str]] = []
        self._size = 0

    def add(self, tree: Tree, file: RuleFile, top: str = "") -> None:
        """Adds a file, or raises UsageError. `top` leads from the project's root to the tree's."""
        load = _FileLoad(tree, file, top)
        shown, parts = load.display(file.path), []
        text = self._open(load, file.path, Scope(file.folder), 0)
        passages = [] if text is None else self._split(load, text)
        for passage, scope in passages:
            parts += self._parse(load, passage, scope, next(iter(load.files)), 0)
        sections = self.numbering.number_file(parts, file.id_prefix, secondary=file.secondary)
        if not (sections or load.already_loaded or load.postponed):
            if not passages:
                return
            raise NoRules(
                f"{shown} has no rules.", "Write some as a Markdown list, or delete the file."
            )
        self.sections += sections
        for real, name in load.files.items():
            if not any(scope.globs for _, scope in passages):
                self.mark_loaded(tree, real, load.narrowed.get(real, file.folder))
            self.sources[name] = None
            self._watched.add(load.display(real))
        self._postponed += [
            (
                tree,
                RuleFile(path, file.folder, secondary=True, id_prefix=name_ids(path, file.folder)),
                top,
            )
            for path in load.postponed
        ]

    def try_to_add(self, tree: Tree, file: RuleFile, top: str = "") -> None:
        """Adds a file, or lists it as skipped if it is broken."""
        try:
            self.add(tree, file, top)
        except UsageError as error:
            self.skip(_FileLoad(tree, file, top).display(file.path), file.folder, error)

    def skip(self, path: str, folder: str, error: UsageError) -> None:
        """Lists a file for `folder` that could not be added. If it may have rules, it is missed."""
        self.skipped[path] = error.cause
        if not isinstance(error, NoRules):
            path, reason = replace_surrogates(path), replace_surrogates(error.cause)
            self.unreadable.append(UnreadableFile(path=path, reason=reason, scope=folder))

    def mark_loaded(self, tree: Tree, real: str, folder: str) -> None:
        """Keeps a link or an import from bringing a file in for `folder` or any folder in it."""
        self._folders.setdefault((tree, real), []).append(folder)

    def finish(self) -> Rulebook:
        """The rules of every file that was added."""
        for postponed in self._postponed:
            self.try_to_add(*postponed)
        return Rulebook(
            sources=list(self.sources),
            warnings=[replace_surrogates(warning) for warning in dict.fromkeys(self.warnings)],
            skipped=[
                SkippedFile(path=replace_surrogates(path), reason=replace_surrogates(reason))
                for path, reason in sorted(self.skipped.items())
                if path not in self.sources
            ],
            unreadable=self.unreadable,
            sections=self.sections,
            watched=sorted(self._watched.difference(self.sources)),
            included=self._settings.included,
        )

    def _open(self, load: _FileLoad, path: str, scope: Scope, depth: int) -> str | None:
        """A file's text. None means that its rules are in force already, or that it is no text."""
        shown, real = load.display(path), load.tree.real(path)
        # A main file governs whatever the permissions say. Only where it links to is in question.
        if (real != path or load.file.secondary) and (reason := self._settings.find_refusal(real)):
            kind = NoRules if self._settings.excludes(real) else UsageError
            raise kind(
                f"{shown} links to a file that {reason}." if real != path else f"{shown} {reason}.",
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
        self.warnings.append(f"{shown} is not imported: it is not a text file.")
        return None

    def _split(self, load: _FileLoad, text: str) -> list[tuple[Passage, Scope]]:
        """The passages that are in force, each with the files that it governs."""
        file, shown, found = load.file, load.display(load.file.path), []
        try:
            for passage in READERS[file.syntax](text):
                if passage.unused and not file.included:
                    self.skipped[shown] = f"{passage.unused}. {INCLUDE_HINT}"
                    continue
                scope, broken = make_scope(file.folder, passage.globs, any_depth=passage.any_depth)
                self.warnings += [f"{shown}: {complaint}." for complaint in broken]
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
        self.warnings += [
            f"{shown}, line {block.line}: a code fence is never closed, so the rest is one rule."
            for block in blocks
            if block.unclosed
        ]
        # Tools other than Claude Code mostly write an import's path from the top.
        folders = [posixpath.dirname(real), *([scope.folder, ""] if load.file.secondary else [])]
        kept, imported, mentioned = [], list[str](), set[str]()
        for entry in find_candidates(blocks):
            entry.is_rule = not _RULESYNC_INDEX.match(entry.text)
            if "@" in entry.text and passage.line is None:
                found = find_imports(entry.text, folders, load.tree, self._settings.find_refusal)
                self.warnings += [f"{shown}, line {entry.line}: {text}" for text in found.problems]
                self._watched.update(map(load.display, found.missing))
                if found.alone:
                    mentioned.difference_update(found.paths)
                else:
                    mentioned.update(path for path in found.paths if path not in imported)
                imported += found.paths
                # Read last, a main file's imports with spaces move none of the ids of its others.
                (imported if load.file.secondary else load.postponed).extend(found.spaced)
                if found.alone and not found.spaced:
                    continue
                if found.alone:
                    entry.is_rule = False
            kept.append(entry)
        mark_non_rules(kept)
        parts = [replace(part, scope=scope) for part in build_outline(kept, shown, self.warnings)]
        for path in dict.fromkeys(imported):
            # A file whose only sentence points to another one means all of that file's rules.
            is_mention = path in mentioned and len(kept) > 1
            parts += self._import(load, path, scope, depth + 1, is_mention)
        return parts

    def _import(
        self, load: _FileLoad, path: str, scope: Scope, depth: int, is_mention: bool
    ) -> list[DraftSection]:
        if (text := self._open(load, path, scope, depth)) is None:
            return []
        if posixpath.splitext(path)[1].lower() in _PROSE:
            real = load.tree.real(path)
            parts = self._parse(load, Passage(text), scope, real, depth)
            if own := _find_own_scope(load.display(path), text, scope, is_mention):
                load.narrowed[real] = own.folder
                for part in parts:
                    part.scope = own if part.path == load.files[real] else part.scope
            return parts
        shown, item = load.display(path), Item(None, text.strip(), "An imported file, whole.", 1)
        return [DraftSection(shown, shown, shown, items=[item], scope=scope)] if item.text else []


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
