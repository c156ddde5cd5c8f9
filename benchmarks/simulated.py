"""Time and cost with a simulated model: the real SDK, and a scripted server that keeps a pace."""

import asyncio
from collections.abc import Iterator

from benchmarks import bare_agent, driving, projects, replies
from benchmarks.driving import Run
from benchmarks.figures import Figure
from benchmarks.lab import Lab

_REVIEWERS = {
    "grouped verdicts": replies.review_in_groups,
    "a verdict a rule": replies.review_rule_by_rule,
}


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
