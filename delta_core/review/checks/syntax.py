"""Code patterns, matched by ast-grep."""

import posixpath
import re
from collections.abc import Sequence

from delta_core.base.globs import expand_braces
from delta_core.base.text import normalize_nfc
from delta_core.review.checks.matching import Search, find

MAX_SECONDS = 30.0
"""For all the matching that one check does."""

# ast-grep panics, and prints to the terminal, on a language that it lacks. So none reaches it.
LANGUAGES = {
    "bash": "sh bash bats ksh zsh",
    "c": "c h",
    "cpp": "cpp cc cxx c++ hpp hh hxx h cu ino",
    "csharp": "cs",
    "css": "css scss",
    "dart": "dart",
    "elixir": "ex exs",
    "go": "go",
    "haskell": "hs",
    "hcl": "hcl tf tfvars",
    "html": "html htm xhtml",
    "java": "java",
    "javascript": "js jsx mjs cjs",
    "json": "json",
    "kotlin": "kt kts",
    "lua": "lua",
    "nix": "nix",
    "php": "php",
    "python": "py pyi pyw ipynb",
    "ruby": "rb rake gemspec",
    "rust": "rs",
    "scala": "scala sc sbt",
    "solidity": "sol",
    "swift": "swift",
    "typescript": "ts tsx mts cts",
    "tsx": "tsx",
    "yaml": "yaml yml",
}
_ALIASES = {"c#": "csharp", "golang": "go", "shell": "bash"}
_INTERPRETERS = {"bash": "sh", "javascript": "node"}
# Alone, a call parses as something else in these languages, and would never match one.
_CALL_CONTEXTS = {"go": "func f() {{ {} }}", "c": "void f() {{ {}; }}", "cpp": "void f() {{ {}; }}"}
_STRING = re.compile(r"""\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_CALL = re.compile(r"[\w$.:>-]+\(.*\)", re.S)


class CodePattern:
    """A validated ast-grep pattern, and the files that are in its language."""

    def __init__(self, pattern: str, language: str, globs: Sequence[str] = ()) -> None:
        """Raises ValueError on an unknown language or a pattern that is not code."""
        self._pattern = normalize_nfc(pattern.strip())
        self._language = _resolve_language(language)
        included = [glob for glob in expand_braces(globs) if not glob.startswith("!")]
        named = set(map(_get_suffix, included)) - {""}
        others = set(" ".join(LANGUAGES.values()).split())
        self._suffixes = {*LANGUAGES[self._language].split(), *(named - others)}
        try:
            find(self.make_search("", ""))
        except RuntimeError as error:
            raise ValueError(f"it is not one piece of {self._language} code") from error
        # ast-grep accepts a pattern with a bracket left open, which then never matches.
        bare = _STRING.sub("", self._pattern)
        for opening, closing in ("()", "[]", "{}"):
            if bare.count(opening) != bare.count(closing):
                raise ValueError(
                    f"it is not one piece of {self._language} code: a bracket is unpaired"
                )

    def may_read(self, path: str) -> bool:
        """Whether the file could be in this language, judged by its name alone."""
        return _get_suffix(path) in self._suffixes or not _get_suffix(path)

    def reads(self, path: str, source: str) -> bool:
        """Whether the file is in this language, by its suffix or else its `#!` line."""
        if _get_suffix(path):
            return _get_suffix(path) in self._suffixes
        first = source.partition("\n")[0]
        return first.startswith("#!") and _INTERPRETERS.get(self._language, self._language) in first

    def make_search(self, path: str, source: str) -> Search:
        """The search for this pattern in one file."""
        context = _CALL_CONTEXTS.get(self._language) if _CALL.fullmatch(self._pattern) else None
        language = "tsx" if _get_suffix(path) == "tsx" else self._language
        in_context = context and context.format(self._pattern)
        return Search(language, normalize_nfc(source), self._pattern, in_context)


def find_language(path: str) -> str | None:
    """The language that ast-grep can parse a file as, by its name. None if there is none."""
    # Where two languages share a suffix, the later one can also parse the other's files.
    for language, suffixes in reversed(LANGUAGES.items()):
        if _get_suffix(path) in suffixes.split():
            return language
    return None


def _resolve_language(name: str) -> str:
    name = name.strip().lower()
    name = _ALIASES.get(name, name)
    if name in LANGUAGES:
        return name
    for language, suffixes in LANGUAGES.items():
        if name in suffixes.split():
            return language
    raise ValueError(f"the language {name!r} is not one of {', '.join(LANGUAGES)}")


def _get_suffix(path: str) -> str:
    return posixpath.splitext(path)[1][1:].lower()
