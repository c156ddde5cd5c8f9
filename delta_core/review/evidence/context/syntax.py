"""Finds the syntax nodes around some lines, with ast-grep in a process that can be timed out.

That process runs this file as a script, so it imports nothing of Delta's.
"""

import json
import subprocess
import sys
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from posixpath import splitext

Span = tuple[int, int]
"""The first and last line of something, counted from 1."""

_SECONDS = 10
_SUFFIXES = {
    "bash": "sh bash", "c": "c", "cpp": "cc cpp cxx h hh hpp", "csharp": "cs", "css": "css",
    "dart": "dart", "elixir": "ex exs", "go": "go", "haskell": "hs", "hcl": "hcl tf",
    "html": "htm html", "java": "java", "javascript": "cjs js jsx mjs", "json": "json",
    "kotlin": "kt kts", "lua": "lua", "nix": "nix", "php": "php", "python": "py pyi",
    "ruby": "rake rb", "rust": "rs", "scala": "sc scala", "solidity": "sol", "swift": "swift",
    "tsx": "tsx", "typescript": "cts mts ts", "yaml": "yaml yml",
}  # fmt: skip
_LANGUAGES = {f".{end}": name for name, ends in _SUFFIXES.items() for end in ends.split()}


def parse_spans(files: Mapping[str, tuple[str, Sequence[int]]]) -> dict[str, list[Span]]:
    """Takes each file's text and some of its lines, in order, and returns the spans around them.

    A file is left out if its language is unknown, and all are if parsing fails or takes too long.
    """
    jobs = {
        path: (language, *file)
        for path, file in files.items()
        if (language := _LANGUAGES.get(splitext(path)[1].lower()))
    }
    if not jobs:
        return {}
    try:
        done = subprocess.run(
            [sys.executable, "-P", __file__],
            input=json.dumps(jobs).encode(),
            capture_output=True,
            cwd="/",
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return {}
    return {path: [(a, b) for a, b in spans] for path, spans in json.loads(done.stdout).items()}


def holds_any(span: Span, lines: Sequence[int]) -> bool:
    """Whether a span holds any of `lines`, which must be in order."""
    index = bisect_left(lines, span[0])
    return index < len(lines) and lines[index] <= span[1]


def _find_spans(language: str, text: str, lines: Sequence[int]) -> list[Span]:
    """The nodes of several lines that hold any of `lines`, and their children of several lines."""
    from ast_grep_py import SgRoot

    spans, waiting = set(), SgRoot(text, language).root().named_children()
    while waiting:
        node = waiting.pop()
        place = node.range()
        span = (place.start.line + 1, place.end.line + 1)
        if span[0] < span[1]:
            spans.add(span)
            if holds_any(span, lines):
                waiting += node.named_children()
    return sorted(spans)


if __name__ == "__main__":
    json.dump({path: _find_spans(*job) for path, job in json.load(sys.stdin).items()}, sys.stdout)
