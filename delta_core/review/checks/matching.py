"""Runs ast-grep in a process of its own, since nothing can interrupt it in a thread.

That process runs this file as a script, so it imports nothing of Delta's.
"""

import json
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple


class Search(NamedTuple):
    """One code pattern to look for in one source text."""

    language: str
    source: str
    pattern: str
    call_context: str | None
    """Code around the pattern, in which it parses as a call."""


def find(search: Search) -> list[tuple[int, int]]:
    """The first and last line of each match. RuntimeError on a pattern that is not code."""
    from ast_grep_py import Pattern, SgRoot

    root = SgRoot(search.source, search.language).root()
    nodes = root.find_all(pattern=search.pattern)
    if context := search.call_context:
        call = Pattern(context=context, selector="call_expression", strictness="smart")
        nodes += root.find_all(pattern=call)
    places = [node.range() for node in nodes]
    return [(place.start.line + 1, place.end.line + 1) for place in places]


def find_all(searches: Sequence[Search], seconds: float) -> list[list[range]]:
    """The lines of each match of each search. Raises TimeoutError, or OSError if it fails."""
    done = subprocess.run(
        [sys.executable, "-P", __file__, str(seconds)],
        input=json.dumps(searches).encode(),
        capture_output=True,
        cwd="/",
    )
    if done.returncode == -signal.SIGALRM:
        raise TimeoutError
    if done.returncode:
        raise OSError(f"exit code {done.returncode}")
    return [[range(first, last + 1) for first, last in found] for found in json.loads(done.stdout)]


if __name__ == "__main__":
    import ast_grep_py  # noqa: F401  (loading it does not count against the limit)

    asked = [Search(*fields) for fields in json.load(sys.stdin)]
    # The system enforces the limit, so it holds even if Delta is killed meanwhile.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, float(sys.argv[1]))
    json.dump([find(search) for search in asked], sys.stdout)
