"""Matches paths against file patterns, for checks, tools, permission rules and ignore files.

Patterns are written as in `.gitignore`, and most callers allow braces too, as in `*.{ts,tsx}`.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

from delta_core.base.text import normalize_nfc

MAX_PATTERNS = 1000
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_ESCAPE_OR_CLASS = re.compile(r"\\.|\[[!^]?(\]?[^\]/]*)\]", re.S)


def compile_globs(globs: Sequence[str]) -> Callable[[str], bool]:
    """A test of whether a path matches `globs`. Raises ValueError on a bad pattern.

    The last pattern that matches decides, and one that starts with `!` excludes. An empty list
    matches every path, and a list of exclusions matches every other path. `src/*` means the
    files directly in `src`.
    """
    if not globs:
        return lambda path: True
    patterns = [re.sub(r"^(!?)\./", r"\1/", normalize_nfc(glob)) for glob in expand_braces(globs)]
    default = all(pattern.startswith("!") for pattern in patterns)
    tests = []
    for pattern in reversed(patterns):
        if pattern.strip() and not pattern.startswith("#"):
            test = compile_glob(pattern.removeprefix("!"), shallow_star=True)
            tests.append((test, not pattern.startswith("!")))

    def matches(path: str) -> bool:
        path = normalize_nfc(path)
        for test, is_included in tests:
            if test(path):
                return is_included
        return default

    return matches


def compile_glob(pattern: str, *, shallow_star: bool = False) -> Callable[[str], bool]:
    """A test for one pattern, in which braces and `!` are ordinary characters.

    A path that ends with a slash is a folder. A pattern that matches a folder covers all that is
    in it, except that with `shallow_star`, `src/*` stops at the files directly in `src`.
    Raises ValueError on a bad pattern.
    """
    pattern = _strip_pattern(pattern)
    forms = [_anchor(pattern)]
    if not (shallow_star and pattern.endswith("/*")):
        forms.append(f"{forms[0].rstrip('/')}/**/*")
    matches = compile_exact(forms)
    return lambda path: matches(path.removeprefix("./").lstrip("/"))


def compile_ignore_file(text: str) -> Callable[[str], bool | None]:
    """A test of whether a `.gitignore` file ignores a path. None means that no line matches it.

    A path that ends with a slash is a folder. As in git, the caller must not enter an ignored one.
    """
    tests = []
    for line in reversed(text.split("\n")):
        # Git passes over a malformed pattern.
        with suppress(ValueError):
            if not line.startswith("#"):
                form = _anchor(_strip_pattern(line.removeprefix("!")))
                # To wcmatch, `a/**` would match the folder `a` too.
                form = re.sub(r"/\*\*(/?)$", r"/**/*\1", form)
                tests.append((compile_exact([form]), not line.startswith("!")))

    def is_ignored(path: str) -> bool | None:
        for matches, ignores in tests:
            if matches(path):
                return ignores
        return None

    return is_ignored


def compile_exact(patterns: Sequence[str], *, ignore_case: bool = False) -> Callable[[str], bool]:
    """A test of whether any pattern matches a path from its start to its end."""

    # Most commands and hooks load patterns that they never match anything against.
    @cache
    def compile_on_first_use() -> Callable[[str], bool]:
        from wcmatch import glob

        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX
        flags |= glob.IGNORECASE if ignore_case else glob.CASE
        return glob.compile(patterns, flags=flags).match

    return lambda path: compile_on_first_use()(path)


def _strip_pattern(pattern: str) -> str:
    """The pattern without its trailing spaces. Raises ValueError if it is a bad one."""
    if not pattern.endswith("\\ "):
        pattern = pattern.rstrip()
    _validate(pattern)
    return pattern


def _anchor(pattern: str) -> str:
    """Spells a pattern from the top folder. One without an inner slash matches at any depth."""
    if re.fullmatch(r"/?(\*\*/)+", pattern):
        pattern = "*/"  # To wcmatch, `**/` would match files too.
    body = pattern.strip("/")
    if "/" not in pattern.removesuffix("/"):
        body = f"**/{body}"
    return f"{body}/" if pattern.endswith("/") else body


def _validate(pattern: str) -> None:
    """Refuses mistakes that wcmatch would turn into a pattern that silently matches nothing."""
    if not pattern:
        raise ValueError("it is empty")
    if any(_ESCAPE_OR_CLASS.sub("", part).endswith("\\") for part in pattern.split("/")):
        raise ValueError("a backslash has nothing to escape")
    for members in _ESCAPE_OR_CLASS.findall(pattern):
        for first, last in re.findall(r"(.)-(.)", members):
            if first > last:
                raise ValueError(f"bad character range {first}-{last}")


def expand_braces(globs: Sequence[str]) -> list[str]:
    """The patterns with each `{a,b}` written out. Raises ValueError if there are too many.

    Unlike wcmatch's own braces, these allow a space after a comma and leave `{1..3}` alone, as
    patterns that users have saved expect.
    """
    done, waiting = [], list(reversed(globs))
    while waiting:
        glob = waiting.pop()
        if braces := _BRACES.search(glob):
            before, after = glob[: braces.start()], glob[braces.end() :]
            waiting += [before + choice.strip() + after for choice in braces[1].split(",")[::-1]]
        else:
            done.append(glob)
        if len(done) + len(waiting) > MAX_PATTERNS:
            raise ValueError(f"it expands to more than {MAX_PATTERNS:,} patterns")
    return done
