"""Allow and deny rules: `shell(…)`, `edit(…)`, `read(…)`, `fetch(…)` and `mcp(server/tool)`."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from delta_core.base.globs import compile_glob
from delta_core.base.text import normalize_nfc
from delta_core.errors import UsageError
from delta_core.shell.parse import words
from delta_core.shell.parse.options import ParsedArguments, parse_arguments
from delta_core.shell.parse.publishing import split_loosely
from delta_core.shell.parse.words import Argv, Word, word_texts
from delta_core.shell.permissions.web_rules import FetchRule

_FORM = re.compile(r"\s*(shell|edit|read|fetch|mcp)\((.*\S.*)\)\s*", re.DOTALL)
_WILDCARD = ("bare", "*")
_EXAMPLES = (
    "Write it like shell(pytest *), edit(src/**), read(secrets/**), fetch(example.com) or "
    "mcp(server/tool)."
)


class ShellRule:
    """A `shell(…)` rule.

    An unquoted `*` stands for anything, and a last lone `*` for nothing too.
    """

    def __init__(self, text: str, body: str) -> None:
        self.text = text
        try:
            found = words.split_into_pieces(body)
        except words.UnclearSyntax as error:
            raise UsageError(
                f"The permission rule {text} is not a single command.",
                "Give each command a rule of its own, and quote characters such as ; | > and (.",
            ) from error
        self._patterns = [_make_pattern(word) for word in found]
        self.matches_all = self._patterns == ["*"]
        spelled = []
        for word in takewhile(lambda word: _WILDCARD not in word, found):
            unquoted = "".join(piece for _, piece in word)
            spelled.append(Word(unquoted))
        self.spelled: Argv = tuple(spelled)
        """The words before the first wildcard."""
        self.exact = len(spelled) == len(found)
        """Whether the rule has no wildcard."""

    def matches(self, argv: Sequence[Word]) -> bool:
        """Whether the whole command fits the rule."""
        line = "\0".join(word_texts(argv))
        bare = self._patterns[-1] == "*" and fnmatchcase(line, "\0".join(self._patterns[:-1]))
        return bare or fnmatchcase(line, "\0".join(self._patterns))

    def forbids(self, argv: Argv) -> bool:
        """Whether the rule denies a command, which may add arguments and reorder the options."""
        if self.matches(argv):
            return True
        options, operands = self._split_patterns()
        given = parse_arguments(argv)
        given_options = _format_options(given)
        for pattern in options:
            if not any(fnmatchcase(option, pattern) for option in given_options):
                return False
        has_enough = len(given.operands) >= len(operands)
        return has_enough and all(map(fnmatchcase, word_texts(given.operands), operands))

    def might_forbid(self, argv: Argv) -> bool:
        """Whether a command's variables or globs could expand to one that the rule denies."""
        wanted = self._split_patterns()[1]
        for word, pattern in zip(parse_arguments(argv).operands, [*wanted, None], strict=False):
            if not word.known:
                return True
            if pattern is None or not (fnmatchcase(word.text, pattern) or word.could_be(pattern)):
                return pattern is None and not all(word.known for word in argv)
            if not word.plain:
                return True
        return False

    def is_mentioned(self, text: str) -> bool:
        """Whether `text` holds the rule's program and operands, in any order."""
        return set(split_loosely(" ".join(self._split_patterns()[1]))) <= set(split_loosely(text))

    def _split_patterns(self) -> tuple[list[str], list[str]]:
        """The patterns for options, and those for the program and its operands."""
        patterns = self._patterns[:-1] if self._patterns[-1] == "*" else self._patterns
        found = parse_arguments([Word(pattern) for pattern in patterns])
        return _format_options(found), word_texts(found.operands)


def _make_pattern(word: list[words.Piece]) -> str:
    """Return the glob for one word of a rule, in which only an unquoted `*` is special."""
    parts = []
    for piece in word:
        if piece == _WILDCARD:
            parts.append("*")
        else:
            parts.append(glob.escape(piece[1]))
    return "".join(parts)


def _format_options(found: ParsedArguments) -> list[str]:
    options = []
    for option, value in found.options:
        if value:
            options.append(f"{option}={value.text}")
        else:
            options.append(option)
    return options


class PathRule:
    """A `read(…)` or `edit(…)` rule, which holds a `.gitignore` pattern.

    The pattern starts from the project's root, unless it begins with `/`, `~/` or `../`.
    Braces are ordinary characters here, so that a saved rule never covers more than it named.
    """

    def __init__(self, text: str, body: str, root: Path, *, deny: bool) -> None:
        self.text, self._root, self._fold = text, str(root), deny
        self.exact = not re.search(r"[*?\[]", re.sub(r"\\.", "", body))
        self.name = os.path.basename(re.sub(r"\\(.)", r"\1", body))
        self.body = body
        inside, absolute = [], []
        if body.startswith(("/", "~/", "../")):
            whole = os.path.normpath(os.path.join(escape_glob(str(root)), os.path.expanduser(body)))
            fixed = re.split(r"/[^/]*[*?\[\\]", whole)[0]
            absolute = [whole, escape_glob(os.path.realpath(fixed or "/")) + whole[len(fixed) :]]
            # In `.gitignore`, a leading slash means the root. A deny rule covers both readings.
            inside = [body] if deny and body.startswith("/") else []
        elif body in (".", "./"):
            inside = ["**"]
        else:
            inside = [re.sub(r"^\./", "/", body)]
        try:
            if body.startswith(("!", "#")):
                raise ValueError(body)
            normalize = _fold_case if deny else str
            self._inside = [compile_glob(normalize(pattern)) for pattern in inside]
            self._absolute = [compile_glob(normalize(pattern)) for pattern in absolute]
        except ValueError as error:
            raise UsageError(f"The permission rule {text} has a bad pattern.", _EXAMPLES) from error

    def matches(self, path: str) -> bool:
        """Whether the rule covers an absolute path, which ends with a slash if it is a folder."""
        prefix = self._root.rstrip("/") + "/"
        if self._fold:
            path, prefix = _fold_case(path), _fold_case(prefix)
        # The root has no name of its own, so a placeholder lets `*` and `**` match it.
        relative = path[len(prefix) :] or "\0"
        inside = path.startswith(prefix) and any(test(relative) for test in self._inside)
        return inside or any(test(path) for test in self._absolute)


def _fold_case(path: str) -> str:
    """Deny rules ignore case and how an accent is stored, as some file systems do."""
    return normalize_nfc(path).lower()


def escape_glob(path: str) -> str:
    """A pattern for exactly this path."""
    return re.sub(r"([*?\[\]\\]|^[!#]| $)", r"\\\1", path)


@dataclass
class Rules:
    """Parsed permission rules of one effect (allow or deny), by kind."""

    shell: list[ShellRule] = field(default_factory=list)
    edit: list[PathRule] = field(default_factory=list)
    read: list[PathRule] = field(default_factory=list)
    fetch: list[FetchRule] = field(default_factory=list)
    mcp: list[str] = field(default_factory=list)

    def find_mcp_rule(self, tool: str) -> str | None:
        """The rule that covers a tool named `mcp__server__tool`, or None if none does."""
        for body in self.mcp:
            server, _, name = body.partition("/")
            server = re.sub(r"[^\w*-]", "_", server, flags=re.ASCII)
            name = re.sub(r"[^\w*-]", "_", name, flags=re.ASCII)
            if fnmatchcase(tool, f"mcp__{server}__{name or '*'}"):
                return f"mcp({body})"
        return None


def read_rules(texts: Iterable[str], root: Path, *, deny: bool = False) -> Rules:
    """Parses rules as the settings spell them. Raises UsageError on a malformed one."""
    rules = Rules()
    for text in texts:
        match = _FORM.fullmatch(text)
        if not match:
            raise UsageError(f"{text!r} is not a permission rule.", _EXAMPLES)
        kind, body = match[1], match[2].strip()
        if kind == "shell":
            rules.shell.append(ShellRule(text, body))
        elif kind == "fetch":
            rules.fetch.append(FetchRule(text, body))
        elif kind == "mcp":
            rules.mcp.append(body)
        else:
            paths = rules.edit if kind == "edit" else rules.read
            paths.append(PathRule(text, body, root, deny=deny))
    return rules
