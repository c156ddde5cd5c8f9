"""Requests and cost of everyday journeys, beside a bare agent that takes the same steps.

Neither depends on the model's pace, so the scripted server answers at once.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import bare_agent, driving, projects, replies
from benchmarks.driving import Run
from benchmarks.figures import Figure
from benchmarks.lab import Lab
from benchmarks.timing import require, run
from tests.support.replies import call, data, hang, say

_PATH = projects.module_path(7)
_LAST_LINE = "+ 19  # fee 19.\n"
_FEATURE = "Add a function that splits an order's total into equal instalments."
_FUNCTION = '''

def instalments(total, count):
    """Splits a total in cents into `count` parts. Raises ValueError if count is below 1."""
    if count < 1:
        raise ValueError("count must be at least 1")
    share, rest = divmod(total, count)
    parts = [share + 1] * rest + [share] * (count - rest)
    print(parts)
    return parts
'''
_CHECK = call("session_exec", command=f"python3 {_PATH}")
_FEATURE_STEPS = [
    call("read_file", path=_PATH),
    call("edit_file", path=_PATH, old=_LAST_LINE, new=_LAST_LINE + _FUNCTION),
    _CHECK,
    say("I added `instalments` to `src/orders_7.py`, and checked that the module loads."),
]
_REVISION_STEPS = [
    call("edit_file", path=_PATH, old="    print(parts)\n", new=""),
    _CHECK,
    say("I removed the call to `print`, and checked that the module loads."),
]
_COMMIT = "Commit and push."
_COMMIT_STEPS = [
    call("session_exec", command="git commit -qam 'Correct the fee for order kind 3'"),
    call("session_exec", command="git push -q origin main"),
    say("I committed the fix and pushed it to `main`."),
]
_COMMIT_PLAN = '```yaml\ngoal: "The fix is pushed"\nsteps:\n  - title: "Commit and push"\n```'
_CORRECTION = "Leave the comment as it is, and only change the number."
_VAGUE = "Make the fees better."
_QUESTION = "Which fees should change, and to what?"


class Journey(NamedTuple):
    """Something that a user does, in Delta and with the bare agent.

    Only the user's last request is measured. `most_requests` is the goal, if there is one.
    """

    name: str
    in_delta: Callable[[Any, driving.User, replies.Reviewer], Awaitable[Run]]
    bare_requests: list[str]
    bare_steps: list[Any]
    most_requests: int | None = None


async def _add_feature(api: Any, user: driving.User, reviewer: replies.Reviewer) -> Run:
    replies.script_task(api, _FEATURE_STEPS, reviewer)
    api.on("work-review", *[replies.fail_for_printing(reviewer)] * 2)  # And the second look.
    api.on("execute", *_REVISION_STEPS)
    api.on("readiness", replies.READY)
    taken = await user.send(_FEATURE)
    require(len(api.seen("readiness")) == 2, "the feature was not rejected once")
    return taken


async def _commit_and_push(api: Any, user: driving.User, reviewer: replies.Reviewer) -> Run:
    replies.script_task(api, replies.fix_steps(), reviewer)
    await user.send(replies.FIX_REQUEST)
    api.on("triage", replies.EDITS)
    api.on("plan", say(_COMMIT_PLAN))
    api.on("execute", *_COMMIT_STEPS)
    api.on("readiness", replies.READY)
    return await user.send(_COMMIT)


async def _correct(api: Any, user: driving.User, reviewer: replies.Reviewer) -> Run:
    api.on("execute", hang())
    replies.script_task(api, replies.fix_steps(), reviewer)
    first = asyncio.create_task(user.conversation.send(replies.FIX_REQUEST))
    await user.frontend.executing.wait()
    await api.arrived("execute")
    user.conversation.interrupt()
    await first
    api.on("triage", data({"kind": "edits", "goal_changed": False}))
    return await user.send(_CORRECTION)


async def _ask_vaguely(api: Any, user: driving.User, _: replies.Reviewer) -> Run:
    api.on("triage", replies.EDITS)
    api.on("plan", call("read_file", path=_PATH), say(f'```yaml\nquestions: ["{_QUESTION}"]\n```'))
    return await user.send(_VAGUE, "needs_input")


_FIX = replies.fix_steps()
_JOURNEYS = [
    Journey("Feature, one rejection", _add_feature, [_FEATURE], _FEATURE_STEPS),
    Journey(
        "Commit and push",
        _commit_and_push,
        [replies.FIX_REQUEST, _COMMIT],
        [*_FIX, *_COMMIT_STEPS],
        most_requests=8,
    ),
    Journey(
        "Correction after Esc",
        _correct,
        [replies.FIX_REQUEST, _CORRECTION],
        [*_FIX[:2], say("Stopped."), *_FIX[2:]],
    ),
    Journey("Vague request", _ask_vaguely, [_VAGUE], [_FEATURE_STEPS[0], say(_QUESTION)]),
]


def measure_journeys(lab: Lab) -> Iterator[Figure]:
    """Count each journey's requests and cost, against the bare agent's."""
    for journey in _JOURNEYS:
        with lab.api() as api:
            api.on("execute", *journey.bare_steps)
            root = _create_project_with_remote(lab.folder / f"{journey.name}, bare")
            bare = asyncio.run(bare_agent.request(root, *journey.bare_requests))
        for style, reviewer in replies.REVIEWERS.items():
            name = f"{journey.name}, {style}"
            with lab.api() as api:
                root = _create_project_with_remote(lab.folder / name)
                in_delta = asyncio.run(_take_journey(journey, api, root, reviewer))
            yield Figure(
                f"{name}, requests",
                in_delta.requests,
                bare.requests,
                "requests",
                max_count=journey.most_requests,
            )
            yield Figure(f"{name}, cost", in_delta.usage.cost_usd, bare.usage.cost_usd, "$")


async def _take_journey(journey: Journey, api: Any, root: Path, reviewer: replies.Reviewer) -> Run:
    async with driving.open_conversation(root) as user:
        return await journey.in_delta(api, user, reviewer)


def _create_project_with_remote(folder: Path) -> Path:
    root = projects.create_project(folder / "project")
    run("git", "init", "-q", "--bare", "--template=", str(folder / "remote"))
    run("git", "remote", "add", "origin", str(folder / "remote"), cwd=root)
    run("git", "push", "-qu", "origin", "main", cwd=root)
    return root
