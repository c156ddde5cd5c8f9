"""Matches paths against file patterns, for checks, file tools, searches and permission rules.

Patterns are written as in `.gitignore`, and most callers allow braces too, as in `*.{ts,tsx}`.
"""

import re
from collections.abc import Callable, Sequence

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
    tests = [
        (compile_glob(pattern.removeprefix("!"), shallow_star=True), not pattern.startswith("!"))
        for pattern in reversed(patterns)
        if pattern.strip() and not pattern.startswith("#")
    ]

    def matches(path: str) -> bool:
        path = normalize_nfc(path)
        return next((included for test, included in tests if test(path)), default)

    return matches


def compile_glob(pattern: str, *, shallow_star: bool = False) -> Callable[[str], bool]:
    """A test for one pattern, in which braces and `!` are ordinary characters.

    A path that ends with a slash is a folder. A pattern that matches a folder covers all that is
    in it, except that with `shallow_star`, `src/*` stops at the files directly in `src`.
    Raises ValueError on a bad pattern.
    """
    from wcmatch import glob  # late: most commands match no pattern

    if not pattern.endswith("\\ "):
        pattern = pattern.rstrip()
    _validate(pattern)
    if re.fullmatch(r"/?(\*\*/)+", pattern):
        pattern = "*/"  # To wcmatch, `**/` would match files too.
    body = pattern.strip("/")
    if "/" not in pattern.removesuffix("/"):
        body = f"**/{body}"
    forms = [f"{body}/" if pattern.endswith("/") else body]
    if not (shallow_star and pattern.endswith("/*")):
        forms.append(f"{body}/**/*")
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.CASE | glob.FORCEUNIX
    compiled = glob.compile(forms, flags=flags)
    return lambda path: compiled.match(path.removeprefix("./").lstrip("/"))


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
