"""Picks the names that a change defines, exports, renames or removes, in any language."""

import re
from collections.abc import Iterable, Iterator, Sequence
from posixpath import basename, splitext

from delta_core.base.schema.changes import FileChange, Hunk
from delta_core.review.evidence.context.enclosing import COMMENT, PROSE

_LONGEST_LINE = 400
_NAME = r"[A-Za-z_][A-Za-z0-9_]{2,79}"
_WORD = re.compile(rf"(?<![\w-])--[a-z][a-z0-9-]{{2,60}}|\b{_NAME}\b", re.ASCII)
_COMPOUND = re.compile(r"^--|[A-Za-z0-9]_[A-Za-z0-9]|[a-z0-9][A-Z]")
_KEY = re.compile(r"""\s*(?:- )?["']?([A-Za-z_][\w.-]{2,79})["']?\s*[:=]""", re.ASCII)
_DATA = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".properties", ".arb", ".ftl")
_MODIFIER = "export|pub|public|private|protected|internal|static"
_DEFINITIONS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        # After a keyword, as in `def name`, `class Name` and `func (s *Store) Name`.
        r"""\s*(?:[\w@#()]+ +){0,5}?(?:def|defp|defmacro|defmodule|fn|fun|func|function|sub|class"""
        r"|struct|enum|trait|interface|type|module|mod|object|record|protocol|message|define)\*? +"
        rf"(?:\([^()]*\) *|<[^<>]*> *|class +)?(?:\w+[.:])*({_NAME})",
        # A variable at the top of a file, or a field with a modifier.
        rf"(?:(?:const|let|var|val) +|\s*(?:{_MODIFIER})\S* +(?:[\w<>\[\],?.]+ +){{0,5}}?)?"
        rf"\$?({_NAME}) *(?::[^=\n]+)?=(?!=)",
        # After a type, as in `static int name(`.
        r"\s*(?!(?:return|new|await|else|throw|raise|yield|if|while|for|assert|go|defer|not|with"
        rf"|elif|case|in|from|import)\b)(?:\w[\w<>\[\],?.:*&]* +){{1,6}}[*&]*(?:\w+::)*({_NAME})\(",
        # A method or shell function with no keyword, as in `name(a, b) {`.
        rf"\s*({_NAME})\([^()]*\) *(?::[^{{}}]+)?\{{ *$",
    )
]
_EXPORT = re.compile(r"\s*(?:export\b|pub use\b|(?:module\.)?exports\b|__all__|@?EXPORT|-export)")
_IMPORT = re.compile(r"\s*(?:import|from|use|using|require)\s")
_LISTED = re.compile(rf"""\s*["']?{_NAME}["']?,\s*$""")
_KEYWORDS = frozenset((
    "abstract", "all", "and", "any", "args", "async", "auto", "await", "bool", "boolean", "byte",
    "catch", "char", "class", "cls", "const", "ctx", "def", "default", "defp", "dict", "double",
    "else", "end", "enum", "err", "error", "export", "exports", "extends", "false", "final",
    "float", "for", "foreach", "from", "fun", "func", "function", "impl", "implements", "import",
    "index", "init", "int", "interface", "internal", "kwargs", "let", "lib", "list", "long", "main",
    "mod", "module", "mut", "new", "nil", "none", "not", "null", "number", "object", "override",
    "private", "protected", "pub", "public", "return", "self", "static", "str", "string", "struct",
    "super", "switch", "this", "throws", "true", "type", "undefined", "unsigned", "use", "val",
    "var", "void", "while",
))  # fmt: skip


def find_names(file: FileChange, lines: Sequence[str]) -> list[str]:
    """Returns the names to search the project for, the most telling first.

    `lines` are the file's lines after the change.
    """
    old_name, suffix = splitext(basename(file.old_path or file.path))
    gone = [old_name] if file.status in ("deleted", "renamed") else []
    new = [old_name] if file.status == "added" else []
    if suffix.lower() in PROSE:
        return _keep_searchable([*gone, *(name + suffix for name in new)])
    added, removed = (_keep_code(n.text for n in file.lines(side)) for side in ("added", "removed"))
    in_added, in_removed = _list_words(added), _list_words(removed)
    lost, gained = _subtract(in_removed, in_added), _subtract(in_added, in_removed)
    if suffix.lower() in _DATA:
        old_keys, new_keys = ([m[1] for m in map(_KEY.match, s) if m] for s in (removed, added))
        keys = _subtract(old_keys, new_keys) + _subtract(new_keys, old_keys)
        return _keep_searchable([*gone, *keys, *filter(_COMPOUND.search, lost + gained), *new])
    signatures = [pair for hunk in file.hunks for pair in _find_changed_signatures(hunk)]
    declared = _list_words(line for _, line in signatures)
    exported = _list_words(n for n in added + removed if _EXPORT.match(n) or _LISTED.match(n))
    fields = {m[1] for n in removed if (m := _KEY.match(re.sub(r"(?:self|this)\.|@", "", n)))}
    changed = {line.new for line in file.lines("added")}
    unchanged = _list_words(line for n, line in enumerate(lines, 1) if n not in changed)
    # A name that the change imports is defined elsewhere, so the change does not add it.
    known = unchanged | _list_words(filter(_IMPORT.match, added))
    return _keep_searchable(
        [
            *gone,
            *(word for word in lost if word in declared and file.status != "deleted"),
            *(name for name, _ in signatures),
            *(word for word in lost + gained if word in exported),
            *(w for w in lost if w not in unchanged and (w in fields or _COMPOUND.search(w))),
            *(w for w in gained if w in declared and file.status != "added"),
            *(w for w in gained if w not in known and _COMPOUND.search(w)),
            *new,
        ]
    )


def _find_changed_signatures(hunk: Hunk) -> Iterator[tuple[str, str]]:
    """Each changed line that defines a name or lists its parameters, with that name."""
    name, open_brackets = "", 0
    for line in hunk.lines:
        if not _keep_code([line.text]):
            continue
        if match := next(filter(None, (one.match(line.text) for one in _DEFINITIONS)), None):
            name, open_brackets = match[1], 0
        elif open_brackets <= 0:
            continue
        if line.kind != "context":
            yield name, line.text
        # A replaced line would otherwise close its brackets twice.
        if line.kind != "removed" or match:
            open_brackets += line.text.count("(") - line.text.count(")")


def _subtract(words: Iterable[str], unwanted: Iterable[str]) -> list[str]:
    left_out = set(unwanted)
    return [word for word in words if word not in left_out]


def _keep_code(lines: Iterable[str]) -> list[str]:
    return [
        line
        for line in lines
        if len(line) <= _LONGEST_LINE and (not COMMENT.match(line) or line.startswith("#define"))
    ]


def _list_words(lines: Iterable[str]) -> dict[str, None]:
    """The words in order, as the keys of a dictionary."""
    return dict.fromkeys(_WORD.findall("\n".join(lines)))


def _keep_searchable(names: Iterable[str]) -> list[str]:
    return [
        name
        for name in dict.fromkeys(names)
        if re.fullmatch(r"[\w.-]{3,80}", name, re.ASCII)
        and name.strip("_").lower() not in _KEYWORDS
    ]
