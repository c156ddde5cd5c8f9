"""Reads guideline files, with what they import, into one rulebook."""

import posixpath
import re
from dataclasses import dataclass, field

from delta_core.base.secrets import is_secret_file
from delta_core.base.text import decode, replace_surrogates
from delta_core.errors import UsageError
from delta_core.rules.entries import RuleCandidate, find_candidates
from delta_core.rules.markdown import parse_blocks
from delta_core.rules.numbering import Numbering
from delta_core.rules.outline import DraftSection, Item, build_outline
from delta_core.rules.trees import MAX_FILE_BYTES, Tree, leaves_tree
from delta_core.schema.rulebook import Rulebook, Section

MAX_TOTAL_BYTES = 10_000_000
MAX_IMPORT_DEPTH = 10

_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`", re.S | re.M)
_IMPORT = re.compile(r"(?<![^\s(*\[：、])@((?:\\ |[^\s`*<>()\[\]\"'，。、])+)")
_PROSE = ("", ".md", ".mdc", ".mdx", ".markdown", ".txt", ".rst")


@dataclass
class _FileLoad:
    """One guideline file and its imports. Nothing of it is kept unless all of it can be read."""

    tree: Tree
    prefix: str
    scope: str
    files: dict[str, str] = field(default_factory=dict)
    """The name to show, by real path."""
    already_loaded: bool = False


class Loader:
    """Collects guideline files one at a time, and numbers their rules."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._numbering = Numbering(self.warnings)
        self._sections: list[Section] = []
        self._sources: dict[str, None] = {}
        self._scopes: dict[tuple[Tree, str], list[str]] = {}
        self._size = 0

    def add(self, tree: Tree, path: str, *, scope: str = "", prefix: str = "") -> None:
        """Adds the file at `path`. `prefix` leads from the project's root to the tree's top."""
        reading = _FileLoad(tree, prefix, scope)
        parts = self._read(reading, path, 0)
        if not parts and not reading.already_loaded:
            raise UsageError(
                f"{_display_path(reading, path)} has no rules.",
                "Write some as a Markdown list, or delete the file.",
            )
        self._sections += self._numbering.sections(parts, scope)
        for real, shown in reading.files.items():
            self._scopes.setdefault((tree, real), []).append(scope)
            self._sources[shown] = None

    def rulebook(self, *, bundled: bool = False) -> Rulebook:
        """The rules of every file added so far."""
        return Rulebook(
            bundled=bundled,
            sources=list(self._sources),
            warnings=[replace_surrogates(warning) for warning in dict.fromkeys(self.warnings)],
            sections=self._sections,
        )

    def _read(self, reading: _FileLoad, path: str, depth: int) -> list[DraftSection]:
        shown, real = _display_path(reading, path), reading.tree.real(path)
        if reason := _find_refusal_reason(real):
            raise UsageError(
                f"{shown} links to a file that {reason}.",
                "Put the rules in the project, or name their file with --agents-md.",
            )
        if real in reading.files:
            return []
        scopes = self._scopes.get((reading.tree, real), ())
        if any(not scope or f"{reading.scope}/".startswith(f"{scope}/") for scope in scopes):
            reading.already_loaded = True
            return []
        if depth > MAX_IMPORT_DEPTH:
            raise UsageError(
                f"{shown} is over the import depth limit of {MAX_IMPORT_DEPTH}.",
                "Import it from a file nearer the top.",
            )
        reading.files[real] = shown
        text = self._decode(reading.tree.read(real), shown)
        if "\0" in text:
            if not depth:
                raise UsageError(f"{shown} is not a text file.", "Save it as UTF-8 Markdown.")
            self.warnings.append(f"{shown} is not imported: it is not a text file.")
            return []
        if depth and posixpath.splitext(path)[1].lower() not in _PROSE:
            item = Item(None, text.strip(), "An imported file, whole.", 1)
            return [DraftSection(shown, shown, shown, items=[item])] if item.text else []
        return self._parse(reading, text, real, depth)

    def _decode(self, data: bytes, shown: str) -> str:
        if len(data) > MAX_FILE_BYTES:
            raise UsageError(
                f"{shown} is over the limit of {MAX_FILE_BYTES:,} bytes for a guideline file.",
                "Shorten it.",
            )
        self._size += len(data)
        if self._size > MAX_TOTAL_BYTES:
            raise UsageError(
                f"With {shown}, the guidelines are over the limit of {MAX_TOTAL_BYTES:,} bytes.",
                "Shorten them, or pick one file with --agents-md.",
            )
        return decode(data).lstrip("\ufeff")

    def _parse(self, reading: _FileLoad, text: str, real: str, depth: int) -> list[DraftSection]:
        shown, found = reading.files[real], parse_blocks(text)
        self.warnings += [
            f"{shown}, line {block.line}: a code fence is never closed, so the rest is one rule."
            for block in found
            if block.unclosed
        ]
        imports: list[str] = []
        kept = [
            e
            for e in find_candidates(found)
            if not self._collect_imports(reading, e, real, imports)
        ]
        parts = build_outline(kept, shown, self.warnings)
        for path in dict.fromkeys(imports):
            parts += self._read(reading, path, depth + 1)
        return parts

    def _collect_imports(
        self, reading: _FileLoad, entry: RuleCandidate, real: str, found: list[str]
    ) -> bool:
        """Adds the entry's imports to `found`. True if it holds nothing else."""
        if "@" not in entry.text:
            return False
        imports = 0
        for written in _IMPORT.findall(_CODE.sub(" ", entry.text)):
            name = written.replace("\\ ", " ").partition("#")[0].rstrip(".,;:!?")
            path = posixpath.normpath(posixpath.join(posixpath.dirname(real), name))
            if problem := _find_import_problem(reading.tree, name, path):
                self.warnings.append(
                    f"{reading.files[real]}, line {entry.line}: "
                    f"@{name} is not imported: it {problem}."
                )
            elif not leaves_tree(path) and reading.tree.has(path):
                found.append(path)
            else:
                continue
            imports += 1
        return imports == len(entry.text.replace("\\ ", "").split())


def _find_import_problem(tree: Tree, name: str, path: str) -> str | None:
    """Why something that is plainly meant as an import is not read."""
    if name.startswith("~/") or leaves_tree(path):
        # "@/components" is a path alias in many JavaScript projects.
        return "is outside the project" if name[0] != "/" or name.endswith(".md") else None
    if not tree.has(path):
        return "does not exist" if name.endswith(".md") else None
    real = tree.real(path)
    return (
        _find_refusal_reason(path)
        or _find_refusal_reason(real)
        or (None if tree.has(real) else "does not exist")
    )


def _find_refusal_reason(path: str) -> str | None:
    if leaves_tree(path):
        return "is outside the project"
    return "may hold secrets" if is_secret_file(path) or ".git" in path.lower().split("/") else None


def _display_path(reading: _FileLoad, path: str) -> str:
    return replace_surrogates(posixpath.normpath(posixpath.join(reading.prefix, path)))
