"""File patterns: those of `.gitignore`, and braces as in `*.{ts,tsx}`."""

import re
from collections.abc import Callable, Sequence

from delta_core.base.text import normalize_nfc

MAX_PATTERNS = 1000
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """Whether a path matches. No patterns match everything. Raises ValueError on a bad one."""
    if not globs:
        return lambda path: True
    from pathspec import PathSpec

    patterns = [re.sub(r"^(!?)\./", r"\1/", normalize_nfc(glob)) for glob in expanded(globs)]
    if all(pattern.startswith("!") for pattern in patterns):
        patterns.insert(0, "**")
    try:
        spec = PathSpec.from_lines("gitignore", patterns, backend="simple")
    except re.error as error:
        raise ValueError(error.msg) from error
    # In these patterns nothing matches a newline, which would let such a name slip past.
    return lambda path: spec.match_file(normalize_nfc(path).replace("\n", " "))


def expanded(globs: Sequence[str]) -> list[str]:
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
