"""Time and cost with a simulated model: the real SDK, and a scripted server that keeps a pace."""

import asyncio
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from benchmarks import bare_agent, driving, projects, replies
from benchmarks.driving import Run
from benchmarks.figures import Figure
from benchmarks.lab import Lab
from benchmarks.timing import require

_MANY_RULES = 216
_REVIEWERS = {
    "grouped verdicts": replies.review_in_groups,
    "a verdict a rule": replies.review_rule_by_rule,
}


def review(lab: Lab) -> Iterator[Figure]:
    root = projects.edit_modules(
        projects.create_project(lab.folder / "project", rules=_MANY_RULES), 10
    )
    _review(
        lab, root, replies.review_in_groups, simulated=False
    )  # neither side pays for late imports
    for style, reviewer in _REVIEWERS.items():
        split, _ = _review(lab, root, reviewer)
        with patch("delta_core.review.verdict_requests.ONE_REQUEST", sys.maxsize):
            whole, requests = _review(lab, root, reviewer)
        require(requests == 1, f"the baseline took {requests} requests")
        name = f"Simulated: {_MANY_RULES} rules, {style}"
        yield Figure(f"{name}, time", split.seconds, whole.seconds, at_most=1 / 5)
        yield Figure(f"{name}, cost", split.usage.cost_usd, whole.usage.cost_usd, "$", at_most=1.5)


def _review(
    lab: Lab, root: Path, reviewer: replies.Reviewer, *, simulated: bool = True
) -> tuple[Run, int]:
    async def reviewed() -> Run:
        return await driving.review(root, await driving.warm_model())

    with lab.api(simulated=simulated) as api:
        api.always("work-review", reviewer)
        return asyncio.run(reviewed()), len(api.seen())


def fix(lab: Lab) -> Iterator[Figure]:
    alone: list[Run] = []
    held: dict[str, list[Run]] = {style: [] for style in _REVIEWERS}
    for number in range(lab.sizes.long_rounds):
        with lab.api(simulated=True) as api:
            api.on("execute", *replies.fix_steps())
            root = projects.create_project(lab.folder / f"bare {number}")
            alone.append(asyncio.run(bare_agent.request(root, replies.FIX_REQUEST)))
        for style, reviewer in _REVIEWERS.items():
            with lab.api(simulated=True) as api:
                replies.script_task(api, replies.fix_steps(), reviewer)
                root = projects.create_project(lab.folder / f"{style} {number}")
                held[style].append(asyncio.run(driving.request(root, replies.FIX_REQUEST)))
    bare = _middle(alone)
    for style, runs in held.items():
        name, run = f"Simulated: one-line fix, {style}", _middle(runs)
        yield Figure(f"{name}, time", run.seconds, bare.seconds, at_most=2.5)
        yield Figure(f"{name}, cost", run.usage.cost_usd, bare.usage.cost_usd, "$")


def _middle(runs: list[Run]) -> Run:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def cache(lab: Lab) -> Iterator[Figure]:
    steps, text = lab.sizes.steps, "Raise the fee for order kind 3 by a cent in every module."
    with lab.api(simulated=True) as api:
        api.on("execute", *replies.long_steps(steps))
        bare = asyncio.run(bare_agent.request(projects.create_project(lab.folder / "bare"), text))
    with lab.api(simulated=True) as api:
        replies.script_task(api, replies.long_steps(steps))
        held = asyncio.run(driving.request(projects.create_project(lab.folder / "held"), text))
    name, usage = f"Simulated: {steps} steps", held.usage
    read, sent = usage.cache_read_tokens, usage.input_tokens
    yield Figure(f"{name}, input from the cache", read, sent, "tokens", at_least=0.85, percent=True)
    yield Figure(f"{name}, time", held.seconds, bare.seconds)
    yield Figure(f"{name}, cost", usage.cost_usd, bare.usage.cost_usd, "$")
