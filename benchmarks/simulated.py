"""Time and cost with a simulated model: the real SDK, and a scripted server that keeps a pace."""

import asyncio
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks import bare_agent, driving, projects, replies
from benchmarks.driving import Run
from benchmarks.figures import Figure
from benchmarks.lab import Lab
from delta_core.settings import Planning


class _Fix(NamedTuple):
    """One way to make the one-line fix, and its goals as ratios. None sets no goal."""

    name: str
    planning: Planning
    reviewer: replies.Reviewer
    time: float | None = None
    cost: float | None = None


_FIXES = [
    *(_Fix(style, "always", how, 1.8, 2.28) for style, how in replies.REVIEWERS.items()),
    *(_Fix(f"auto, {style}", "auto", how, 1.6, 2.1) for style, how in replies.REVIEWERS.items()),
    _Fix("a verdict a rule", "always", replies.review_rule_by_rule),
]


def fix(lab: Lab) -> Iterator[Figure]:
    alone: list[Run] = []
    held: dict[_Fix, list[Run]] = {way: [] for way in _FIXES}
    for number in range(lab.sizes.long_rounds):
        with lab.api(simulated=True) as api:
            api.on("execute", *replies.fix_steps())
            root = projects.create_project(lab.folder / f"bare {number}")
            alone.append(asyncio.run(bare_agent.request(root, replies.FIX_REQUEST)))
        for way, runs in held.items():
            script = replies.script_small_task if way.planning == "auto" else replies.script_task
            with lab.api(simulated=True) as api:
                script(api, replies.fix_steps(), way.reviewer)
                root = projects.create_project(lab.folder / f"{way.name} {number}")
                sending = driving.request(root, replies.FIX_REQUEST, planning=way.planning)
                runs.append(asyncio.run(sending))
    bare = _middle(alone)
    for way, runs in held.items():
        name, run = f"Simulated: one-line fix, {way.name}", _middle(runs)
        yield Figure(f"{name}, time", run.seconds, bare.seconds, at_most=way.time)
        yield Figure(f"{name}, cost", run.usage.cost_usd, bare.usage.cost_usd, "$", way.cost)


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
