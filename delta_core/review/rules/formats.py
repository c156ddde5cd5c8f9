"""Reads what a rule file governs, as each tool writes it, as patterns from the root."""

import glob as globbing
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from delta_core.base.globs import compile_globs, expand_braces
from delta_core.base.rule_sources import Syntax
from delta_core.base.yamlfile import Document
from delta_core.review.rules.front_matter import read_front_matter, split_list

_BLOCK_TEXT = re.compile(r":\s*[|>][-+\d]*\s*(#.*)?$")
_EVERYTHING = ("**", "**/*")
_GLOB_KEYS = ("paths", "globs", "applyTo", "fileMatchPattern")


@dataclass(frozen=True)
class Passage:
    """Markdown with rules that all govern the same files."""

    text: str
    globs: list[str] = field(default_factory=list)
    """Empty means every file."""
    any_depth: bool = False
    """Whether a glob without a slash, such as `*.py`, matches in subfolders too."""
    unused: str = ""
    """Why its tool would not apply it unasked. Empty means that it would."""
    line: int | None = None
    """Where it starts in a file of settings. None means that it is a whole Markdown file."""


Reader = Callable[[str], list[Passage]]
"""Finds the rules in a file's text. Raises ValueError or UsageError if the file is broken."""


def _read_plain(text: str) -> list[Passage]:
    return [Passage(text)]


def _read_paths(text: str) -> list[Passage]:
    """The file always applies, unless a list of globs limits it."""
    front = read_front_matter(text)
    globs = []
    for key in _GLOB_KEYS:
        globs += front.get_list(key)
    return [Passage(front.body, globs)]


def _read_cursor(text: str) -> list[Passage]:
    front = read_front_matter(text)
    if front.values.get("alwaysApply") is True:
        return [Passage(front.body)]
    globs = front.get_list("globs")
    unused = ""
    if not globs:
        unused = "Cursor loads it only on request: it has no `globs`, and no `alwaysApply: true`"
    return [Passage(front.body, globs, any_depth=True, unused=unused)]


def _read_copilot(text: str) -> list[Passage]:
    front = read_front_matter(text)
    globs = front.get_list("applyTo")
    unused = "" if globs else "Copilot loads it only on request: it has no `applyTo`"
    if "code-review" in front.get_list("excludeAgent"):
        unused = "Its `excludeAgent` keeps it out of code review"
    return [Passage(front.body, globs, unused=unused)]


@dataclass(frozen=True)
class _ModeReader:
    """For tools with one key that says whether a file applies always, by path or on request."""

    key: str
    always: str
    by_path: str
    globs_key: str

    def __call__(self, text: str, /) -> list[Passage]:
        front = read_front_matter(text)
        mode, globs = front.get_text(self.key), front.get_list(self.globs_key)
        if mode == self.always:
            return [Passage(front.body)]
        unused = ""
        if mode == self.by_path and not globs:
            unused = f"It has `{self.key}: {mode}` and no `{self.globs_key}`"
        elif mode not in ("", self.by_path):
            unused = f"Its tool loads it only on request: it has `{self.key}: {mode}`"
        return [Passage(front.body, globs, any_depth=True, unused=unused)]


def _read_coderabbit(text: str) -> list[Passage]:
    document, lines = Document(text, "The file"), text.split("\n")
    passages = []
    for index, entry in enumerate(_list_entries(document.data, "reviews", "path_instructions")):
        location = ("reviews", "path_instructions", index, "instructions")
        line = document.line(location)
        if _BLOCK_TEXT.search(lines[line - 1]):
            line += 1
        instructions = _get_text(entry, "instructions")
        # Authors write a list under `>` and never notice that YAML joins its lines.
        instructions = document.read_unfolded(location) or instructions
        passages.append(Passage(instructions, split_list(entry.get("path")), line=line))
    return passages


def _read_greptile(text: str) -> list[Passage]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON ({error})") from error
    entries = [*_list_entries(data, "rules"), *_list_entries(data, "customContext", "rules")]
    if isinstance(data, dict) and isinstance(data.get("instructions"), str):
        entries.append({"rule": data["instructions"]})
    passages = []
    for entry in entries:
        if entry.get("enabled") is not False and (rule := _get_text(entry, "rule")):
            start = max(text.find(json.dumps(rule, ensure_ascii=False)), 0)
            line = text.count("\n", 0, start) + 1
            passages.append(
                Passage(rule, split_list(entry.get("scope")), any_depth=True, line=line)
            )
    return passages


def _list_entries(data: Any, *keys: str) -> Iterator[Mapping[str, object]]:
    """The mappings in the list that `keys` lead to, which may be absent."""
    for key in keys:
        if data is not None and not isinstance(data, dict):
            raise ValueError(f"it has no mapping where `{key}` belongs")
        data = (data or {}).get(key)
    entries = data or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise ValueError(f"its `{'.'.join(keys)}` is not a list of mappings")
    yield from entries


def _get_text(entry: Mapping[str, object], key: str) -> str:
    if not isinstance(value := entry.get(key), str):
        raise ValueError(f"an entry has no `{key}` text")
    return value


READERS: Mapping[Syntax, Reader] = {
    "plain": _read_plain,
    "paths": _read_paths,
    "cursor": _read_cursor,
    "copilot": _read_copilot,
    "windsurf": _ModeReader("trigger", "always_on", "glob", "globs"),
    "kiro": _ModeReader("inclusion", "always", "fileMatch", "fileMatchPattern"),
    "coderabbit": _read_coderabbit,
    "greptile": _read_greptile,
}


@dataclass(frozen=True)
class Scope:
    """The files that some rules govern. `Rule` explains the fields."""

    folder: str = ""
    globs: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()


def make_scope(
    folder: str, globs: Sequence[str], *, any_depth: bool
) -> tuple[Scope | None, list[str]]:
    """The scope, and a complaint about each broken glob. None means that all of them are broken."""
    kept, patterns, complaints = [], [], []
    for glob in globs:
        try:
            found = []
            for expanded in expand_braces([glob]):
                found += _anchor(expanded, folder, any_depth)
            if "[" in glob or "\\" in glob:  # Compiling is slow, and nothing else can be broken.
                compile_globs(found)
        except ValueError as error:
            complaints.append(f"the glob {glob} matches nothing: {error}")
        else:
            kept.append(glob)
            patterns += found
    if globs and not kept:
        return None, complaints
    exclusions = [glob for glob in kept if glob.startswith("!")]
    if not kept or (not exclusions and any(glob in _EVERYTHING for glob in kept)):
        return Scope(folder), complaints
    if exclusions == kept:
        patterns.insert(0, match_folder(folder))
    expand_braces(patterns)  # Raises ValueError if all the globs together are too many.
    return Scope(folder, tuple(kept), tuple(patterns)), complaints


def match_folder(folder: str) -> str:
    """The pattern for everything in a folder."""
    return f"/{globbing.escape(folder)}/**" if folder else "/**"


def _anchor(glob: str, folder: str, any_depth: bool) -> list[str]:
    """Turns a glob of a file that governs `folder` into patterns from the root."""
    sign = "!" if glob.startswith("!") else ""
    body = glob.removeprefix("!")
    if any_depth and "/" not in body.rstrip("/"):
        body = f"**/{body}"
    body = body.removeprefix("./").lstrip("/")
    patterns = [f"{sign}{match_folder(folder).removesuffix('**')}{body}"]
    # In a subfolder's file, some teams write globs from that folder and others from the root.
    if folder:
        patterns.append(f"{sign}/{body}")
    return patterns
