"""Time and cost with a simulated model: the real SDK, and a scripted server that keeps a pace."""

import asyncio
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks import bare_agent, driving, projects, replies
from benchmarks.driving import Run
from benchmarks.figures import Figure
from benchmarks.lab import Lab
from delta_core.settings import Planning


class _Variant(NamedTuple):
    """One way to make the one-line fix, with its goals as ratios. None sets no goal."""

    name: str
    planning: Planning
    reviewer: replies.Reviewer
    time_goal: float | None = None
    cost_goal: float | None = None


_VARIANTS = [
    _Variant("ranges", "always", replies.review_with_ranges, 1.8, 2.28),
    _Variant("every id", "always", replies.review_with_every_id),
    _Variant("planning auto, ranges", "auto", replies.review_with_ranges, 1.6, 2.1),
    _Variant("planning auto, every id", "auto", replies.review_with_every_id),
]


def measure_fix(lab: Lab) -> Iterator[Figure]:
    """Time and price a one-line fix, against the bare agent."""
    bare_runs: list[Run] = []
    runs_by_variant: dict[_Variant, list[Run]] = {variant: [] for variant in _VARIANTS}
    for number in range(lab.sizes.long_rounds):
        with lab.api(simulated=True) as api:
            api.on("execute", *replies.fix_steps())
            root = projects.create_project(lab.folder / f"bare {number}")
            bare_runs.append(asyncio.run(bare_agent.request(root, replies.FIX_REQUEST)))
        for variant, runs in runs_by_variant.items():
            runs.append(_fix_in_delta(lab, variant, number))
    bare = _pick_median(bare_runs)
    for variant, runs in runs_by_variant.items():
        name, run = f"A one-line fix, {variant.name}", _pick_median(runs)
        yield Figure(f"{name}, time", run.seconds, bare.seconds, "s", variant.time_goal)
        costs = run.usage.cost_usd, bare.usage.cost_usd
        yield Figure(f"{name}, cost", *costs, "$", variant.cost_goal)


def _fix_in_delta(lab: Lab, variant: _Variant, number: int) -> Run:
    script = replies.script_small_task if variant.planning == "auto" else replies.script_task
    with lab.api(simulated=True) as api:
        script(api, replies.fix_steps(), variant.reviewer)
        root = projects.create_project(lab.folder / f"{variant.name} {number}")
        return asyncio.run(driving.request(root, replies.FIX_REQUEST, planning=variant.planning))


def _pick_median(runs: list[Run]) -> Run:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def measure_long_request(lab: Lab) -> Iterator[Figure]:
    """Measure the use of the prompt cache, the time and the cost of a request of many steps."""
    steps, text = lab.sizes.steps, "Raise the fee for order kind 3 by a cent in every module."
    with lab.api(simulated=True) as api:
        api.on("execute", *replies.long_steps(steps))
        root = projects.create_project(lab.folder / "bare")
        bare = asyncio.run(bare_agent.request(root, text))
    with lab.api(simulated=True) as api:
        replies.script_task(api, replies.long_steps(steps))
        root = projects.create_project(lab.folder / "delta")
        in_delta = asyncio.run(driving.request(root, text))
    name, usage = f"{steps} steps", in_delta.usage
    read, sent = usage.cache_read_tokens, usage.input_tokens
    yield Figure(f"{name}, input from the cache", read, sent, "tokens", at_least=0.85, percent=True)
    yield Figure(f"{name}, time", in_delta.seconds, bare.seconds)
    yield Figure(f"{name}, cost", usage.cost_usd, bare.usage.cost_usd, "$")
