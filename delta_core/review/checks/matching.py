"""Runs ast-grep in a process of its own, since nothing can interrupt it in a thread.

That process runs this file as a script, so it imports nothing of Delta's.
"""

import json
import signal
import subprocess
import sys
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

Span = tuple[int, int]
"""The first and last line of something, counted from 1."""


class Search(NamedTuple):
    """One code pattern to look for in one source text."""

    language: str
    source: str
    pattern: str
    call_context: str | None
    """Code around the pattern, in which it parses as a call."""


class Surroundings(NamedTuple):
    """A request for the blocks of code around some lines of one source text."""

    language: str
    source: str
    lines: Sequence[int]
    """In order."""


def find_all(jobs: Sequence[Search | Surroundings], seconds: float) -> list[list[range]]:
    """The lines of each span that each job finds. Raises TimeoutError, or OSError if it fails."""
    done = subprocess.run(
        [sys.executable, "-P", __file__, str(seconds)],
        input=json.dumps([job._asdict() for job in jobs]).encode(),
        capture_output=True,
        cwd="/",
    )
    if done.returncode == -signal.SIGALRM:
        raise TimeoutError
    if done.returncode:
        raise OSError(f"exit code {done.returncode}")
    results = []
    for spans in json.loads(done.stdout):
        results.append([range(first, last + 1) for first, last in spans])
    return results


def find(search: Search) -> list[Span]:
    """The span of each match. Raises RuntimeError on a pattern that is not code."""
    from ast_grep_py import Pattern, SgRoot

    root = SgRoot(search.source, search.language).root()
    nodes = root.find_all(pattern=search.pattern)
    if context := search.call_context:
        call = Pattern(context=context, selector="call_expression", strictness="smart")
        nodes += root.find_all(pattern=call)
    places = [node.range() for node in nodes]
    return [(place.start.line + 1, place.end.line + 1) for place in places]


def holds_any(span: Span, lines: Sequence[int]) -> bool:
    """Whether a span holds any of `lines`, which must be in order."""
    index = bisect_left(lines, span[0])
    return index < len(lines) and lines[index] <= span[1]


def _find_surroundings(job: Surroundings) -> list[Span]:
    """The nodes of several lines that hold any of the lines, and their children of several."""
    from ast_grep_py import SgRoot

    spans, waiting = set(), SgRoot(job.source, job.language).root().named_children()
    while waiting:
        node = waiting.pop()
        place = node.range()
        span = (place.start.line + 1, place.end.line + 1)
        if span[0] < span[1]:
            spans.add(span)
            if holds_any(span, job.lines):
                waiting += node.named_children()
    return sorted(spans)


def _serve(seconds: float) -> None:
    import ast_grep_py  # noqa: F401  (loading it does not count against the limit)

    jobs, results = json.load(sys.stdin), []
    # The system enforces the limit, so it holds even if Delta is killed meanwhile.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    for job in jobs:
        if "pattern" in job:
            results.append(find(Search(**job)))
        else:
            results.append(_find_surroundings(Surroundings(**job)))
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    _serve(float(sys.argv[1]))
