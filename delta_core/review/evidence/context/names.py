"""Picks the names and values that a change defines, replaces or removes, in any language."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from posixpath import basename, splitext
from typing import Literal

from delta_core.base.schema.changes import FileChange, Hunk
from delta_core.changes.snapshots.content import is_prose
from delta_core.review.evidence.context.enclosing import COMMENT
from delta_core.review.evidence.diff import list_touched_lines

Role = Literal["defined", "parameter", "replaced", "edited", "used"]
"""What a change does with a name. `edited` is a function or class whose body it changes."""

_LONGEST_LINE = 400
_LONGEST_REPLACEMENT = 20
_LINES_TRACED = 50
_LINES_ABOVE = 400
_NAME = r"[A-Za-z_][A-Za-z0-9_]{2,79}"
_WORD = re.compile(rf"(?<![\w-])--[a-z][a-z0-9-]{{2,60}}|\b{_NAME}\b", re.ASCII)
_COMPOUND = re.compile(r"^--|[A-Za-z0-9]_[A-Za-z0-9]|[a-z0-9][A-Z]")
_VALUES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"""["'`](\w[ !#-&(-_a-~]{1,58}\w)["'`]""",  # A quoted text.
        r"\w+(?:[.-]\w+)+",  # A version, a host or a dotted name.
        r"(?<![\w.])\d{2,}\b(?!\.\d)",  # A number.
        r"(?<![\w.])(\w{3,})\(",  # A call.
    )
]
_STRING = re.compile(r""""[^"]*"|'[^']*'""")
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


def find_names(file: FileChange, lines: Sequence[str]) -> dict[str, Role]:
    """Returns what to search the project for, the most telling first.

    `lines` are the file's lines after the change.
    """
    old_name, suffix = splitext(basename(file.old_path or file.path))
    is_page = is_prose(file.old_path or file.path)
    groups: list[tuple[Role, list[str]]] = []
    if file.status in ("deleted", "renamed"):
        groups.append(("defined", [old_name]))
    if is_page:
        # In prose, only a value with a digit is likely to stand for the same thing elsewhere.
        values = [value for value in _find_replaced_values(file) if re.search(r"\d", value)]
        groups.append(("replaced", values))
    elif suffix.lower() in _DATA:
        groups += _group_names_in_data(file)
    else:
        groups += _group_names_in_code(file, lines)
    if file.status == "added":
        # A page is linked to by its whole name, and code is imported without its suffix.
        new_name = old_name + suffix if is_page else old_name
        groups.append(("defined", [new_name]))
    roles: dict[str, Role] = {}
    for role, names in groups:
        for name in filter(_is_searchable, names):
            roles.setdefault(name, role)
    return roles


def _group_names_in_data(file: FileChange) -> list[tuple[Role, list[str]]]:
    added, removed = _list_code(file, "added"), _list_code(file, "removed")
    new_keys = [match[1] for match in map(_KEY.match, added) if match]
    old_keys = [match[1] for match in map(_KEY.match, removed) if match]
    in_added, in_removed = _list_words(added), _list_words(removed)
    words = _subtract(in_removed, in_added) + _subtract(in_added, in_removed)
    # A new key, or one of a deleted file, that many files hold is a word of the format.
    removed_role: Role = "used" if file.status == "deleted" else "defined"
    return [
        (removed_role, _subtract(old_keys, new_keys)),
        ("used", _subtract(new_keys, old_keys)),
        ("replaced", _find_replaced_values(file)),
        ("used", list(filter(_COMPOUND.search, words))),
    ]


def _group_names_in_code(file: FileChange, lines: Sequence[str]) -> list[tuple[Role, list[str]]]:
    added, removed = _list_code(file, "added"), _list_code(file, "removed")
    in_added, in_removed = _list_words(added), _list_words(removed)
    lost, gained = _subtract(in_removed, in_added), _subtract(in_added, in_removed)
    signatures: list[tuple[str, str]] = []
    for hunk in file.hunks:
        signatures += _find_changed_signatures(hunk)
    defined = [name for name, _ in signatures]
    exported = _list_words(filter(_may_export, added + removed))
    parameters = []
    if file.status in ("modified", "renamed"):
        declared = _list_words(_STRING.sub("", line) for _, line in signatures)
        parameters = [word for word in lost + gained if word in declared and word not in defined]
    removed_fields = set()
    for line in removed:
        if assignment := _KEY.match(re.sub(r"(?:self|this)\.|@", "", line)):
            removed_fields.add(assignment[1])
    changed = {line.new for line in file.lines("added")}
    unchanged = _list_words(line for number, line in enumerate(lines, 1) if number not in changed)
    # A name that the change imports is defined elsewhere, so the change does not add it.
    known = unchanged | _list_words(filter(_IMPORT.match, added))
    dropped = []
    for word in _subtract(lost, unchanged):
        if word in removed_fields or _COMPOUND.search(word):
            dropped.append(word)
    return [
        ("parameter", [word for word in parameters if word in lost]),
        # Nothing can depend on a name that is new. If many files hold it, they mean another thing.
        ("defined", [name for name in defined if name in in_removed or name in unchanged]),
        ("defined", [word for word in lost + gained if word in exported]),
        ("used", defined),
        ("replaced", _find_replaced_values(file)),
        ("edited", _find_edited_definitions(file, lines)),
        ("used", dropped),
        ("parameter", parameters),
        ("used", [word for word in gained if word not in known and _COMPOUND.search(word)]),
    ]


def _may_export(line: str) -> bool:
    return bool(_EXPORT.match(line) or _LISTED.match(line))


def _find_replaced_values(file: FileChange) -> list[str]:
    """The values, names and calls that were taken out of lines which otherwise stay alike."""
    still_added = set(_list_values("\n".join(line.text for line in file.lines("added"))))
    values = []
    for hunk in file.hunks:
        runs = [list(run) for _, run in groupby(hunk.lines, lambda line: line.kind)]
        for old_run, new_run in pairwise(runs):
            is_replacement = (old_run[0].kind, new_run[0].kind) == ("removed", "added")
            if not is_replacement or len(old_run) + len(new_run) > 2 * _LONGEST_REPLACEMENT:
                continue
            for old in old_run:
                if any(_are_alike(old.text, new.text) for new in new_run):
                    values += _subtract(_list_values(old.text), still_added)
    return values


def _are_alike(old: str, new: str) -> bool:
    """Whether two lines share at least half of their words and signs."""
    if max(len(old), len(new)) > _LONGEST_LINE:
        return False
    old_pieces, new_pieces = (set(re.findall(r"\w+|\S", line)) for line in (old, new))
    return 2 * len(old_pieces & new_pieces) >= max(len(old_pieces), len(new_pieces))


def _list_values(text: str) -> list[str]:
    values = []
    for line in text.split("\n"):
        if len(line) <= _LONGEST_LINE:
            for pattern in _VALUES:
                values += pattern.findall(line)
            values += filter(_COMPOUND.search, _WORD.findall(line))
    return values


def _find_edited_definitions(file: FileChange, lines: Sequence[str]) -> list[str]:
    """The nearest function or class around each changed line, whose callers the change affects."""
    names = []
    for number in list_touched_lines(file)[:_LINES_TRACED]:
        if number > len(lines) or not lines[number - 1].strip():
            continue
        depth = _measure_indent(lines[number - 1])
        for line in reversed(_keep_code(lines[max(number - _LINES_ABOVE, 0) : number - 1])):
            # A line that closes a bracket ends a signature, which starts further up.
            if not line.strip() or _measure_indent(line) >= depth or line.lstrip()[0] in ")]>":
                continue
            depth = _measure_indent(line)
            match = _match_definition(line)
            if match and _is_searchable(match[1]):
                names.append(match[1])
                break
    return names


def _measure_indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _match_definition(line: str) -> re.Match[str] | None:
    for pattern in _DEFINITIONS:
        if match := pattern.match(line):
            return match
    return None


def _find_changed_signatures(hunk: Hunk) -> Iterator[tuple[str, str]]:
    """Each changed line that defines a name or lists its parameters, with that name."""
    name, open_brackets = "", 0
    for line in hunk.lines:
        if not _keep_code([line.text]):
            continue
        if match := _match_definition(line.text):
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


def _list_code(file: FileChange, side: Literal["added", "removed"]) -> list[str]:
    return _keep_code(line.text for line in file.lines(side))


def _keep_code(lines: Iterable[str]) -> list[str]:
    """Returns the lines that are neither comments nor so long that they must be generated."""
    code = []
    for line in lines:
        is_comment = COMMENT.match(line) and not line.startswith("#define")
        if len(line) <= _LONGEST_LINE and not is_comment:
            code.append(line)
    return code


def _list_words(lines: Iterable[str]) -> dict[str, None]:
    """The words in order, as the keys of a dictionary."""
    return dict.fromkeys(_WORD.findall("\n".join(lines)))


def _is_searchable(name: str) -> bool:
    is_plain_text = name.isascii() and name.isprintable() and len(name) <= 80
    is_long_enough = len(name) >= 3 or name.isdigit()
    return is_plain_text and is_long_enough and name.strip("_").lower() not in _KEYWORDS
