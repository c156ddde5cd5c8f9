"""What a review sends for real commits: `python -m benchmarks.review_tokens REPOSITORY...`.

Each commit goes through `delta audit`, under the repository's present rules, to the tests'
loopback API. That counts four characters as a token, and follows the API's rules for caching.
"""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.lab import DELTA, use_scratch_home
from benchmarks.timing import require, run
from tests.support.api import FakeApi
from tests.support.replies import look, verdicts

FEWEST_LINES, MOST_LINES = 30, 300
FIRST_PASS_GOAL, UNCACHED_GOAL = 18_000, 25_000
_COMMITS_SEARCHED = 100
_LINES_READ = 400


@dataclass(frozen=True)
class Sent:
    """What the review of one commit sent."""

    first_pass_tokens: int
    first_pass_requests: int
    uncached_tokens: int
    """Over all its requests, starting from an empty cache."""


class DoubtingReviewer:
    """Doubts one rule, reads part of a changed file, searches for its name, and fails the rule."""

    def __init__(self, path: str) -> None:
        self.doubted: list[str] = []
        self._path = path
        self._pattern = re.escape(Path(path).name)

    def __call__(self, seen: Any) -> Any:
        if not self.doubted:
            self.doubted = seen.rule_ids[:1]
            read = {"read": self._path, "end": _LINES_READ}
            return look(read, {"search": self._pattern})
        return verdicts(default=2 if seen.rule_ids == self.doubted else 5)


def main() -> int:
    """Print the means for each repository and for all. Return 1 if a goal is missed."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.review_tokens")
    parser.add_argument("repositories", nargs="+", type=Path, help="checkouts with their history")
    parser.add_argument("--commits", type=int, default=5, help="how many in each repository")
    parser.add_argument("--save", type=Path, help="a folder for each commit's last prompt")
    arguments = parser.parse_args()
    everything = []
    for repository in arguments.repositories:
        commits = list_commits(repository)[: arguments.commits]
        if not commits:
            parser.error(f"{repository} has no commit of {FEWEST_LINES} to {MOST_LINES} lines")
        sent = [measure(repository, commit, arguments.save) for commit in commits]
        print_means(repository.resolve().name, sent)
        everything += sent
    first_pass, uncached = print_means("All", everything)
    print(f"Goals: {FIRST_PASS_GOAL:,} in one request; {UNCACHED_GOAL:,} uncached")
    return int(first_pass > FIRST_PASS_GOAL or uncached > UNCACHED_GOAL)


def list_commits(repository: Path) -> list[str]:
    """Return the recent commits of a middling size that are not merges, newest first."""
    options = ("--no-merges", f"-{_COMMITS_SEARCHED}", "--format=%x00%H", "--shortstat")
    commits = []
    for entry in run("git", "log", *options, cwd=repository).split("\0")[1:]:
        lines = sum(map(int, re.findall(r"(\d+) (?:insertion|deletion)", entry)))
        if FEWEST_LINES <= lines <= MOST_LINES:
            commits.append(entry.split()[0])
    return commits


def measure(repository: Path, commit: str, save: Path | None) -> Sent:
    """Review one commit, with no stored verdict and an empty cache."""
    changed = run("git", "show", "--format=", "--name-only", "-z", commit, cwd=repository)
    reviewer = DoubtingReviewer(changed.split("\0")[0])
    with use_scratch_home(), FakeApi() as api:
        os.environ.update(api.environment)
        api.always("work-review", reviewer)
        run(DELTA, "audit", f"{commit}^!", "--yes", cwd=repository)
    requests = api.seen()
    require(requests and not api.violations, f"{commit} was not reviewed: {api.violations}")
    if save:
        save.mkdir(parents=True, exist_ok=True)
        (save / f"{commit}.txt").write_text(requests[-1].text, encoding="utf-8")
    other_shards = [seen for seen in requests[1:] if seen.rule_ids != reviewer.doubted]
    first_pass = [requests[0], *other_shards]
    uncached = 0
    for seen in requests:
        uncached += seen.usage["input_tokens"] + seen.usage["cache_creation_input_tokens"]
    return Sent(sum(seen.parts[-1].total_tokens for seen in first_pass), len(first_pass), uncached)


def print_means(name: str, sent: Sequence[Sent]) -> tuple[float, float]:
    """Print one row, and return its mean tokens in a first pass and mean uncached tokens."""
    first_pass = fmean(one.first_pass_tokens for one in sent)
    requests = fmean(one.first_pass_requests for one in sent)
    uncached = fmean(one.uncached_tokens for one in sent)
    print(
        f"{name}, {len(sent)} commits: a first pass of {first_pass:,.0f} tokens in {requests:.1f} "
        f"requests; {uncached:,.0f} uncached with lookups and a second look",
        flush=True,
    )
    return first_pass, uncached


if __name__ == "__main__":
    sys.exit(main())
